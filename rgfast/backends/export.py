"""Exports a model's prefill and decode step as ONNX graphs for one query."""

import contextlib
import copy
import logging
import math
import re
import shutil
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from onnxscript import opset20
from torch import Tensor, nn

from rgfast.backends.onnx_runtime import quantize_dynamic
from rgfast.backends.quantization import compute_weight_scales, smooth_activations
from rgfast.checkpoint.layout import DECODE_STEP_GRAPH, PREFILL_GRAPH
from rgfast.model import Model
from rgfast.model.bert import TransformerLayer
from rgfast.utils.records import PrefillInputs, flatten_record, unflatten_record

# Small modules that stay in fp32, since their rounding would change the keywords or the copying.
_UNQUANTIZED_MODULES = re.compile(r"\.(sake|pointer|anchor_gate|w1)\b")
_CALIBRATION_LENGTH = 24


def export_model(
    model: Model, shortlist: Sequence[int], output_directory: Path, use_int8: bool = True
) -> None:
    """Write both graphs to `output_directory`. Records become flat lists of inputs and outputs."""
    model = copy.deepcopy(model).to("cpu", torch.float32).eval()
    generator, config = model.generator, model.config
    shortlist_rows = generator.build_shortlist(shortlist)

    def build_calibration_ids(*shape: int) -> Tensor:
        """The corpus's most frequent tokens stand in for its text."""
        indices = (1 + torch.arange(math.prod(shape))) % len(shortlist)
        return torch.tensor(shortlist)[indices].view(shape)

    length = min(_CALIBRATION_LENGTH, config.max_length)
    prefill_inputs = PrefillInputs(
        context_ids=build_calibration_ids(1, 1 + 2 * config.k, length),
        banned_mask=torch.zeros(1, 2, length, dtype=torch.bool),
        forced_ids=build_calibration_ids(1, 3),
    )
    step_inputs = generator.build_example_inputs()
    if "token_ids" in step_inputs._fields:
        token_ids = build_calibration_ids(*step_inputs.token_ids.shape)
        step_inputs = step_inputs._replace(token_ids=token_ids)

    with torch.no_grad(), torch.autocast("cpu", enabled=False), _suppress_exporter_logs():
        state = model.prefill(prefill_inputs)[1]
        step_tensors = flatten_record([step_inputs, state])

        def run_prefill(*tensors: Tensor) -> list[Tensor]:
            return flatten_record(model.prefill(PrefillInputs(*tensors)))

        def run_decode_step(*tensors: Tensor) -> list[Tensor]:
            inputs = type(step_inputs)(*tensors[: len(step_inputs)])
            previous = unflatten_record(type(state), tensors[len(step_inputs) :])
            return flatten_record(generator.decode_step(shortlist_rows, inputs, previous))

        if use_int8:
            stages = nn.ModuleList([model.position_predictor, generator])
            smooth_activations(
                [module for module in stages.modules() if isinstance(module, TransformerLayer)],
                lambda: (run_prefill(*prefill_inputs), run_decode_step(*step_tensors)),
            )
        prefill_axes = PrefillInputs(context_ids={2}, banned_mask={2}, forced_ids={1})
        step_axes = flatten_record(generator.get_dynamic_axes())
        graphs = {
            PREFILL_GRAPH: _trace_graph(model, run_prefill, prefill_inputs, prefill_axes),
            DECODE_STEP_GRAPH: _trace_graph(model, run_decode_step, step_tensors, step_axes),
        }
        output_directory.mkdir(exist_ok=True)
        for name, graph in graphs.items():
            _save_graph(graph, output_directory / name, use_int8)


class _FunctionModule(nn.Module):
    """Exposes a function of `model`'s parameters as a module, which the exporter requires."""

    def __init__(self, model: nn.Module, function: Callable[..., list[Tensor]]) -> None:
        super().__init__()
        self.model, self.function = model, function

    def forward(self, arguments: list[Tensor]) -> list[Tensor]:
        return self.function(*arguments)


def _trace_graph(
    model: nn.Module,
    function: Callable[..., list[Tensor]],
    arguments: Sequence[Tensor],
    dynamic_axes: Sequence[set[int]],
) -> onnx.ModelProto:
    shapes = [dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in dynamic_axes]
    program = torch.onnx.export(
        _FunctionModule(model, function).eval(),
        ([argument.clone() for argument in arguments],),
        dynamic_shapes=(shapes,),
        opset_version=20,
        custom_translation_table={torch.ops.aten.sort.stable: _translate_stable_sort},
        verbose=False,
    )
    assert program is not None
    return program.model_proto


def _translate_stable_sort(x: Any, stable: bool, dim: int = -1, descending: bool = False) -> Any:
    """ONNX's TopK keeps ties in order."""
    axis: Any = opset20.Constant(value_ints=[dim])
    count = opset20.Gather(opset20.Shape(x), axis)
    return opset20.TopK(x, count, axis=dim, largest=descending, sorted=True)


def _save_graph(graph: onnx.ModelProto, path: Path, use_int8: bool) -> None:
    """Weights go in a memory-mapped file beside the graph, so unused embeddings are never read."""
    weights = {tensor.name: tensor for tensor in graph.graph.initializer}
    quantized_weights = {
        node.name: node.input[1]
        for node in graph.graph.node
        if node.op_type == "MatMul"
        and node.input[1] in weights
        and not any(
            _UNQUANTIZED_MODULES.search(entry.value)
            for entry in node.metadata_props
            if entry.key == "namespace"
        )
    }
    for node in graph.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of the machine that trained it
    if use_int8:
        overrides = {
            name: [
                {"axis": 1, "scale": scale, "zero_point": 0}
                for scale in compute_weight_scales(onnx.numpy_helper.to_array(weights[name]))
            ]
            for name in quantized_weights.values()
        }
        quantize_dynamic(
            graph,
            path,
            ["MatMul"],
            per_channel=True,
            nodes_to_quantize=list(quantized_weights),
            extra_options={"TensorQuantOverrides": overrides},
            use_external_data_format=True,
        )
    else:
        onnx.save(graph, path, save_as_external_data=True, location=path.name + ".data")
    shutil.copymode(path, f"{path}.data")  # onnx would leave it readable by its owner alone


@contextlib.contextmanager
def _suppress_exporter_logs() -> Iterator[None]:
    """The exporter's and the quantizer's warnings are not actionable by a user."""
    previous_level, handler = logging.root.manager.disable, logging.NullHandler()
    logging.root.addHandler(handler)  # or else the quantizer's first message would add its own
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(previous_level)
        logging.root.removeHandler(handler)
