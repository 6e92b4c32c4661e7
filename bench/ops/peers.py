"""Implementations of the operators in stock torch, to benchmark the kernels against."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention

from rgfast.ops import reference


def compute_sdpa_alignment(q: Tensor, k: Tensor, v: Tensor, source_mask: Tensor) -> Tensor:
    """Treat sources as heads, and pad H to a multiple of 8 as the fused GPU backends require."""
    hidden_size = q.shape[-1]
    if q.is_cuda and hidden_size % 8:
        q, k, v = (pad(x, (0, -hidden_size % 8)) for x in (q, k, v))
    heads = q[:, None].expand(-1, k.shape[1], -1, -1)
    source_outputs = scaled_dot_product_attention(
        heads, k, v, source_mask[:, :, None], scale=hidden_size**-0.5
    )
    return source_outputs.sum(1)[..., :hidden_size]


def compute_sdpa_keyword_weights(
    q: Tensor, k: Tensor, v: Tensor, source_mask: Tensor, query_mask: Tensor, w_s: Tensor
) -> Tensor:
    scores = compute_sdpa_alignment(q, k, v, source_mask) @ w_s
    return scores.masked_fill(~query_mask, -torch.inf).softmax(-1)


SDPA_PEERS = {
    "multi_source_alignment": compute_sdpa_alignment,
    "keyword_weights": compute_sdpa_keyword_weights,
}


def get_peers(name: str, compiled: bool) -> dict[str, Callable[..., Tensor]]:
    """Return the implementations of operator `name` by label, with compiled ones if `compiled`."""
    implementations = {"eager": getattr(reference, name)}
    if name in SDPA_PEERS:
        implementations["sdpa"] = SDPA_PEERS[name]
    if compiled:
        torch.compiler.reset()
        for peer_name, function in list(implementations.items()):
            implementations[f"compiled {peer_name}"] = torch.compile(
                function, fullgraph=True, dynamic=False
            )
    return implementations
