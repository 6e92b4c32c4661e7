"""One optimizer step, and one validation pass, split among the ranks."""

import contextlib
from collections import defaultdict

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from rgfast.model import Model
from rgfast.training.dataset import PairDataset
from rgfast.training.distributed import DistributedContext
from rgfast.utils.devices import enable_mixed_precision

_VALID_BATCH_SIZE = 32
# Randomly initialized parameters use 8 times the base learning rate, capped at 1e-3.
_RANDOM_INIT_LR_MULTIPLIER, _MAX_RANDOM_INIT_LR = 8, 1e-3


class TrainingStep:
    def __init__(self, model: Model, context: DistributedContext) -> None:
        self.model, self.context = model.to(context.device), context
        self.parameters = {name: p for name, p in model.named_parameters() if p.requires_grad}
        pretrained = {*model.generator.bert.parameters(), *model.generator.head.parameters()}
        grouped = defaultdict(list)
        for parameter in self.parameters.values():
            grouped[parameter in pretrained, parameter.ndim > 1].append(parameter)
        groups = [
            {
                "params": parameters,
                "weight_decay": model.config.weight_decay * is_matrix,
                "lr_multiplier": 1 if is_pretrained else _RANDOM_INIT_LR_MULTIPLIER,
            }
            for (is_pretrained, is_matrix), parameters in grouped.items()
        ]
        self.optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
        self._ddp_model = None
        if context.world_size > 1:
            self._ddp_model = nn.parallel.DistributedDataParallel(model, broadcast_buffers=False)

    def train_batch(
        self, dataset: PairDataset, indices: NDArray[np.int64], learning_rate: float
    ) -> Tensor:
        """Take one step on the global batch `indices`. Returns this rank's share of the loss."""
        context, ddp_model = self.context, self._ddp_model
        local_indices = indices[context.rank :: context.world_size]
        # A rank with no example still joins the gradient reduction, with a weight of zero.
        token_weight = (len(local_indices) > 0) / int(dataset.target_counts[indices].sum())
        local_indices = local_indices if len(local_indices) else indices[:1]
        size = self.model.config.micro_batch_size or len(local_indices)
        local_loss = torch.zeros((), device=context.device)
        for start in range(0, len(local_indices), size):
            is_last = start + size >= len(local_indices)
            batch = dataset.get_batch(local_indices[start : start + size])
            with ddp_model.no_sync() if ddp_model and not is_last else contextlib.nullcontext():
                with enable_mixed_precision(context.device):
                    losses = (ddp_model or self.model)(**batch)
                # DDP averages the ranks' gradients, where the global loss needs their sum.
                (losses.loss * (losses.tokens * token_weight * context.world_size)).backward()
            local_loss += losses.response_loss.detach() * (losses.tokens * token_weight)
        nn.utils.clip_grad_norm_(self.parameters.values(), 1.0)
        for group in self.optimizer.param_groups:
            scaled_rate = min(learning_rate * group["lr_multiplier"], _MAX_RANDOM_INIT_LR)
            group["lr"] = max(learning_rate, scaled_rate)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return local_loss

    @torch.no_grad()
    def compute_validation_loss(self, dataset: PairDataset) -> float:
        """Return the mean response loss of a token, with the full softmax."""
        context = self.context
        self.model.eval()
        local_indices = np.arange(context.rank, len(dataset), context.world_size)
        total = torch.zeros((), device=context.device)
        with enable_mixed_precision(context.device):
            for start in range(0, len(local_indices), _VALID_BATCH_SIZE):
                batch = dataset.get_batch(local_indices[start : start + _VALID_BATCH_SIZE])
                losses = self.model(**batch)
                total += losses.response_loss * losses.tokens
        self.model.train()
        return context.all_reduce_sum(total.item())[0] / int(dataset.target_counts.sum())
