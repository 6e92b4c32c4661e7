"""Retrieval-guided response generation.

Names load on first use, so reading a corpus or searching an index never imports torch.
"""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Any

# When Python starts in a checkout, this directory shadows the installed package. Searching the
# installed directory as well finds the compiled modules, which exist only there.
__path__ = pkgutil.extend_path(__path__, __name__)

if TYPE_CHECKING:
    from rgfast import metrics, ops
    from rgfast.config import Config, register_generator, register_keyword_scorer
    from rgfast.corpus import Pair, as_pairs, iter_pairs, read_pairs
    from rgfast.index import Hits, Index
    from rgfast.inference import Reply, Responder
    from rgfast.model import Model
    from rgfast.training import PairDataset, preprocess, train
    from rgfast.visualization import Explanation, explain

_LAZY_EXPORTS = {
    "config": ["Config", "register_generator", "register_keyword_scorer"],
    "corpus": ["Pair", "as_pairs", "iter_pairs", "read_pairs"],
    "visualization": ["Explanation", "explain"],
    "index": ["Hits", "Index"],
    "model": ["Model"],
    "inference": ["Reply", "Responder"],
    "training": ["PairDataset", "preprocess", "train"],
}
__all__ = [
    "Config",
    "Explanation",
    "Hits",
    "Index",
    "Model",
    "Pair",
    "PairDataset",
    "Reply",
    "Responder",
    "as_pairs",
    "explain",
    "iter_pairs",
    "metrics",
    "ops",
    "preprocess",
    "read_pairs",
    "register_generator",
    "register_keyword_scorer",
    "train",
]


def __getattr__(name: str) -> Any:
    if name in ("metrics", "ops"):
        return importlib.import_module(f"rgfast.{name}")
    for module, names in _LAZY_EXPORTS.items():
        if name in names:
            return getattr(importlib.import_module(f"rgfast.{module}"), name)
    raise AttributeError(f"module 'rgfast' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
