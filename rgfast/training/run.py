"""Training in one call, from pairs to a model directory."""

import contextlib
import math
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from rgfast.backends.saving import stage_export
from rgfast.checkpoint.reader import open_checkpoint
from rgfast.checkpoint.weights import load_model, load_state_dict
from rgfast.checkpoint.writer import update_model
from rgfast.config import Config
from rgfast.corpus import Pair
from rgfast.index import Index
from rgfast.index.reporting import describe_withheld_values
from rgfast.model import Model
from rgfast.model.pretrained import resolve_config
from rgfast.training import output_directory
from rgfast.training.dataset import PairDataset
from rgfast.training.distributed import DistributedContext, init_distributed
from rgfast.training.preprocessing import preprocess, split_train_validation
from rgfast.training.state import TrainerState, load_trainer_state
from rgfast.training.step import TrainingStep
from rgfast.training.trainer import Trainer
from rgfast.utils.devices import resolve_device

Pairs = Iterable[Any]  # whatever `as_pairs` takes

_MAX_VALID_PAIR_COUNT = 2000


def train(
    pairs: Pairs,
    valid: Pairs | None = None,
    *,
    output: str | os.PathLike[str],
    config: Config | None = None,
    max_minutes: float | None = None,
    resume: bool = False,
    device: str | torch.device | None = None,
    progress: bool = True,
    model_class: type[Model] = Model,
    **settings: Any,
) -> Model:
    """Train, keep the best checkpoint in `output`, and return it.

    `settings` are those of `Config`, and override `config`. With no `valid`, some dialogues are
    held out. `max_minutes` counts from this call, and the last validation and the export follow it.
    `resume` continues a run with the same pairs and settings. `model_class` is a subclass of
    `Model`.
    """
    if max_minutes is not None and not max_minutes > 0:
        raise ValueError(f"max_minutes must be above 0, got {max_minutes}")
    deadline = time.monotonic() + 60 * (max_minutes or math.inf)
    config, directory = (config or Config()).with_settings(**settings), Path(output)
    with contextlib.ExitStack() as stack:
        context = stack.enter_context(init_distributed(resolve_device(device)))
        stack.enter_context(torch.random.fork_rng(devices=[]))
        with context.share_errors():
            if context.is_main_process:
                stack.enter_context(output_directory.lock_output_directory(directory, resume))
        with context.share_errors():
            checkpoint = output_directory.open_run(directory, config) if resume else None
        if len(set(context.all_gather(checkpoint and checkpoint.weights_fingerprint))) > 1:
            raise ValueError(
                f"cannot resume: {directory} differs between the ranks; put it on a shared disk, "
                "or copy it from rank 0's machine to the others"
            )

        corpus, train_pairs, valid_pairs = _prepare_pairs(pairs, valid, config, context)
        if checkpoint is None:
            model = model_class(resolve_config(config, context.device, train_pairs))
        else:
            model = load_model(model_class, checkpoint)
        config = model.config
        sizes = "{num_hidden_layers} layers × {hidden_size}".format(**config.architecture)
        context.log_info(f"{config.preset} preset on {context.device}: {config.bert}, {sizes}")

        show_progress = progress and context.is_main_process
        index = Index.build(corpus, progress=show_progress)
        context.log_info(describe_withheld_values(index))
        train_dataset = PairDataset(train_pairs, index, config, progress=show_progress)
        valid_dataset = PairDataset(valid_pairs, index, config)
        if count := train_dataset.no_neighbour_count:
            context.log_info(f"{count:,} pairs have no neighbour outside their own dialogue")
        if count := train_dataset.truncated_count:
            context.log_info(f"truncated {count:,} pairs to {config.max_length} tokens a side")

        training_step = TrainingStep(model.train(), context)
        dataset_hash = train_dataset.compute_hash() + valid_dataset.compute_hash()
        with context.share_errors():
            state = TrainerState(dataset_hash)
            if checkpoint is not None:
                state = load_trainer_state(checkpoint, training_step)
            if state.dataset_hash != dataset_hash:
                raise ValueError(f"{directory} was trained on other pairs; choose a new directory")
        if len(set(steps := context.all_gather(state.step))) > 1:
            raise ValueError(
                f"cannot resume: the ranks' copies of {directory} are at the steps {steps}; "
                "copy it from rank 0's machine to the others"
            )
        with context.share_errors():
            if context.is_main_process and checkpoint is None:
                output_directory.save_initial_model(directory, training_step, state, index)
            elif context.is_main_process and checkpoint is not None:
                output_directory.prepare_resumed_run(checkpoint, training_step, state)
        del checkpoint  # its open file would keep replaced weights on the disk

        datasets = train_dataset, valid_dataset
        Trainer(training_step, *datasets, directory, state, deadline, progress).train()
        _load_best_weights(training_step, directory)
        model.valid_loss = state.best_loss
        if context.is_main_process and config.export:
            _export_best_weights(model, directory, context)
    return model.eval()


def _prepare_pairs(
    pairs: Pairs, valid: Pairs | None, config: Config, context: DistributedContext
) -> tuple[list[Pair], list[Pair], list[Pair]]:
    """Return the pairs to index, to train on, and to validate on."""

    def filter_pairs(pairs: Pairs, purpose: str) -> list[Pair]:
        result = preprocess(pairs, config.max_words)
        if not result.pairs:
            raise ValueError(f"no {purpose} pair is usable: {result}")
        context.log_info(f"{purpose}: {result}")
        return result.pairs

    corpus = filter_pairs(pairs, "training")
    if valid is not None:
        valid_pairs = filter_pairs(valid, "validation")
        return corpus, corpus, valid_pairs[:: math.ceil(len(valid_pairs) / _MAX_VALID_PAIR_COUNT)]
    valid_count = min(_MAX_VALID_PAIR_COUNT, math.ceil(len(corpus) / 20))
    train_pairs, valid_pairs = split_train_validation(corpus, valid_count, config.seed)
    if not train_pairs:
        raise ValueError("one pair is too few to hold any out: give validation pairs")
    context.log_info(f"validation: holding out {len(valid_pairs):,} pairs")
    return corpus, train_pairs, valid_pairs


def _load_best_weights(training_step: TrainingStep, directory: Path) -> None:
    """Only the main process's disk is sure to have them, so it broadcasts them to the others."""
    if training_step.context.is_main_process:
        with open_checkpoint(directory) as checkpoint:
            training_step.model.load_state_dict(load_state_dict(checkpoint))
    if training_step.context.world_size > 1:
        for parameter in training_step.parameters.values():
            torch.distributed.broadcast(parameter.detach(), 0)


def _export_best_weights(model: Model, directory: Path, context: DistributedContext) -> None:
    with open_checkpoint(directory) as checkpoint:
        is_exported = checkpoint.find_export_graphs() is not None
    if not is_exported:
        context.log_info("exporting for inference on a CPU")
        with update_model(directory) as staged:
            stage_export(staged, model, checkpoint.statistics.shortlist, checkpoint.weights_path)
