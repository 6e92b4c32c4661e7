import functools
import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest

import rgfast
from rgfast import sample
from rgfast.backends import export
from rgfast.backends.onnx_backend import OnnxBackend, OnnxEngine
from rgfast.backends.torch_backend import TorchBackend
from rgfast.checkpoint.layout import DECODE_STEP_GRAPH, EXPORT_DIRECTORY, PREFILL_GRAPH
from rgfast.generation import SampleAndRerankDecoder
from rgfast.tokenization.plans import NO_PLAN
from rgfast.utils.records import DecodeInputs, PrefillInputs

QUERIES = [*sample.unseen_queries(), "", "a", "zzz 12.5", "my printer " * 80]


@pytest.mark.parametrize("settings", [{}, {"preset": "paper"}, {"k": 1, "stage1": False}], ids=str)
def test_an_fp32_export_matches_torch(
    settings, monkeypatch, make_config, help_desk_index, tmp_path
):
    model = rgfast.Model(make_config(layers=1, max_tokens=24, export=True, **settings))
    monkeypatch.setattr(
        export, "export_model", functools.partial(export.export_model, use_int8=False)
    )
    model.save_pretrained(tmp_path, index=help_desk_index)
    exported, eager = (
        rgfast.Responder.from_pretrained(tmp_path, "cpu", precision=p) for p in ("auto", "fp32")
    )
    assert isinstance(exported._engine, OnnxEngine)
    for options in [{}, {"force": ["cable", "zebra"], "ban": ["my"]}]:
        assert exported.respond(QUERIES, **options) == eager.respond(QUERIES, **options)


def test_int8_stays_close_to_fp32(trained_model_directory):
    responder = rgfast.Responder.from_pretrained(trained_model_directory, "cpu", precision="fp32")
    context = np.array(responder.tokenizer.encode(["my laptop will not turn on"] * 9))[None]
    inputs = [
        np.array([[responder.tokenizer.cls_token_id]]),
        np.array([[0]]),
        np.array([[NO_PLAN]]),
    ]
    inputs += [
        np.ones((1, 1, 1), bool),
        np.array(responder._engine.statistics.shortlist)[None, None],
    ]
    graphs = [
        trained_model_directory / EXPORT_DIRECTORY / n for n in (PREFILL_GRAPH, DECODE_STEP_GRAPH)
    ]
    probabilities = []
    for backend in (
        OnnxBackend(graphs, SampleAndRerankDecoder, 1),
        TorchBackend(responder.model, responder._engine.statistics.shortlist),
    ):
        _, state = backend.prefill(
            PrefillInputs(context, np.zeros((1, 2, 6), bool), np.array([[-1]]))
        )
        probabilities.append(
            np.exp(
                backend.decode_step(DecodeInputs(*inputs), state)[0].log_probs[
                    0, 0, : inputs[4].size
                ]
            )
        )
    assert 0 < np.abs(probabilities[0] - probabilities[1]).sum() < 0.05


@pytest.mark.parametrize("name", [PREFILL_GRAPH, DECODE_STEP_GRAPH])
def test_no_two_adjacent_int8_products_overflow_16_bits(name, trained_model_directory):
    tensors = onnx.load(trained_model_directory / EXPORT_DIRECTORY / name).graph.initializer
    arrays = map(onnx.numpy_helper.to_array, tensors)
    matrices = [array.astype(int) for array in arrays if (array.dtype, array.ndim) == (np.int8, 2)]
    assert {abs(matrix[1:] + matrix[:-1]).max() for matrix in matrices} in (
        {127},
        {127, 128},
        {128},
    )


def test_answering_needs_no_torch_and_writes_nothing(trained_model_directory, tmp_path):
    """ONNX Runtime's telemetry would leave its identifier in the home directory."""
    script = (
        "import sys, rgfast\n"
        "print(rgfast.Responder.from_pretrained(sys.argv[1], 'cpu').respond('I lost my phone'))\n"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    environment = {**os.environ, "HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    for name in ("ORT_DISABLE_TELEMETRY", "CI"):
        environment.pop(name, None)
    before = {path: path.stat().st_mtime_ns for path in trained_model_directory.rglob("*")}
    assert subprocess.check_output(
        [sys.executable, "-c", script, trained_model_directory], env=environment
    )
    assert before == {path: path.stat().st_mtime_ns for path in trained_model_directory.rglob("*")}
    assert not list(tmp_path.iterdir())


def test_the_number_of_threads_changes_no_reply(trained_model_directory):
    one, three = (
        rgfast.Responder.from_pretrained(trained_model_directory, "cpu", threads=n) for n in (1, 3)
    )
    assert one.respond(QUERIES) == three.respond(QUERIES) == list(map(three.respond, QUERIES))


def test_a_setting_of_the_network_is_not_ignored(trained_model_directory):
    responder = rgfast.Responder.from_pretrained(trained_model_directory, "cpu", simkey=False)
    assert responder.respond("My laptop is dead").simkey == []


def test_new_weights_remove_the_old_export(trained_model_directory, help_desk_index, tmp_path):
    copy = shutil.copytree(trained_model_directory, tmp_path / "copy")
    assert (copy / EXPORT_DIRECTORY).exists()
    rgfast.Model.from_pretrained(copy, export=False).save_pretrained(copy, index=help_desk_index)
    assert not (copy / EXPORT_DIRECTORY).exists()


@pytest.mark.parametrize("name", [PREFILL_GRAPH, DECODE_STEP_GRAPH, PREFILL_GRAPH + ".data"])
def test_a_damaged_export_is_named(name, trained_model_directory, tmp_path):
    file = shutil.copytree(trained_model_directory, tmp_path / "copy") / EXPORT_DIRECTORY / name
    file.write_bytes(file.read_bytes()[:50])
    with pytest.raises(ValueError, match="onnx is damaged"):
        rgfast.Responder.from_pretrained(tmp_path / "copy", "cpu")


def test_sake_and_the_copy_modules_are_not_quantized(trained_model_directory):
    """The export matches these modules by name, so a rename could quantize them unnoticed."""
    model = rgfast.Model.from_pretrained(trained_model_directory)
    generator, directory = model.generator, trained_model_directory / EXPORT_DIRECTORY
    graphs = [onnx.load(directory / name).graph for name in (PREFILL_GRAPH, DECODE_STEP_GRAPH)]
    arrays = [onnx.numpy_helper.to_array(t) for graph in graphs for t in graph.initializer]

    def is_stored_in_fp32(linear):
        return any(np.array_equal(linear.weight.detach().T, array) for array in arrays)

    linears = model.sake.qkv, model.position_predictor.w1, generator.pointer.queries
    assert all(map(is_stored_in_fp32, [*linears, generator.anchor_gate.projection]))
    assert not is_stored_in_fp32(generator.head.transform.dense)
