"""BERT's embeddings, layers and output head, built from transformers' modules.

BertModel adds position embeddings even to `inputs_embeds`, though keywords have no order, and its
masks and caches change between releases. So its parts are called directly, with explicit masks.
"""

from collections.abc import Iterable

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional
from transformers.models.bert import modeling_bert

from rgfast.model.compilation import CompiledFunction
from rgfast.utils.devices import disable_cudnn_attention
from rgfast.utils.records import KVCache, LayerKVCache

_HEAD_SIZE = 64


class TransformerLayer(nn.Module):
    """A BertLayer's weights, with Q, K and V fused into one projection."""

    def __init__(self, layer: modeling_bert.BertLayer) -> None:
        super().__init__()
        attention = layer.attention.self
        projections = (attention.query, attention.key, attention.value)
        hidden_size = attention.query.in_features
        self.head_count = attention.num_attention_heads
        self.qkv = nn.Linear(hidden_size, 3 * attention.query.out_features, device="meta")
        self.qkv.weight = nn.Parameter(torch.cat([linear.weight for linear in projections]))
        self.qkv.bias = nn.Parameter(torch.cat([linear.bias for linear in projections]))
        self.attention_output = layer.attention.output
        self.intermediate = layer.intermediate
        self.output = layer.output

    @classmethod
    def from_sizes(cls, hidden_size: int, intermediate_size: int) -> "TransformerLayer":
        """Create a randomly initialized layer whose head size is at least 64, if it can be."""
        max_head_count = max(hidden_size // _HEAD_SIZE, 1)
        head_count = max(n for n in range(1, max_head_count + 1) if hidden_size % n == 0)
        config = transformers.BertConfig.from_dict(
            {
                "hidden_size": hidden_size,
                "intermediate_size": intermediate_size,
                "num_attention_heads": head_count,
            }
        )
        return cls(modeling_bert.BertLayer(config))

    def forward(
        self, x: Tensor, attention_bias: Tensor, past: LayerKVCache[Tensor] | None = None
    ) -> tuple[Tensor, LayerKVCache[Tensor]]:
        """`x` is [R, W, D]; `attention_bias` [R, 1, W, past + W] is added to the scores."""
        projected = self.qkv(x)
        heads = projected.unflatten(2, (3, self.head_count, -1))
        q, k, v = (part.transpose(1, 2) for part in heads.unbind(2))
        if past is not None:
            k, v = torch.cat([past.keys, k], 2), torch.cat([past.values, v], 2)
        scale = q.shape[-1] ** -0.5
        if torch.compiler.is_exporting():  # ONNX Runtime fuses this form into one product
            attended = ((q @ k.mT) * scale + attention_bias).softmax(-1) @ v
        elif x.is_cpu and torch.is_grad_enabled():  # the fused backward pass is slower on a CPU
            attended = torch.add(attention_bias, q @ k.mT, alpha=scale).softmax(-1) @ v
        else:
            attended = functional.scaled_dot_product_attention(q, k, v, attention_bias)
        x = self.attention_output(attended.transpose(1, 2).flatten(2), x).to(projected.dtype)
        return self.output(self.intermediate(x), x).to(projected.dtype), LayerKVCache(k, v)


# One compilation serves all of a BERT's layers, at every shape.
_run_compiled_layer = CompiledFunction(lambda layer, x, attention_bias: layer(x, attention_bias)[0])


def run_layers(
    layers: Iterable[nn.Module],
    x: Tensor,
    attention_mask: Tensor,
    past: KVCache[Tensor] | None = None,
    use_compile: bool = False,
) -> tuple[Tensor, KVCache[Tensor]]:
    """Return the hidden states [R, W, D], and the KV cache unless the layers ran compiled.

    `attention_mask` [R, W, past + W] is True where a token may attend. `use_compile` applies only
    to training on a GPU.
    """
    if torch.is_autocast_enabled(x.device.type):
        x = x.to(torch.get_autocast_dtype(x.device.type))
    bias = x.new_zeros(attention_mask.shape).masked_fill_(~attention_mask, -torch.inf)[:, None]
    kv_cache = []
    with disable_cudnn_attention(x.device):
        for layer_index, layer in enumerate(layers):
            if use_compile and x.is_cuda and torch.is_grad_enabled():
                x = _run_compiled_layer(layer, x, bias)
            else:
                x, layer_cache = layer(x, bias, past[layer_index] if past else None)
                kv_cache.append(layer_cache)
    return x, kv_cache


class Bert(nn.Module):
    """Embeddings and layers. Token type 0 is the query's side, and 1 the response's."""

    def __init__(self, source: modeling_bert.BertForMaskedLM, use_compile: bool = False) -> None:
        super().__init__()
        embeddings = source.bert.embeddings
        self.word_embeddings = embeddings.word_embeddings
        self.position_embeddings = embeddings.position_embeddings
        self.token_type_embeddings = embeddings.token_type_embeddings
        self.norm = embeddings.LayerNorm
        self.dropout = embeddings.dropout
        self.layers = nn.ModuleList(map(TransformerLayer, source.bert.encoder.layer))
        self.use_compile = use_compile

    def convert_layers_to_fp16(self) -> None:
        """Store and run the layers in fp16 for inference. Inputs and outputs stay in fp32."""
        self.layers.half()

    def forward(
        self, inputs_embeds: Tensor, attention_mask: Tensor, past: KVCache[Tensor] | None = None
    ) -> tuple[Tensor, KVCache[Tensor]]:
        """`inputs_embeds` [R, W, D] is the caller's sum of word, position and type embeddings."""
        x = self.dropout(self.norm(inputs_embeds))
        if (layer_dtype := next(self.layers.parameters()).dtype) != self.norm.weight.dtype:
            hidden, kv_cache = run_layers(self.layers, x.to(layer_dtype), attention_mask, past)
            return hidden.to(x.dtype), kv_cache
        return run_layers(self.layers, x, attention_mask, past, self.use_compile)


class MaskedLMHead(nn.Module):
    """The paper's W₂ and b₂: BERT's output layer, whose matrix is tied to the word embeddings."""

    def __init__(self, source: modeling_bert.BertForMaskedLM) -> None:
        super().__init__()
        self.transform = source.cls.predictions.transform
        self.bias = source.cls.predictions.bias

    def forward(self, hidden: Tensor, weight: Tensor, token_ids: Tensor | None = None) -> Tensor:
        """Return logits [..., V], or only those of `token_ids`.

        On a GPU, V is padded to a multiple of 8 with logits of -inf.
        """
        bias: Tensor = self.bias
        if token_ids is not None:
            weight, bias = weight.index_select(0, token_ids), bias.index_select(0, token_ids)
        elif weight.is_cuda:  # tensor cores need rows that start on a 16-byte boundary
            padding = -len(bias) % 8
            weight = functional.pad(weight, (0, 0, 0, padding))
            bias = functional.pad(bias, (0, padding), value=-torch.inf)
        return functional.linear(self.transform(hidden), weight, bias)
