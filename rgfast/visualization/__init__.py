"""Show the evidence behind a reply."""

from rgfast.visualization.explanation import Explanation, explain
from rgfast.visualization.summary import format_evidence

__all__ = ["Explanation", "explain", "format_evidence"]
