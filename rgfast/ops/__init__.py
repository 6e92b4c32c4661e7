"""The paper's equations 2 and 3 as fused operators. `reference` has them in plain torch."""

from rgfast.ops import reference
from rgfast.ops.alignment import keyword_weights, multi_source_alignment
from rgfast.ops.backends import backend_for
from rgfast.ops.position import weighted_position

__all__ = [
    "backend_for",
    "keyword_weights",
    "multi_source_alignment",
    "reference",
    "weighted_position",
]
