import pytest

from rgfast import Pair, preprocess
from rgfast.corpus.language import is_chinese
from rgfast.training.preprocessing import split_train_validation


def test_the_filter_reports_what_it_dropped():
    kept = [Pair("word " * 50, "No!!"), Pair("好" * 50, "नमस्ते")]
    dropped = [Pair("word " * 51, "a"), Pair("a", "好" * 51), Pair("No!!!", "a"), Pair("a", "🙂")]
    result = preprocess(kept + dropped)
    assert result.pairs == kept
    assert str(result) == (
        "kept 2 of 6 pairs; dropped 2 over 50 words, 1 mostly symbols, 1 with no words"
    )


def test_whole_dialogues_are_held_out():
    pairs = [Pair(str(i), "r", i // 4) for i in range(100)]
    train, valid = split_train_validation(pairs, 10, seed=0)
    assert (len(train), len(valid)) == (88, 12)
    assert not {p.dialogue for p in train} & {p.dialogue for p in valid}


@pytest.mark.parametrize("dialogue", [None, "the only one"])
def test_pairs_without_separate_dialogues_are_still_split(dialogue):
    train, valid = split_train_validation(
        [Pair(str(i), "r", dialogue) for i in range(20)], 2, seed=0
    )
    assert (len(train), len(valid)) == (18, 2)


def test_chinese_is_recognised():
    assert is_chinese([Pair("我的iPhone坏了", "")]) and not is_chinese(
        [Pair("What is 茶 here?", "")]
    )
