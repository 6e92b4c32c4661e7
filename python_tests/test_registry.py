import pytest
import torch

import rgfast
from rgfast.backends.onnx_backend import OnnxEngine
from rgfast.generation import DecodingResult, SampleAndRerankDecoder
from rgfast.model.autoregressive import AutoregressiveGenerator

QUERY = "Zebra, quick, jump"


class EarliestFirst(torch.nn.Module):
    def forward(self, context, candidate_mask, word_embeddings):
        scores = -torch.arange(candidate_mask.shape[-1], device=candidate_mask.device).float()
        return scores.masked_fill(~candidate_mask, -1e9).softmax(-1)


@rgfast.register_keyword_scorer("linear")
class LinearScorer(torch.nn.Module):
    def __init__(self, embedding_size):
        super().__init__()
        self.projection = torch.nn.Linear(embedding_size, 1)

    def forward(self, context, candidate_mask, word_embeddings):
        scores = self.projection(word_embeddings(context.keyword_sources.ids))[..., 0]
        return scores.masked_fill(~candidate_mask, -1e9).softmax(-1)


class FirstCandidateDecoder(SampleAndRerankDecoder):
    def generate(self, requests, keywords, state):
        sampled = self.sample_candidates(requests, state)
        return [DecodingResult(candidates[0].token_ids[:1]) for candidates in sampled]


@rgfast.register_generator("reads_responses", FirstCandidateDecoder)
class ResponseReadingGenerator(AutoregressiveGenerator):
    def get_prefix_sentences(self, context):
        return torch.cat([context.cpu_ids[:, :1], context.cpu_ids[:, 1 + context.k :]], 1)


def test_registered_parts_train_save_reload_and_export(make_config, help_desk, tmp_path):
    config = make_config(writer="reads_responses", keyword_scorer="linear", layers=1, export=True)
    model = rgfast.train(help_desk[::40], output=tmp_path, config=config, epochs=1, device="cpu")
    loaded = rgfast.Model.from_pretrained(tmp_path)
    assert (type(loaded.sake), type(loaded.generator)) == (LinearScorer, ResponseReadingGenerator)
    assert torch.equal(loaded.sake.projection.weight, model.sake.projection.weight)

    exported = rgfast.Responder.from_pretrained(tmp_path, "cpu")
    assert isinstance(exported._engine, OnnxEngine)
    query = "My zebra will not turn on."
    reply, expected = (
        exported.respond(query),
        rgfast.Responder(model, exported.index).respond(query),
    )
    assert reply.diffkey == expected.diffkey and len(reply.text.split()) == 1


def test_a_replaced_scorer_is_exported_and_reloads_once_registered(
    make_config, help_desk_index, tmp_path
):
    model = rgfast.Model(make_config(layers=1, export=True))
    model.sake = EarliestFirst()
    responder = rgfast.Responder(model, help_desk_index)
    assert responder.respond(QUERY).diffkey == ["Zebra"]
    assert responder.align(QUERY)[0].weights[0] > 0.9

    model.save_pretrained(tmp_path, index=help_desk_index)
    assert rgfast.Responder.from_pretrained(tmp_path, "cpu").respond(QUERY).diffkey == ["Zebra"]
    with pytest.raises(ValueError, match="unregistered class EarliestFirst"):
        rgfast.Model.from_pretrained(tmp_path)
    rgfast.register_keyword_scorer("earliest_first")(EarliestFirst)
    reloaded = rgfast.Model.from_pretrained(tmp_path, keyword_scorer="earliest_first")
    assert isinstance(reloaded.sake, EarliestFirst)


def test_a_registered_class_assigned_to_a_model_is_saved_by_name(
    make_config, help_desk_index, tmp_path
):
    model = rgfast.Model(make_config())
    model.sake = LinearScorer(48)
    model.save_pretrained(tmp_path, index=help_desk_index)
    assert isinstance(rgfast.Model.from_pretrained(tmp_path).sake, LinearScorer)


def test_a_model_that_cannot_be_traced_is_saved_without_an_export(
    make_config, help_desk_index, tmp_path
):
    model = rgfast.Model(make_config(layers=1, export=True))
    model.sake.register_forward_hook(lambda _, inputs, weights: weights * bool(weights.sum() > 0))
    with pytest.warns(UserWarning, match="without a CPU export"):
        model.save_pretrained(tmp_path, index=help_desk_index)
    assert not (tmp_path / "cpu").exists()
    assert torch.equal(rgfast.Model.from_pretrained(tmp_path).sake.w_s, model.sake.w_s)


def test_a_built_in_name_cannot_be_replaced():
    with pytest.raises(ValueError, match="built in"):
        rgfast.register_generator("one_pass")(ResponseReadingGenerator)
