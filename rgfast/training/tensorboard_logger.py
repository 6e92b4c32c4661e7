"""A run's scalars, for `tensorboard --logdir DIR`."""

from collections.abc import Mapping
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

LOG_DIRECTORY = "curves"


class TensorBoardLogger:
    def __init__(self, output_directory: Path, step: int, is_enabled: bool) -> None:
        """Purges what a killed run logged after `step`, since those steps are repeated."""
        log_directory = output_directory / LOG_DIRECTORY
        self._writer = SummaryWriter(log_directory, purge_step=step + 1) if is_enabled else None

    def log_scalars(self, step: int, values: Mapping[str, float]) -> None:
        if self._writer is not None:
            for name, value in values.items():
                self._writer.add_scalar(name, value, step)

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()
