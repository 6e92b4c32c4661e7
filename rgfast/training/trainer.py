"""The training loop: batch order, the learning rate schedule, validation and checkpoints."""

import contextlib
import functools
import math
import signal
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from rgfast.checkpoint.weights import stage_weights
from rgfast.checkpoint.writer import update_model
from rgfast.training.dataset import PairDataset
from rgfast.training.state import TrainerState, stage_trainer_state
from rgfast.training.step import TrainingStep
from rgfast.training.tensorboard_logger import TensorBoardLogger

_WARMUP_STEP_COUNT = 100
_MIN_VALIDATION_INTERVAL, _MAX_VALIDATION_INTERVAL = 50, 2000  # in steps
_LOG_INTERVAL = 10  # in steps; reading the loss synchronizes a GPU
_BAR_FORMAT = "training: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


class _Timestamp(NamedTuple):
    step: int
    seconds: float


@dataclass
class Trainer:
    training_step: TrainingStep
    train_dataset: PairDataset
    valid_dataset: PairDataset
    output_directory: Path  # locked, and already holds a whole model
    state: TrainerState
    deadline: float  # on time.monotonic(), or infinity
    show_progress: bool

    def __post_init__(self) -> None:
        self.config, self.context = self.training_step.model.config, self.training_step.context
        self.steps_per_epoch = math.ceil(len(self.train_dataset) / self.config.batch_size)
        self.total_steps = self.steps_per_epoch * self.config.epochs
        epoch_interval = math.ceil(_MIN_VALIDATION_INTERVAL / self.steps_per_epoch)
        self.validation_interval = min(
            epoch_interval * self.steps_per_epoch, _MAX_VALIDATION_INTERVAL
        )

    def train(self) -> None:
        """Train until the last epoch, the deadline or Ctrl-C, which is re-raised after saving."""
        state, context = self.state, self.context
        if state.step == self.total_steps:
            context.log_info("this run has already finished")
            return
        start_time = time.monotonic()
        losses: list[torch.Tensor] = []
        timestamps: list[_Timestamp] = []
        time_fraction, interrupt_count, should_stop = 0.0, 0.0, False
        is_hidden = not (self.show_progress and context.is_main_process)
        bar = tqdm(total=1, bar_format=_BAR_FORMAT, mininterval=1, miniters=0, disable=is_hidden)
        logger = TensorBoardLogger(self.output_directory, state.step, context.is_main_process)
        with bar, contextlib.closing(logger), _defer_interrupt() as interrupted:
            while not should_stop:
                torch.manual_seed(hash((self.config.seed, state.step, context.rank)))
                rate, indices = self._get_learning_rate(time_fraction), self._get_batch_indices()
                losses.append(self.training_step.train_batch(self.train_dataset, indices, rate))
                state.step += 1

                # Every rank follows the main process's clock, and any rank's Ctrl-C.
                elapsed = (time.monotonic() - start_time) / max(self.deadline - start_time, 1e-9)
                time_fraction, interrupt_count = context.all_reduce_sum(
                    elapsed * context.is_main_process, interrupted.is_set()
                )
                completion = self._get_completion(time_fraction)
                should_stop = completion == 1 or interrupt_count > 0
                is_scheduled = state.step % self.validation_interval == 0
                if should_stop or is_scheduled or len(losses) == _LOG_INTERVAL:
                    (loss,) = context.all_reduce_sum(torch.stack(losses).mean().item())
                    self._check_finite(loss)
                    losses.clear()
                    logger.log_scalars(state.step, {"loss/train": loss, "learning_rate": rate})
                    bar.set_postfix(step=str(state.step), loss=f"{loss:.3f}", refresh=False)
                    bar.update(completion - bar.n)
                    timestamps.append(_Timestamp(state.step, time.monotonic()))
                    if len(timestamps) == 3 and not should_stop:
                        self._log_time_estimate(*timestamps[1:])
                if should_stop or is_scheduled:
                    valid_loss = self._validate_and_save(is_scheduled)
                    logger.log_scalars(state.step, {"loss/valid": valid_loss})
        if interrupt_count:
            raise KeyboardInterrupt

    def _get_completion(self, time_fraction: float) -> float:
        """Return the fraction of the run that is over, by its steps or by its time."""
        return min(1, max(self.state.step / self.total_steps, time_fraction))

    def _get_batch_indices(self) -> NDArray[np.int64]:
        epoch, step = divmod(self.state.step, self.steps_per_epoch)
        order = _get_permutation(len(self.train_dataset), self.config.seed, epoch)
        return order[step * self.config.batch_size :][: self.config.batch_size]

    def _get_learning_rate(self, time_fraction: float) -> float:
        peak_rate = self.config.learning_rate / 2**self.state.lr_reduction_count
        if not self.config.decay:
            return peak_rate
        warmup = min(1, (self.state.step + 1) / min(_WARMUP_STEP_COUNT, self.total_steps / 10))
        return peak_rate * warmup * (1 - self._get_completion(time_fraction))

    def _log_time_estimate(self, earlier: _Timestamp, now: _Timestamp) -> None:
        """Extrapolate from two timestamps, since the first steps also compile and fill caches."""
        step_time = (now.seconds - earlier.seconds) / (now.step - earlier.step)
        seconds = min((self.total_steps - now.step) * step_time, self.deadline - now.seconds)
        epochs = (now.step + seconds / step_time) / self.steps_per_epoch
        self.context.log_info(
            f"expecting to take {seconds / 60:.1f} more minutes, for {epochs:.1f} epochs"
        )

    def _validate_and_save(self, is_scheduled: bool) -> float:
        """An unscheduled validation keeps the learning rate, so that a resumed run is unchanged."""
        state, training_step = self.state, self.training_step
        loss = training_step.compute_validation_loss(self.valid_dataset)
        self._check_finite(loss)
        training_step.model.valid_loss = loss
        reduction_count, is_best = state.lr_reduction_count, loss < state.best_loss
        if is_scheduled:
            state.record_validation(loss)
        state.best_loss = min(loss, state.best_loss)
        with self.context.share_errors():
            if self.context.is_main_process:
                with update_model(self.output_directory) as staged:
                    if is_best:
                        stage_weights(staged, training_step.model)
                    is_finished = state.step == self.total_steps
                    stage_trainer_state(staged, state, None if is_finished else training_step)
        notes = ", saved as the best" * is_best
        notes += ", learning rate halved" * (state.lr_reduction_count > reduction_count)
        epoch = state.step / self.steps_per_epoch
        self.context.log_info(f"epoch {epoch:.2f}: validation loss {loss:.3f}{notes}")
        return loss

    def _check_finite(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise FloatingPointError(
                f"the loss is {loss} at step {self.state.step}: try a lower learning rate. "
                f"{self.output_directory} keeps the last good checkpoint"
            )


@functools.lru_cache(maxsize=1)
def _get_permutation(size: int, seed: int, epoch: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, epoch]).permutation(size)


@contextlib.contextmanager
def _defer_interrupt() -> Iterator[threading.Event]:
    """The first Ctrl-C only sets the event, so that the step can finish. A second raises."""
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield interrupted
        return

    def handle_interrupt(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, previous_handler)

    previous_handler = signal.signal(signal.SIGINT, handle_interrupt)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, previous_handler)
