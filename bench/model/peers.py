"""rgfast's model and decoding, with both BERTs run by transformers, ONNX Runtime or OpenVINO.

Retrieval, SAKE and the decoding strategy remain rgfast's, which favours the peers. CTranslate2 is
omitted: its encoder accepts neither `inputs_embeds` nor a two-dimensional attention mask.
"""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

import rgfast
from bench.model.baseline import TransformersEncoder
from rgfast.backends.onnx_runtime import onnxruntime, quantize_dynamic
from rgfast.backends.torch_engine import TorchEngine
from rgfast.checkpoint.reader import open_checkpoint
from rgfast.model.bert import Bert
from rgfast.model.generator import ResponseGenerator, Shortlist
from rgfast.utils.devices import disable_cudnn_attention
from rgfast.utils.records import KVCache, LayerKVCache
from testkit.settings import ALWAYS_GENERATE

# Maps x [R, W, D] and attention_mask [R, W, W] to hidden states [R, W, D].
Encoder = Callable[[Tensor, Tensor], Tensor]


class _LayerCache:
    """The cache that a BertLayer updates. A DynamicCache would recompile for each layer."""

    def __init__(self, kv: LayerKVCache | None) -> None:
        self.kv = kv

    def update(self, keys: Tensor, values: Tensor, *_: object, **__: object) -> LayerKVCache:
        if self.kv is not None:
            keys = torch.cat([self.kv.keys, keys], 2)
            values = torch.cat([self.kv.values, values], 2)
        self.kv = LayerKVCache(keys, values)
        return self.kv


def _run_layer(
    layer: nn.Module, x: Tensor, attention_mask: Tensor, past: LayerKVCache | None
) -> tuple[Tensor, LayerKVCache]:
    cache = _LayerCache(past)
    # The cache is passed by position, since its parameter name differs between releases.
    return layer(x, attention_mask, None, None, cache), cache.kv


class TransformersBert(nn.Module):
    """transformers' layers, with cached keys and values."""

    def __init__(
        self, bert: Bert, dtype: torch.dtype = torch.float32, use_compile: bool = False
    ) -> None:
        super().__init__()
        self.word_embeddings = bert.word_embeddings
        self.position_embeddings = bert.position_embeddings
        self.token_type_embeddings = bert.token_type_embeddings
        self.norm, self.dtype = bert.norm, dtype
        self.reference = TransformersEncoder(list(bert.layers), 0.0, False).to(dtype)
        self.run_layer = torch.compile(_run_layer, dynamic=True) if use_compile else _run_layer

    def forward(
        self, inputs_embeds: Tensor, attention_mask: Tensor, past: KVCache | None = None
    ) -> tuple[Tensor, KVCache]:
        x, attention_mask = self.norm(inputs_embeds).to(self.dtype), attention_mask[:, None]
        kv_cache = []
        with disable_cudnn_attention(x.device):
            for layer_index, layer in enumerate(self.reference.encoder.layer):
                layer_past = past[layer_index] if past else None
                x, layer_cache = self.run_layer(layer, x, attention_mask, layer_past)
                kv_cache.append(layer_cache)
        return x.float(), kv_cache


class UncachedBert(TransformersBert):
    """An export with no KV cache: each step re-encodes every candidate as its own padded row.

    The `LayerKVCache` that it returns holds all inputs so far as `keys`, and their attention mask
    as `values`.
    """

    def __init__(
        self, bert: Bert, load_encoder: Callable[[Path], Encoder], onnx_path: Path
    ) -> None:
        super().__init__(bert)
        reference, dynamic = self.reference.eval(), torch.export.Dim.DYNAMIC
        del self.reference
        example_inputs = (
            torch.zeros(2, 5, self.word_embeddings.embedding_dim),
            torch.ones(2, 5, 5, dtype=torch.bool),
        )
        if not onnx_path.exists():
            shapes = [{0: dynamic, 1: dynamic}, [dynamic] * 3]
            torch.onnx.export(
                reference, example_inputs, onnx_path, dynamic_shapes=shapes, verbose=False
            )
        self.run_encoder = load_encoder(onnx_path)

    def forward(
        self, inputs_embeds: Tensor, attention_mask: Tensor, past: KVCache | None = None
    ) -> tuple[Tensor, KVCache]:
        x, new_count = self.norm(inputs_embeds), inputs_embeds.shape[1]
        if not past:
            attention_mask = attention_mask.expand(-1, new_count, -1)
            return self.run_encoder(x, attention_mask), [
                LayerKVCache(x[:, None], attention_mask[:, None])
            ]
        x = torch.cat([past[0].keys[:, 0], x], 1)
        past_mask = past[0].values[:, 0, :, : x.shape[1] - new_count]
        mask = torch.cat([nn.functional.pad(past_mask, (0, new_count)), attention_mask], 1)
        token_count = new_count // 2  # the other half are prediction masks
        # In a sampling step, no new token attends to the first one: each has its own candidate.
        if not attention_mask[:, 1:token_count, -new_count].any():
            attention_mask = attention_mask[:, token_count:]
            key_counts = attention_mask.sum(-1)  # [R, N]; a prediction mask is its own last key
            order = attention_mask.sort(dim=-1, descending=True, stable=True).indices
            order = order[..., : key_counts.max()]
            rows = torch.arange(len(x))[:, None, None]
            candidate_mask = mask[rows[..., None], order[..., None], order[:, :, None]]
            hidden = self.run_encoder(x[rows, order].flatten(0, 1), candidate_mask.flatten(0, 1))
            hidden = hidden[torch.arange(len(hidden)), key_counts.flatten() - 1]
            hidden = hidden.unflatten(0, key_counts.shape)
            hidden = hidden.repeat(1, 2, 1)  # only the prediction masks' half is read
        else:  # complete retrieved responses, scored in one pass
            hidden = self.run_encoder(x, mask)[:, -new_count:]
        return hidden, [LayerKVCache(x[:, None], mask[:, None])]


