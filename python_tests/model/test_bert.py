import json

import pytest
import torch

from rgfast.model import bert
from rgfast.model.pretrained import load_pretrained_bert


@pytest.mark.parametrize("training", [False, True])
def test_logits_match_transformers(tiny_bert, training):
    source = load_pretrained_bert(tiny_bert, 0).eval()
    ids = torch.randint(100, (3, 7), generator=torch.Generator().manual_seed(0))
    mask = torch.arange(7) < torch.tensor([[7], [2], [5]])
    expected = source(ids, attention_mask=mask.long()).logits
    module = bert.Bert(source)
    with torch.set_grad_enabled(training):
        embeds = module.word_embeddings(ids) + module.position_embeddings.weight[:7]
        embeds = embeds + module.token_type_embeddings.weight[0]
        logits = bert.MaskedLMHead(source)(
            module(embeds, mask[:, None].expand(3, 7, 7))[0], module.word_embeddings.weight
        )
    torch.testing.assert_close(logits[mask], expected[mask])


def test_keeps_the_first_layers(tiny_bert):
    assert len(bert.Bert(load_pretrained_bert(tiny_bert, 1)).layers) == 1
    with pytest.raises(ValueError, match="only 2 layers"):
        load_pretrained_bert(tiny_bert, 3)


def test_load_rejects_other_checkpoints(tmp_path):
    with pytest.raises(OSError, match="cannot load the BERT"):
        load_pretrained_bert(str(tmp_path / "absent"), 0)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "gpt2"}))
    with pytest.raises(ValueError, match="gpt2 model: choose a BERT"):
        load_pretrained_bert(str(tmp_path), 0)
