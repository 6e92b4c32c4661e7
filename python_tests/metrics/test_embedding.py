import gzip
import math
import struct

import numpy as np
import pytest
import torch
from transformers import AutoTokenizer, BertForMaskedLM, GPT2Config, GPT2LMHeadModel

from rgfast.metrics.embedding import compute_similarities, load_vectors
from rgfast.metrics.perplexity import LanguageModel

GLOVE = b"The 1 0\nthe 9 9\n. . . 7 7\nthe end 7 7\ncat 0 -2\n"
BINARY = b"2 2\nThe " + struct.pack("<2f", 1, 0) + b"\ncat " + struct.pack("<2f", 0, -2)


def test_the_four_similarities_on_a_worked_example():
    vectors = {"a": np.array([1.0, 0]), "b": np.array([0, -2.0]), "c": np.array([3.0, 4])}
    pooled_cosine = (3 - 8) / 5 / math.sqrt(5)  # both the mean and the extrema point along (1, -2)
    greedy = (0.6 + (0.6 - 0.8) / 2) / 2
    actual = compute_similarities(["a", "b", "unknown"], ["c"], vectors)
    assert actual == pytest.approx((pooled_cosine, 0.6, pooled_cosine, greedy))
    assert compute_similarities(["unknown"], ["c"], vectors) == (0, 0, 0, 0)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", GLOVE),
        ("windows.vec", b"\xef\xbb\xbf5 2\r\n" + GLOVE.replace(b"\n", b" \r\n")),
        ("tabs.txt", GLOVE.replace(b" ", b"\t")),
        ("aligned.txt", GLOVE.replace(b" ", b"  ").replace(b"\n", b"\r")),
        ("unicode.txt", GLOVE.decode().encode("utf-16")),
        ("VECTORS.BIN", BINARY),
        ("vectors.bin.gz", gzip.compress(BINARY, mtime=0)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_vector_files(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    actual = load_vectors(tmp_path / name, {"the", "cat", "dog"})
    assert {word: vector.tolist() for word, vector in actual.items()} == {
        "the": [1, 0],
        "cat": [0, -2],
    }


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", b"the cat sat"),
        ("a.txt", b"the 1 0\ncat 1"),
        ("a.txt", b"the 1 0\ncat nan 1"),
        ("a.txt", b"My vectors\nthe 1 0"),
        ("a.bin", BINARY[:17]),
        ("a.bin", BINARY[:-4]),
    ],
)
def test_malformed_vector_files_are_rejected(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match="not a GloVe or word2vec file"):
        load_vectors(tmp_path / name, {"the", "cat"})


def test_non_utf8_vector_file_is_rejected(tmp_path):
    (tmp_path / "a.txt").write_text("the 1 0\n你 0 1", encoding="gbk")
    with pytest.raises(ValueError, match="save it as UTF-8"):
        load_vectors(tmp_path / "a.txt", {"the", "你"})


def test_bert_vectors_omit_unknown_words(tiny_bert):
    assert set(load_vectors(tiny_bert, {"laptop", "xyz", "好"})) == {"laptop", "xyz"}


def test_perplexity_matches_model_loss(tiny_bert, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(tiny_bert, bos_token="[CLS]", eos_token="[CLS]")
    ids = tokenizer("my laptop is slow", return_tensors="pt").input_ids

    bert, is_masked = (
        BertForMaskedLM.from_pretrained(tiny_bert),
        torch.eye(6, dtype=torch.bool)[1:5],
    )
    loss = bert(
        ids.where(~is_masked, tokenizer.mask_token_id), labels=ids.where(is_masked, -100)
    ).loss
    actual = LanguageModel(tiny_bert).compute_perplexities(["my laptop is slow", ""])
    assert actual == pytest.approx([loss.exp().item(), math.inf], rel=1e-4)

    causal = GPT2LMHeadModel(GPT2Config(vocab_size=len(tokenizer), n_embd=8, n_layer=1, n_head=1))
    causal.eval().save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    loss = causal(ids[:, :-1], labels=ids[:, :-1]).loss
    actual = LanguageModel(str(tmp_path)).compute_perplexities(["my laptop is slow"])
    assert actual == pytest.approx([loss.exp().item()], rel=1e-4)
