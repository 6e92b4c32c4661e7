import pytest
from transformers import BertTokenizer

from rgfast.model.pretrained import load_tokenizer_json
from rgfast.tokenization.detokenizer import Detokenizer
from rgfast.tokenization.literals import find_literals
from rgfast.tokenization.sequences import find_subsequence
from rgfast.tokenization.wordpiece import WordPieceTokenizer
from testkit.random_bert import SPECIAL_TOKENS, save_random_bert

ENGLISH = [
    "I'm sure that Anna won't come. Are you?",
    "Well, I don't know... ask the FBI.",
    'She said "wait here" and left. It\'s late now!',
    "They were goin' to the café. We weren't.",
]
CHINESE = ["我想去，你呢？", "好的，买个iPhone吧。"]


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    directory = tmp_path_factory.mktemp("detokenizer")
    sizes = {"hidden_size": 12, "intermediate_size": 4, "num_hidden_layers": 1}
    bert = save_random_bert(directory, "我想去，你呢？好的买个吧。", **sizes)
    return WordPieceTokenizer(load_tokenizer_json(bert))


def round_trip(tokenizer, corpus, text):
    (ids,) = tokenizer.encode([text])
    return Detokenizer.fit(tokenizer, corpus * 3).detokenize([tokenizer.tokens[id] for id in ids])


@pytest.mark.parametrize("text", [*ENGLISH, "Ask Anna. The FBI said I won't come, and left."])
def test_english_comes_back_as_written(tokenizer, text):
    assert round_trip(tokenizer, ENGLISH, text) == text


@pytest.mark.parametrize("text", [*CHINESE, "你想买个iPhone吧？"])
def test_chinese_comes_back_unspaced(tokenizer, text):
    assert round_trip(tokenizer, CHINESE, text) == text


@pytest.mark.parametrize("text", ["A well-known one -- no.", "It's goin' wrong."])
def test_a_marks_spaces_depend_on_both_its_sides(tokenizer, text):
    corpus = ["Uh-huh.", "So -- no -- yes -- go.", "It's goin' on, it's his, it's mine."]
    assert round_trip(tokenizer, corpus, text) == text


def test_an_index_with_no_responses_still_spaces_words(tokenizer):
    assert Detokenizer.fit(tokenizer, [""]).detokenize(["a", "##b", "c", "."]) == "ab c."


def test_a_word_of_one_pair_is_not_stored(tokenizer):
    texts = [*ENGLISH * 3, "use,SeCret9 " * 5]
    assert "secret9" not in repr(Detokenizer.fit(tokenizer, texts)).lower()


def test_a_typed_mask_is_only_text(tokenizer):
    (ids,) = tokenizer.encode(["[MASK] [SEP]"])
    assert tokenizer.text_mask[ids].all()


@pytest.mark.parametrize(
    ("corpus", "text"),
    [
        (ENGLISH, "Ask Anna at help@ex.com, and wait."),
        (ENGLISH, "It's $1,299.50 now!"),
        (ENGLISH, "https://Ex.com/a?B=1 won't come."),
        (["No digits here."], "No AB-12 digits 34 here."),
        (CHINESE, "你想买3.5个吧？"),
    ],
)
def test_a_literal_comes_back_verbatim(tokenizer, corpus, text):
    (ids,), literals = tokenizer.encode([text]), find_literals(text)
    verbatim = {
        find_subsequence(phrase, ids)[0]: (len(phrase), literal)
        for literal, phrase in zip(literals, tokenizer.encode(literals), strict=True)
    }
    detokenizer = Detokenizer.fit(tokenizer, corpus * 3)
    assert detokenizer.detokenize([tokenizer.tokens[id] for id in ids], verbatim) == text


def test_the_dots_of_urls_do_not_cost_sentences_their_capitals(tokenizer):
    corpus = ["See a.b.c.d.example.com now. Then wait. Ask me. Go.", "Stop."]
    assert round_trip(tokenizer, corpus, "Ask me. Wait now.") == "Ask me. Wait now."


def test_a_vocabulary_with_no_capitals_is_read_in_lower_case(tmp_path):
    BertTokenizer(
        vocab={p: i for i, p in enumerate([*SPECIAL_TOKENS, "iphone"])}, do_lower_case=False
    ).save_pretrained(tmp_path)
    tokenizer_json = load_tokenizer_json(str(tmp_path))
    assert WordPieceTokenizer(tokenizer_json).encode(["iPhone"]) == [[len(SPECIAL_TOKENS)]]
