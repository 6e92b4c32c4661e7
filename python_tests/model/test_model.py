import copy

import numpy as np
import pytest
import torch

import rgfast
from rgfast.backends.torch_backend import TorchBackend
from rgfast.model.batches import TokenBatch
from rgfast.tokenization.plans import NO_PLAN
from rgfast.utils.devices import enable_mixed_precision
from rgfast.utils.records import DecodeInputs, PrefillInputs


def build_prefill_inputs(context_ids):
    banned_mask = np.zeros((1, 2, context_ids.shape[2]), bool)
    return PrefillInputs(context_ids, banned_mask, np.array([[-1]]))


presets = pytest.mark.parametrize("preset", ["default", "paper"])


@pytest.fixture
def make_example(make_config, help_desk, help_desk_index):
    def build_example(**settings):
        model = rgfast.Model(make_config(**{"sampled_softmax": 0, **settings}))
        pairs = [*help_desk[::97], ("zzz", "No hit."), ("", "")]
        dataset = rgfast.PairDataset(pairs, help_desk_index, model.config)
        return model, dataset, dataset.collate(list(dataset))

    return build_example


@presets
def test_the_response_loss_reaches_sake_through_the_frozen_stage_1(
    preset, make_example, torch_device
):
    model, _, batch = make_example(preset=preset)
    model.to(torch_device)

    def compute_sake_gradients():
        model.zero_grad()
        model(**batch).response_loss.backward()
        return [p.grad for p in model.sake.parameters()]

    # Stage 2 reads SAKE's weights directly too. With those detached, only stage 1 passes gradients.
    def detach_scales(_, arguments):
        inputs, *others = arguments
        keywords = copy.copy(inputs.keywords)
        object.__setattr__(keywords, "scales", keywords.scales.detach())
        return type(inputs)(inputs.context, keywords, inputs.positions), *others

    model.generator.register_forward_pre_hook(detach_scales)
    assert all(g.isfinite().all() and g.any() for g in compute_sake_gradients())
    assert all(p.grad is None for p in model.position_predictor.bert.parameters())
    assert model.position_predictor.w1.weight.grad.any()

    model.position_predictor.bert.register_forward_hook(lambda *call: (call[2][0].detach(), []))
    assert all(g is None for g in compute_sake_gradients())


@presets
def test_a_pairs_loss_does_not_depend_on_its_batch(preset, make_example, torch_device):
    model, dataset, batch = make_example(preset=preset)
    together = model.to(torch_device)(**{k: v.to(torch_device) for k, v in batch.items()})
    alone = [model(**dataset.collate([example])) for example in dataset]
    assert together.tokens == sum(one.tokens for one in alone) == dataset.target_counts.sum()
    total = sum(one.response_loss * one.tokens for one in alone)
    torch.testing.assert_close(together.response_loss * together.tokens, total, rtol=1e-5, atol=0)


@presets
@pytest.mark.parametrize(
    "settings",
    [{}, {"k": 1}, {"k": 5}, {"diffkey": False}, {"simkey": False}, {"stage1": False}],
    ids=str,
)
def test_every_variant_trains_and_generates(
    preset, settings, make_example, torch_device, help_desk_index
):
    model, _, batch = make_example(preset=preset, **settings)
    with enable_mixed_precision(torch_device):
        model.to(torch_device)(**batch).loss.backward()
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.requires_grad)

    responder = rgfast.Responder(model, help_desk_index)
    for reply in responder.respond(
        ["My zebra will not turn on.", "I lost my new zebra.", "", "zzz"]
    )[:2]:
        assert bool(reply.diffkey) == model.config.diffkey
        assert bool(reply.simkey) == (model.config.simkey and bool(reply.retrieved))
        placed = set(reply.canvas) - {"[MASK]"}
        assert placed == ({*reply.diffkey, *reply.simkey} if model.config.stage1 else set())


