"""Serves a model's export with ONNX Runtime, without torch."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from rgfast.backends.engine import BatchingConfig, Engine
from rgfast.backends.onnx_runtime import onnxruntime
from rgfast.checkpoint.layout import translate_load_errors
from rgfast.checkpoint.reader import Checkpoint, open_checkpoint
from rgfast.config.registry import GENERATORS
from rgfast.generation import DecodingStrategy
from rgfast.generation.interfaces import InferenceBackend
from rgfast.tokenization.wordpiece import WordPieceTokenizer
from rgfast.utils.records import KeywordPrediction, PrefillInputs, flatten_record, unflatten_record

if TYPE_CHECKING:
    from rgfast.model import Model

_DISABLED_FUSIONS = ["SkipLayerNormFusion"]  # slower than the sum and the norm that it replaces


class OnnxEngine(Engine):
    """Create it inside `open_checkpoint`'s block, with the checkpoint's export `graphs`."""

    def __init__(self, checkpoint: Checkpoint, graphs: Sequence[Path], thread_count: int) -> None:
        self.config, self.statistics = checkpoint.config, checkpoint.statistics
        self.valid_loss = checkpoint.manifest.valid_loss
        self.tokenizer = WordPieceTokenizer(self.config.tokenizer_json)
        self.decoding_strategy = GENERATORS.get_decoding_strategy(self.config.writer)
        self._checkpoint, self._thread_count = checkpoint, thread_count
        self._backend = OnnxBackend(graphs, self.decoding_strategy, thread_count)

    def get_model(self) -> "Model":
        from rgfast.checkpoint.weights import load_model
        from rgfast.model import Model

        return load_model(Model, self._checkpoint)

    def select_batching(self, query_count: int) -> BatchingConfig:
        """For many queries, one thread each is faster than sharing every matrix product."""
        if query_count >= self._thread_count:
            return BatchingConfig(batch_size=1, worker_count=self._thread_count, thread_count=1)
        return BatchingConfig(batch_size=1, worker_count=1, thread_count=self._thread_count)

    def create_backend(self, batching: BatchingConfig) -> InferenceBackend:
        """Another thread count needs new sessions, which only an unchanged directory can give."""
        if batching.thread_count != self._thread_count:
            original = self._checkpoint
            with (
                contextlib.suppress(OSError, ValueError),
                open_checkpoint(original.directory) as current,
            ):
                is_same = current.weights_fingerprint == original.weights_fingerprint
                if is_same and (graphs := current.find_export_graphs()):
                    return OnnxBackend(graphs, self.decoding_strategy, batching.thread_count)
        return self._backend


class OnnxBackend(InferenceBackend):
    """Runs one query at a time, so that no other query affects its int8 activation scales."""

    def __init__(
        self, graphs: Sequence[Path], strategy: type[DecodingStrategy], thread_count: int
    ) -> None:
        self._prefill, self._decode_step = (_Session(path, thread_count) for path in graphs)
        self._state_type, self._output_type = strategy.state_type, strategy.output_type

    def prefill(self, inputs: PrefillInputs[NDArray]) -> tuple[KeywordPrediction[NDArray], Any]:
        return self._unflatten_results(KeywordPrediction, self._prefill.run(inputs))

    def decode_step(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        arrays = self._decode_step.run(flatten_record([inputs, state]))
        return self._unflatten_results(self._output_type, arrays)

    def _unflatten_results(self, output_type: Any, arrays: list[NDArray]) -> tuple[Any, Any]:
        count = len(output_type._fields)
        return output_type(*arrays[:count]), unflatten_record(self._state_type, arrays[count:])


class _Session:
    def __init__(self, path: Path, thread_count: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count
        options.log_severity_level = 4  # errors are raised, and need not be printed too
        options.enable_mem_pattern = False  # it would cache an allocation plan for every shape
        # Or one session's idle threads would spin on the cores that the other needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        with translate_load_errors(path):
            path.stat()
            try:
                self._session = onnxruntime.InferenceSession(
                    path, options, ["CPUExecutionProvider"], disabled_optimizers=_DISABLED_FUSIONS
                )
            except Exception as error:  # its errors share no narrower class
                raise ValueError(str(error).splitlines()[0]) from error
        self._input_names = [argument.name for argument in self._session.get_inputs()]

    def run(self, arrays: Sequence[NDArray]) -> list[NDArray]:
        return self._session.run(None, dict(zip(self._input_names, arrays, strict=True)))
