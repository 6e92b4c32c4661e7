"""Serves a model with eager torch."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from numpy.typing import NDArray

from rgfast.generation.interfaces import InferenceBackend
from rgfast.model import Model
from rgfast.utils.devices import copy_to_device
from rgfast.utils.records import KeywordPrediction, PrefillInputs, map_record


@contextlib.contextmanager
def enable_inference(device: torch.device) -> Iterator[None]:
    """Also disables the caller's autocast, whose rounding makes a reply depend on its batch."""
    with torch.inference_mode(), torch.autocast(device.type, enabled=False):
        yield


class TorchBackend(InferenceBackend):
    def __init__(self, model: Model, shortlist: Sequence[int]) -> None:
        self.model = model.eval()
        self.shortlist = model.generator.build_shortlist(shortlist)

    def prefill(self, inputs: PrefillInputs[NDArray]) -> tuple[KeywordPrediction[NDArray], Any]:
        with enable_inference(self.model.device):
            keywords, state = self.model.prefill(map_record(torch.from_numpy, inputs))
        return map_record(_to_numpy, keywords), state

    def decode_step(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        device = self.model.device
        with enable_inference(device):
            tensors = map_record(lambda x: copy_to_device(torch.from_numpy(x), device), inputs)
            outputs, state = self.model.generator.decode_step(self.shortlist, tensors, state)
        return map_record(_to_numpy, outputs), state


def _to_numpy(tensor: torch.Tensor) -> NDArray:
    return tensor.cpu().numpy()
