"""Serves a few queries with CUDA graphs, where launching kernels takes longer than running them.

Each size is padded to a power of two, so that a few graphs serve every query.
"""

import copy
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from rgfast.backends.graph_capture import GraphCapturer
from rgfast.backends.torch_backend import TorchBackend, enable_inference
from rgfast.model import Model
from rgfast.model.bert import Bert
from rgfast.tokenization.sequences import PAD_ID
from rgfast.utils.records import (
    DecodeInputs,
    DecodeOutputs,
    DecodeState,
    KeywordPrediction,
    KVCache,
    LayerKVCache,
    PrefillInputs,
    flatten_record,
    map_record,
    unflatten_record,
)

# The smallest padded sizes.
_MIN_ROW_LENGTH, _MIN_PREFIX_LENGTH, _MIN_CACHE_LENGTH = 32, 64, 256
_MIN_STEP_LENGTH, _MIN_REQUESTED_COUNT = 16, 32


def _round_to_bucket(size: int, min_size: int) -> int:
    return max(min_size, 1 << (size - 1).bit_length())


class _GraphedBert(nn.Module):
    """A pass with no cache gets its own graph. One with a cache is part of its decode step's."""

    def __init__(self, bert: Bert, capturer: GraphCapturer) -> None:
        super().__init__()
        self.word_embeddings = bert.word_embeddings
        self.position_embeddings = bert.position_embeddings
        self.token_type_embeddings = bert.token_type_embeddings
        self.bert, self._capturer = bert, capturer
        self._graphs: dict[tuple[int, int], tuple[Tensor, Tensor, Callable]] = {}

    def forward(
        self, inputs_embeds: Tensor, attention_mask: Tensor, past: KVCache[Tensor] | None = None
    ) -> tuple[Tensor, KVCache[Tensor]]:
        if past:
            return self.bert(inputs_embeds, attention_mask, past)
        row_count, length, hidden_size = inputs_embeds.shape
        shape = row_count, _round_to_bucket(length, _MIN_ROW_LENGTH)
        if shape not in self._graphs:
            x = inputs_embeds.new_zeros(*shape, hidden_size)
            mask = attention_mask.new_ones(*shape, shape[1])
            self._graphs[shape] = x, mask, self._capturer.capture(lambda: self.bert(x, mask))
        x, mask, replay = self._graphs[shape]
        x[:, :length], mask[:, :length, :length] = inputs_embeds, attention_mask
        mask[:, :length, length:] = False
        hidden, kv_cache = replay()
        kv_cache = [LayerKVCache(k[:, :, :length], v[:, :, :length]) for k, v in kv_cache]
        return hidden[:, :length], kv_cache


class StaticKVCache(NamedTuple):
    """A `DecodeState` in tensors with fixed addresses."""

    prefix: DecodeState[Tensor]  # padded, and with an empty `kv_cache`
    buffer: Tensor  # [B, 2 × layers × heads, cache length, head size]: the prefix, then replies
    reply_length: int  # the reply tokens in `buffer`


class _StepGraph(NamedTuple):
    """A captured decode step, and the host buffers that it reads."""

    inputs: DecodeInputs[NDArray]
    cache_indices: NDArray  # where in the cache the step's tokens go
    replay: Callable[[], DecodeOutputs[Tensor]]


