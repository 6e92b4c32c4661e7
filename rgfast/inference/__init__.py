"""Answering queries with a trained model."""

from rgfast.inference.reply import Alignment, Alternative, Reply, Retrieved
from rgfast.inference.responder import Responder

__all__ = ["Alignment", "Alternative", "Reply", "Responder", "Retrieved"]
