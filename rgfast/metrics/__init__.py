"""Metrics for the replies of any system."""

from rgfast.metrics.evaluation import evaluate
from rgfast.metrics.rating import export_sheet, summarise_sheets
from rgfast.metrics.rouge import rouge_l, rouge_n

__all__ = ["evaluate", "export_sheet", "rouge_l", "rouge_n", "summarise_sheets"]
