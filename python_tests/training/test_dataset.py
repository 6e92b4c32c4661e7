import pytest
import torch
from torch.utils.data import DataLoader

import rgfast
from rgfast import Index, Pair, PairDataset
from rgfast.model.pretrained import load_tokenizer_json
from rgfast.tokenization.wordpiece import WordPieceTokenizer

PAIRS = [
    Pair("my laptop is slow", "restart it", 0),
    Pair("my laptop is very slow", "update it", 0),
    Pair("my phone is slow", "clear the cache", 1),
    Pair("my badge", "ask reception", 2),
]


def decode_first_context(config, **options):
    dataset = PairDataset(PAIRS, Index.build(PAIRS), config, **options)
    tokens = WordPieceTokenizer(load_tokenizer_json(config.bert)).tokens
    (context,) = dataset.collate([dataset[0]])["context_ids"].tolist()
    return [" ".join(tokens[id] for id in row if id >= 0) for row in context]


def test_the_paper_uses_only_the_band_and_other_dialogues(make_config):
    context = decode_first_context(make_config(preset="paper"))
    assert context == ["my laptop is slow", "my phone is slow", "", "clear the cache", ""]


def test_the_default_fills_from_below_the_band(make_config):
    assert decode_first_context(make_config())[1:3] == ["my phone is slow", "my badge"]


def test_users_may_bring_neighbours(make_config):
    assert decode_first_context(make_config(k=2), neighbours=[[3, -1]] * 4)[3:] == [
        "ask reception",
        "",
    ]
    with pytest.raises(ValueError, match=r"\[4, 2\]"):
        decode_first_context(make_config(k=2), neighbours=[[3]] * 4)


def test_a_bert_of_another_language_is_refused(make_config):
    pairs = [Pair("你好吗", "很好")]
    with pytest.raises(ValueError, match="cannot spell"):
        PairDataset(pairs, Index.build(pairs), make_config())


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_users_own_loop_saves_a_model_that_answers(
    preset, make_config, help_desk, help_desk_index, tmp_path
):
    model = rgfast.Model(make_config(preset=preset, k=3))
    single_turns = [pair for pair in help_desk if pair.dialogue.split()[0].isdigit()]
    dataset = PairDataset(single_turns[::4], help_desk_index, model.config)
    optimizer, losses = torch.optim.AdamW(model.parameters(), 3e-3), []
    for batch in DataLoader(dataset, batch_size=32, collate_fn=dataset.collate, num_workers=1):
        losses.append(model(**batch).loss)
        losses[-1].backward()
        optimizer.step()
        optimizer.zero_grad()
    assert losses[-1] < 0.95 * losses[0]

    model.save_pretrained(tmp_path, index=help_desk_index)
    query = "My laptop will not switch on."
    loaded = rgfast.Responder.from_pretrained(tmp_path, device="cpu").respond(query)
    assert loaded == rgfast.Responder(model, help_desk_index).respond(query)
    assert len(loaded.retrieved) >= 3