class CudaGraphBackend(TorchBackend):
    """Hold `lock` from `prefill` on. Only its state, or the newest, may go to `decode_step`."""

    def __init__(self, model: Model, shortlist: Sequence[int], capturer: GraphCapturer) -> None:
        shared: list[Any] = [*model.parameters(), model.tokenizer]
        view = copy.deepcopy(model, {id(part): part for part in shared})
        for stage in (view.position_predictor, view.generator):
            stage.add_module("bert", _GraphedBert(stage.bert, capturer))
        super().__init__(view, shortlist)
        self.lock, self._capturer = threading.Lock(), capturer
        self._head_count = model.config.architecture["num_attention_heads"]
        self._static_tensors: dict[tuple[Any, ...], Tensor] = {}
        self._graphs: dict[tuple[int, ...], _StepGraph] = {}

    def prefill(self, inputs: PrefillInputs[NDArray]) -> tuple[KeywordPrediction[NDArray], Any]:
        keywords, state = super().prefill(inputs)
        if not isinstance(state, DecodeState):
            return keywords, state
        with enable_inference(self.model.device):
            length = _round_to_bucket(state.prefix_ids.shape[1], _MIN_PREFIX_LENGTH)
            prefix = DecodeState(
                self._copy_to_static("prefix_ids", state.prefix_ids, 1, length, PAD_ID),
                self._copy_to_static("previous_ids", state.previous_ids, 1, length, PAD_ID),
                self._copy_to_static("pointer_keys", state.pointer_keys, 1, length),
                self._copy_to_static("position_offsets", state.position_offsets, 1, 1),
                kv_cache=[],
            )
            cache_length = _round_to_bucket(2 * length, _MIN_CACHE_LENGTH)
            stacked = torch.cat(flatten_record(state.kv_cache), 1)
            buffer = self._copy_to_static("kv_cache", stacked, 2, cache_length)
        return keywords, StaticKVCache(prefix, buffer, 0)

    def decode_step(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        if not isinstance(state, StaticKVCache):
            return super().decode_step(inputs, state)
        prefix, buffer, reply_length = state
        batch_size, count, requested_count = inputs.requested_ids.shape
        prefix_length = prefix.prefix_ids.shape[1]
        step_length = _round_to_bucket(count, _MIN_STEP_LENGTH)
        requested_size = _round_to_bucket(requested_count, _MIN_REQUESTED_COUNT)
        if (end := prefix_length + reply_length + step_length) > buffer.shape[2]:
            with enable_inference(self.model.device):
                cache_length = _round_to_bucket(end, _MIN_CACHE_LENGTH)
                buffer = self._copy_to_static("kv_cache", buffer, 2, cache_length)
        key = batch_size, prefix_length, buffer.shape[2], step_length, requested_size
        if key not in self._graphs:
            self._graphs[key] = self._capture_step(prefix, buffer, step_length, requested_size)
        staged, cache_indices, replay = self._graphs[key]

        # Padding keeps the tokens of an earlier step, and nothing attends to it.
        staged.token_ids[:, :count] = inputs.token_ids
        staged.positions[:, :count] = inputs.positions
        staged.plan_ids[:, :count] = inputs.plan_ids
        staged.requested_ids[:] = PAD_ID
        staged.requested_ids[:, :count, :requested_count] = inputs.requested_ids
        mask = staged.attention_mask
        mask[:] = False
        mask[:, :count, :reply_length] = inputs.attention_mask[..., :reply_length]
        mask[:, :count, -step_length:][..., :count] = inputs.attention_mask[..., reply_length:]
        cache_indices[:] = np.arange(end - step_length, end)
        results = replay()
        self._capturer.synchronize()

        def remove_padding(tensor: Tensor) -> NDArray:
            array = tensor.numpy()[:, :count]
            return np.concatenate([array[..., :requested_count], array[..., requested_size:]], -1)

        next_state = StaticKVCache(prefix, buffer, reply_length + count)
        return map_record(remove_padding, results), next_state

    def _copy_to_static(
        self, name: str, values: Tensor, axis: int, size: int, fill_value: int = 0
    ) -> Tensor:
        """Pad `values` along `axis`, and copy it to the one tensor with this name and shape."""
        later_axes = (0, 0) * (values.ndim - 1 - axis)
        padding = (*later_axes, 0, size - values.shape[axis])
        values = functional.pad(values, padding, value=fill_value)
        return self._static_tensors.setdefault((name, *values.shape), values).copy_(values)

    def _capture_step(
        self, prefix: DecodeState[Tensor], buffer: Tensor, step_length: int, requested_size: int
    ) -> _StepGraph:
        allocate, cache_length = self._capturer.allocate_host_buffer, buffer.shape[2]
        shape = len(buffer), step_length
        key_count = cache_length - prefix.prefix_ids.shape[1] + step_length
        staged = DecodeInputs(
            token_ids=allocate(shape, torch.long),
            positions=allocate(shape, torch.long),
            plan_ids=allocate((*shape, 2), torch.long),
            attention_mask=allocate((*shape, key_count), torch.bool),
            requested_ids=allocate((*shape, requested_size), torch.long),
        )
        # The warm-up run writes to the cache too, so it gets indices that hold nothing yet.
        cache_indices = allocate((step_length,), torch.long)
        cache_indices.copy_(cache_length - 1 - torch.arange(step_length))
        host_outputs: list[Tensor] = []

        def run_step() -> DecodeOutputs[Tensor]:
            inputs = map_record(lambda x: x.to(buffer.device, non_blocking=True), staged)
            tensors = [*flatten_record(prefix), *buffer.split(self._head_count, 1)]
            outputs, state = self.model.generator.decode_step(
                self.shortlist, inputs, unflatten_record(DecodeState, tensors)
            )
            appended = [x[:, :, cache_length:] for x in flatten_record(state.kv_cache)]
            indices = cache_indices.to(buffer.device, non_blocking=True)
            buffer.index_copy_(2, indices, torch.cat(appended, 1))
            if not host_outputs:
                host_outputs.extend(allocate(x.shape, x.dtype) for x in outputs)
            for host_output, output in zip(host_outputs, outputs, strict=True):
                host_output.copy_(output, non_blocking=True)
            return DecodeOutputs(*host_outputs)

        replay = self._capturer.capture(run_step)
        self._capturer.synchronize()  # before the caller overwrites the inputs
        return _StepGraph(map_record(Tensor.numpy, staged), cache_indices.numpy(), replay)
