"""The processes of a `torchrun` job. A single process is a job with a world size of 1."""

import contextlib
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import distributed
from tqdm import tqdm

_logger = logging.getLogger("rgfast.training")


@dataclass(frozen=True)
class DistributedContext:
    """Its collectives run between CPUs, so that they never synchronize a GPU."""

    device: torch.device
    rank: int = 0
    world_size: int = 1
    cpu_group: "distributed.ProcessGroup | None" = None

    @property
    def is_main_process(self) -> bool:
        return self.rank == 0

    def all_reduce_sum(self, *values: float) -> list[float]:
        if self.world_size == 1:
            return list(values)
        total = torch.tensor(values, dtype=torch.float64)
        distributed.all_reduce(total, group=self.cpu_group)
        return total.tolist()

    def all_gather[T](self, value: T) -> list[T]:
        """Return every rank's `value`, in rank order."""
        values = [value] * self.world_size
        if self.world_size > 1:
            distributed.all_gather_object(values, value, group=self.cpu_group)
        return values

    @contextlib.contextmanager
    def share_errors(self) -> Iterator[None]:
        """If the block fails on one rank, raise on all, so that none waits for a dead peer."""
        try:
            yield
        except (ValueError, OSError) as error:
            self.all_gather(error)
            raise
        peer_errors: list[Exception | None] = self.all_gather(None)
        for peer_error in filter(None, peer_errors):
            raise peer_error

    def log_info(self, message: str) -> None:
        if self.is_main_process:
            with tqdm.external_write_mode():
                _logger.info(message)


@contextlib.contextmanager
def init_distributed(device: torch.device) -> Iterator[DistributedContext]:
    """Join the job that the environment describes. A GPU with no index becomes LOCAL_RANK's."""
    owns_process_group = not distributed.is_initialized()
    if owns_process_group and int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield DistributedContext(device)
        return
    if device.type == "cuda":
        if device.index is None:
            device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    if owns_process_group:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        group = distributed.new_group(backend="gloo")
        assert isinstance(group, distributed.ProcessGroup)  # every rank is a member
        yield DistributedContext(device, distributed.get_rank(), group.size(), group)
    finally:
        if owns_process_group:
            distributed.destroy_process_group()
