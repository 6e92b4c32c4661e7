"""Loads a model for inference with torch, and chooses its batching and backend."""

import torch

from rgfast.backends.cuda_graph_backend import CudaGraphBackend
from rgfast.backends.engine import BatchingConfig, Engine
from rgfast.backends.graph_capture import GraphCapturer
from rgfast.backends.torch_backend import TorchBackend
from rgfast.checkpoint.reader import Checkpoint
from rgfast.checkpoint.weights import load_model
from rgfast.config.registry import find_decoding_strategy
from rgfast.generation.interfaces import InferenceBackend
from rgfast.model import Model
from rgfast.model.autoregressive import AutoregressiveGenerator
from rgfast.model.non_autoregressive import NonAutoregressiveGenerator
from rgfast.tokenization.statistics import CorpusStatistics

CPU_BATCHING = BatchingConfig(batch_size=8, worker_count=1)
# One batch's sampling runs on the CPU while another's decode step runs on the GPU.
GPU_BATCHING = BatchingConfig(batch_size=128, worker_count=2)
CUDA_GRAPH_BATCHING = BatchingConfig(batch_size=4, worker_count=1)


class TorchEngine(Engine):
    """With `use_cuda_graphs`, nothing else may change or move `model`."""

    def __init__(
        self, model: Model, statistics: CorpusStatistics, use_cuda_graphs: bool = False
    ) -> None:
        self.config, self.tokenizer, self.statistics = model.config, model.tokenizer, statistics
        self.valid_loss = model.valid_loss
        self.decoding_strategy = find_decoding_strategy(type(model.generator))
        self._model, self._use_cuda_graphs = model, use_cuda_graphs

    @classmethod
    def from_checkpoint(
        cls, checkpoint: Checkpoint, device: torch.device, use_fp16: bool
    ) -> "TorchEngine":
        if use_fp16 and device.type != "cuda":
            raise ValueError(f"precision fp16 requires a GPU, and the device is {device}")
        model = load_model(Model, checkpoint)
        if use_fp16:
            model.position_predictor.bert.convert_layers_to_fp16()
            model.generator.bert.convert_layers_to_fp16()
        # A custom generator may synchronize the host, or keep a state of another layout.
        is_built_in = type(model.generator) in (AutoregressiveGenerator, NonAutoregressiveGenerator)
        return cls(model.to(device), checkpoint.statistics, device.type == "cuda" and is_built_in)

    def get_model(self) -> Model:
        return self._model

    def select_batching(self, query_count: int) -> BatchingConfig:
        if self._model.device.type == "cpu":
            return CPU_BATCHING
        if self._use_cuda_graphs and query_count <= CUDA_GRAPH_BATCHING.batch_size:
            return CUDA_GRAPH_BATCHING
        return GPU_BATCHING

    def create_backend(self, batching: BatchingConfig) -> InferenceBackend:
        model, shortlist = self._model, self.statistics.shortlist
        if batching == CUDA_GRAPH_BATCHING:
            return CudaGraphBackend(model, shortlist, GraphCapturer(model.device))
        return TorchBackend(model, shortlist)
