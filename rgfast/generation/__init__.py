"""Decoding strategies, in NumPy, over any `InferenceBackend`. Imports no torch.

| file | content |
| `interfaces.py` | a strategy's request, result and backend |
| `sample_and_rerank.py` | the default strategy, which calls the next four in order |
| `planning.py` | an anchor word and a length for each candidate |
| `constraints.py` | the tokens that literals, forced and banned phrases allow next |
| `sampling.py` | the choice of the next token |
| `reranking.py` | the choice among the finished candidates |
| `non_autoregressive.py` | the paper's one-pass strategy |

A literal is a phrase that is only ever generated verbatim, such as "$12.50" or "[name]".

Shapes: B queries, N candidates in one step, C tokens proposed for each, V the vocabulary size.
"""

from rgfast.generation.interfaces import DecodingRequest, DecodingResult, DecodingStrategy
from rgfast.generation.non_autoregressive import NonAutoregressiveDecoder
from rgfast.generation.sample_and_rerank import SampleAndRerankDecoder

__all__ = [
    "DecodingRequest",
    "DecodingResult",
    "DecodingStrategy",
    "NonAutoregressiveDecoder",
    "SampleAndRerankDecoder",
]
