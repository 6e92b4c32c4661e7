"""Training, in one call or in a loop of your own."""

from rgfast.training.dataset import PairDataset
from rgfast.training.preprocessing import preprocess
from rgfast.training.run import train

__all__ = ["PairDataset", "preprocess", "train"]
