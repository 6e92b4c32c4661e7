"""Delexicalization: finding one customer's values in text, and filling typed placeholders."""

from rgfast.tokenization.slots.conversation import Conversation
from rgfast.tokenization.slots.filling import FilledText, fill_slots
from rgfast.tokenization.slots.masking import mask_unknown_values
from rgfast.tokenization.slots.values import SLOT_KINDS

__all__ = ["SLOT_KINDS", "Conversation", "FilledText", "fill_slots", "mask_unknown_values"]
