"""The network, in the paper's order. Start at `model.py`.

| file | content |
| `sake.py` | equation 1 (`SentenceEncoder`) and equation 2 (`Sake`) |
| `keywords.py` | the selection of DIFFKEY and SIMKEY from SAKE's weights |
| `position_predictor.py` | equation 3, stage 1 |
| `generator.py` | stage 2's interface, for `autoregressive.py` and `non_autoregressive.py` |

M is SAKE's keyword weights, and Y its alignment outputs. A `candidate_mask` marks the tokens that
may become keywords.

Shapes: B pairs, K retrieved pairs, T tokens in a sentence, P positions (`max_tokens`), D BERT's
hidden size, H the alignment size, V the vocabulary size, and R packed rows of W tokens each.
"""

from rgfast.model.generator import ResponseGenerator
from rgfast.model.model import Losses, Model

__all__ = ["Losses", "Model", "ResponseGenerator"]