@pytest.mark.parametrize("example_index", range(4))
def test_cached_decode_steps_match_the_training_likelihood(make_example, example_index):
    """So stage 2 gets the same input in both, and the prefix never sees the reply."""
    model, dataset, _ = make_example()
    torch.nn.init.normal_(model.generator.anchor_gate.projection.weight, std=0.1)
    batch, tokenizer = dataset.collate([dataset[example_index]]), model.tokenizer
    losses = model.eval()(**batch)
    reply = TokenBatch.from_padded_ids(batch["response_ids"], model.device)
    forcing = model.generator.build_teacher_forcing_inputs(
        batch["context_ids"][:, 0], reply, batch["inverse_frequency"]
    )

    backend, context = TorchBackend(model, range(len(tokenizer))), batch["context_ids"].numpy()
    _, state = backend.prefill(build_prefill_inputs(context))
    total = 0
    for step in range(forcing[0].shape[1]):
        token_ids, plan, target_ids = (part[:, step, None].numpy() for part in forcing)
        position = max(step - 1, 0)
        attention_mask = np.ones((1, 1, position + 1), bool)
        inputs = token_ids, np.array([[position]]), plan, attention_mask, target_ids[..., None]
        (_, scores), next_state = backend.decode_step(DecodeInputs(*inputs), state)
        total, state = total - scores[0, 0, 0], next_state if step else state
    assert total == pytest.approx(losses.response_loss.item() * losses.tokens, rel=1e-5)


def test_tokens_outside_the_shortlist_join_its_softmax(make_example):
    model = make_example()[0]
    *shortlist, likely, likelier = range(len(model.tokenizer))
    model.generator.head.bias.data[[likely, likelier]] = torch.tensor([30.0, 31.0])
    context, start = np.full((1, 9, 1), -1), np.array([[model.tokenizer.cls_token_id]])
    inputs = [start, start * 0, np.array([[NO_PLAN]]), np.ones((1, 1, 1), bool)]
    inputs.append(np.array([[[likely, likelier, likely, -1]]]))
    probabilities = []
    for backend in (
        TorchBackend(model, shortlist),
        TorchBackend(model, [*shortlist, likely, likelier]),
    ):
        _, state = backend.prefill(build_prefill_inputs(context))
        probabilities.append(
            np.exp(backend.decode_step(DecodeInputs(*inputs), state)[0].log_probs[0, 0, :3])
        )
    assert (
        probabilities[0] == pytest.approx(probabilities[1], rel=1e-4)
        and 0.2 < probabilities[0][0] < 0.35
    )


def test_stop_words_never_become_keywords(make_example, help_desk_index):
    for stop_words, diffkey in [("", ["zebra"]), ("the Zebra", [])]:
        responder = rgfast.Responder(make_example(stop_words=stop_words, eta=1)[0], help_desk_index)
        keywords = responder.respond("My zebra will not turn on.", neighbours=[]).diffkey
        assert [word for word in keywords if word == "zebra"] == diffkey


def test_the_sampled_softmax_estimates_the_full_one(make_example):
    full, _, batch = make_example()
    sampled = make_example(sampled_softmax=1)[0]
    assert len(full.tokenizer) > 256  # or else the sample would be everything
    torch.manual_seed(0)
    estimate, exact = sampled(**batch).response_loss.item(), full(**batch).response_loss.item()
    assert estimate != exact and estimate == pytest.approx(exact, rel=2e-3)
    assert sampled.eval()(**batch).response_loss.item() == pytest.approx(exact, rel=1e-6)


def test_the_seed_determines_the_initial_weights(make_config):
    state = torch.get_rng_state()
    first, second, other = (rgfast.Model(make_config(seed=seed)).sake.w_s for seed in (1, 1, 2))
    assert torch.equal(first, second) and not torch.equal(first, other)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_compiled_gpu_step_matches_eager_and_never_synchronizes(make_example):
    def compute_gradient(**settings):
        model, _, batch = make_example(**settings)
        model.cuda()(**batch).loss.backward()
        model.zero_grad()
        torch.cuda.set_sync_debug_mode("error")
        try:
            model(**batch).loss.backward()
        finally:
            torch.cuda.set_sync_debug_mode("default")
        return torch.cat([p.grad.flatten() for p in model.parameters() if p.requires_grad])

    torch.testing.assert_close(
        compute_gradient(compile=True), compute_gradient(), atol=1e-4, rtol=1e-3
    )