def load_onnx_runtime_int8(onnx_path: Path) -> Encoder:
    quantized_path = onnx_path.with_suffix(".int8")
    if not quantized_path.exists():
        graph = onnx.load(onnx_path)
        del graph.graph.value_info[:]
        # Without VNNI, full 8-bit weights overflow, and degenerate candidates reach max_length.
        capabilities = torch.cpu.get_capabilities()
        has_vnni = any(value for name, value in capabilities.items() if "vnni" in name)
        quantize_dynamic(graph, quantized_path, per_channel=True, reduce_range=not has_vnni)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # torch runs in between
    session = onnxruntime.InferenceSession(quantized_path, options)

    def run_encoder(x: Tensor, attention_mask: Tensor) -> Tensor:
        inputs = {"x": x.numpy(), "attention_mask": attention_mask.contiguous().numpy()}
        return torch.from_numpy(session.run(None, inputs)[0])

    return run_encoder


def load_openvino_int8(onnx_path: Path) -> Encoder:
    os.environ.setdefault("CI", "true")  # turns off its telemetry
    import nncf
    import openvino

    core, quantized_path = openvino.Core(), onnx_path.with_suffix(".xml")
    if not quantized_path.exists():
        openvino.save_model(
            nncf.compress_weights(core.read_model(onnx_path)), quantized_path, False
        )
    compiled = core.compile_model(quantized_path, "CPU")  # in bf16, where the processor has it
    return lambda x, attention_mask: torch.from_numpy(
        np.asarray(compiled([x.numpy(), attention_mask.contiguous().numpy()])[0])
    )


def load_plain_responder(
    path: Path, device: torch.device, dtype: torch.dtype = torch.float32, use_compile: bool = False
) -> rgfast.Responder:
    """Run transformers' layers, and compute the whole vocabulary's logits at every step."""
    model = rgfast.Model.from_pretrained(path, **ALWAYS_GENERATE)
    build_shortlist = model.generator.build_shortlist

    def build_full_shortlist(token_ids: Sequence[int]) -> Shortlist:
        shortlist = build_shortlist(token_ids)
        listed_ids = shortlist.token_ids.tolist()
        other_ids = set(range(len(model.tokenizer))).difference(listed_ids)
        full_shortlist = ResponseGenerator.build_shortlist(
            model.generator, [*listed_ids, *other_ids]
        )
        full_shortlist.bias[len(listed_ids) :] = -torch.inf
        return full_shortlist._replace(excluded_mask=shortlist.excluded_mask)

    model.generator.build_shortlist = build_full_shortlist
    for stage in (model.position_predictor, model.generator):
        stage.bert = TransformersBert(stage.bert, dtype, use_compile)
    return _create_responder(model.to(device), path)


def load_exported_responder(
    path: Path, load_encoder: Callable[[Path], Encoder], cache_directory: Path
) -> rgfast.Responder:
    """Run both BERTs from ONNX files in `cache_directory`, exporting any that is missing."""
    model = rgfast.Model.from_pretrained(path, **ALWAYS_GENERATE)
    for stage_number, stage in enumerate((model.position_predictor, model.generator), 1):
        onnx_path = cache_directory / f"stage{stage_number}.onnx"
        stage.bert = UncachedBert(stage.bert, load_encoder, onnx_path)
    return _create_responder(model, path)


def _create_responder(model: rgfast.Model, path: Path) -> rgfast.Responder:
    with open_checkpoint(path) as checkpoint:
        return rgfast.Responder(TorchEngine(model, checkpoint.statistics), rgfast.Index.load(path))
