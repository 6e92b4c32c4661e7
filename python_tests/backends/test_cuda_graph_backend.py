"""The padding runs on any machine, since the capturer is eager on a CPU. Capture needs a GPU."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import rgfast
from rgfast import sample
from rgfast.backends import torch_engine
from rgfast.backends.graph_capture import GraphCapturer
from rgfast.checkpoint.statistics import fit_corpus_statistics

QUERIES = [*sample.unseen_queries()[:3], "", "zzz 12.5", "my printer " * 80]
requires_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
pytestmark = pytest.mark.filterwarnings("error:rgfast runs without CUDA graphs")


def make_responders(model, index):
    """Return a responder that always uses CudaGraphBackend, and an eager one."""
    engine = torch_engine.TorchEngine(model, fit_corpus_statistics(model.tokenizer, index))
    engine.select_batching = lambda query_count: torch_engine.CUDA_GRAPH_BATCHING
    return rgfast.Responder(engine, index), rgfast.Responder(model, index)


@pytest.mark.parametrize("settings", [{}, {"preset": "paper"}, {"stage1": False}], ids=str)
def test_cuda_graph_backend_matches_eager(settings, torch_device, make_config, help_desk_index):
    """An untrained model's candidates reach max_length, so the cache has to grow."""
    model = rgfast.Model(make_config(max_tokens=64, **settings)).to(torch_device)
    graphed, eager = make_responders(model, help_desk_index)
    for options in [{}, {"force": ["cable", "zebra"], "ban": ["my"]}]:
        assert graphed.respond(QUERIES, **options) == eager.respond(QUERIES, **options)


def test_cuda_graph_backend_is_thread_safe(torch_device, trained_model_directory, help_desk_index):
    model = rgfast.Model.from_pretrained(trained_model_directory).to(torch_device)
    graphed, eager = make_responders(model, help_desk_index)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(graphed.respond, QUERIES * 2)) == eager.respond(QUERIES * 2)


def test_a_failed_capture_warns_once_and_runs_eagerly(monkeypatch):
    def fail_capture(self, function):
        raise RuntimeError("operation not permitted when stream is capturing\ndetails")

    monkeypatch.setattr(GraphCapturer, "_capture_graph", fail_capture)
    capturer, x = GraphCapturer(torch.device("cuda")), torch.zeros(())
    with pytest.warns(UserWarning, match="without CUDA graphs.*not permitted") as caught:
        replays = [capturer.capture(lambda: x + 1), capturer.capture(lambda: x + 2)]
    x.fill_(5)
    assert [replay().item() for replay in replays] == [6, 7] and len(caught) == 1


@requires_gpu
def test_a_responder_survives_a_real_capture_failure(trained_model_directory):
    responder = rgfast.Responder.from_pretrained(trained_model_directory, "cuda")
    expected = rgfast.Responder(responder.model, responder.index).respond(QUERIES[0])
    responder.model.generator.pointer.register_forward_hook(
        lambda module, inputs, output: output.sum().item() and None  # a capture forbids this
    )
    with pytest.warns(UserWarning, match="without CUDA graphs"):
        assert responder.respond(QUERIES[0]) == expected
    assert torch.rand(4, device="cuda").isfinite().all()


def test_finished_queries_leave_a_large_batch(
    trained_model_directory, help_desk, torch_device, monkeypatch
):
    monkeypatch.setattr(torch_engine, "CPU_BATCHING", torch_engine.GPU_BATCHING)
    responder = rgfast.Responder.from_pretrained(
        trained_model_directory, torch_device, precision="fp32"
    )
    queries = [f"{pair.utterance} {index}" for index, pair in enumerate(help_desk[::7][:40])]
    expected, generator = list(map(responder.respond, queries)), responder.model.generator
    batch_sizes, decode_step = [], generator.decode_step

    def record_batch_size(shortlist, inputs, state):
        batch_sizes.append(len(inputs.token_ids))
        return decode_step(shortlist, inputs, state)

    generator.decode_step = record_batch_size
    assert responder.respond(queries) == expected
    assert min(batch_sizes) < max(batch_sizes) == len(queries)


@requires_gpu
def test_fp16_answers_like_fp32(trained_model_directory):
    fp16, fp32 = (
        rgfast.Responder.from_pretrained(trained_model_directory, "cuda", precision=precision)
        for precision in ("fp16", "fp32")
    )
    queries = sample.unseen_queries()
    for replies in (fp16.respond(queries), map(fp16.respond, queries)):
        matches = [a.text == b.text for a, b in zip(replies, fp32.respond(queries), strict=True)]
        assert sum(matches) >= len(queries) - 1


def test_a_cpu_rejects_fp16(trained_model_directory):
    with pytest.raises(ValueError, match="fp16 requires a GPU"):
        rgfast.Responder.from_pretrained(trained_model_directory, "cpu", precision="fp16")
