"""Checks a run's output directory, and writes the model that the run starts from."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from rgfast.checkpoint import layout
from rgfast.checkpoint.layout import Manifest
from rgfast.checkpoint.reader import Checkpoint, open_checkpoint
from rgfast.checkpoint.statistics import fit_corpus_statistics
from rgfast.checkpoint.weights import describe_model, load_model, stage_weights
from rgfast.checkpoint.writer import (
    LOCK_FILE,
    find_format_1_temporary_files,
    lock_model_directory,
    remove_unlisted_files,
    update_model,
)
from rgfast.config import Config
from rgfast.index import Index
from rgfast.index.directory import INDEX_FILE, MODEL_SUBDIRECTORY
from rgfast.training.state import TrainerState, stage_trainer_state
from rgfast.training.step import TrainingStep
from rgfast.utils.atomic import COMMITTED_DIRECTORY, STAGING_DIRECTORY, resolve_committed_path

# These do not change the result, so a resumed run may set them anew.
_EXECUTION_SETTINGS = ("micro_batch_size", "compile", "export")


@contextlib.contextmanager
def lock_output_directory(directory: Path, resume: bool) -> Iterator[None]:
    """Lock `directory` for a run. Raises FileExistsError if training would overwrite its files."""
    if not (directory / LOCK_FILE).exists():  # leave no lock file in an unrelated directory
        _check_contents(directory, resume)
    with lock_model_directory(directory):
        _check_contents(directory, resume)
        yield


def _check_contents(directory: Path, resume: bool) -> None:
    if resolve_committed_path(directory, layout.TRAINER_STATE_FILE).exists():
        if not resume:
            raise FileExistsError(
                f"{directory} already holds a run; resume it, or choose a new directory"
            )
    elif directory.exists():
        ignored = {directory / name for name in (LOCK_FILE, STAGING_DIRECTORY, COMMITTED_DIRECTORY)}
        ignored.update(find_format_1_temporary_files(directory))
        if set(directory.iterdir()) - ignored:
            raise FileExistsError(
                f"{directory} is not empty and has no run to resume; choose a new directory"
            )


def open_run(directory: Path, config: Config) -> Checkpoint | None:
    """Return the saved run, which must have `config`'s settings, or None if there is none."""
    if not resolve_committed_path(directory, layout.WEIGHTS_FILE).exists():
        return None
    requested = config.to_dict()
    execution = {name: requested.pop(name, None) for name in _EXECUTION_SETTINGS}
    with open_checkpoint(directory, execution) as checkpoint:
        saved = checkpoint.config.to_dict()
    if not checkpoint.manifest.has_trainer_state:
        raise FileExistsError(f"{directory} has no run to resume; choose a new directory")
    if changed := [f"{name}={saved[name]}" for name in requested if requested[name] != saved[name]]:
        raise ValueError(
            f"{directory} was started with {', '.join(changed)}; resume it with the same settings"
        )
    return checkpoint


def save_initial_model(
    directory: Path, training_step: TrainingStep, state: TrainerState, index: Index
) -> None:
    """Write the untrained model. An index that is already there may hold the user's edits."""
    model = training_step.model
    with update_model(directory, Manifest()) as staged:
        staged.write_config(*describe_model(model))
        if not (directory / MODEL_SUBDIRECTORY / INDEX_FILE).exists():
            staged.write_index(index)
        staged.write_statistics(fit_corpus_statistics(model.tokenizer, index))
        stage_weights(staged, model, is_trained=False)
        stage_trainer_state(staged, state, training_step)


def prepare_resumed_run(
    checkpoint: Checkpoint, training_step: TrainingStep, state: TrainerState
) -> None:
    """Delete what a killed save left, and rewrite a format 1 run in the current format."""
    directory = checkpoint.directory
    if checkpoint.format_version == layout.FORMAT_VERSION:
        remove_unlisted_files(directory, checkpoint.manifest)
        return
    best_model = load_model(type(training_step.model), checkpoint)
    with update_model(directory, Manifest()) as staged:
        staged.write_config(*describe_model(best_model))
        staged.write_statistics(checkpoint.statistics)
        stage_weights(staged, best_model, checkpoint.manifest.is_trained)
        stage_trainer_state(staged, state, training_step)
