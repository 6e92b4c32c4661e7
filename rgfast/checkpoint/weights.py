"""Saves and loads a torch `Model`."""

import secrets
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from rgfast.checkpoint import layout, migration
from rgfast.checkpoint.reader import Checkpoint, open_checkpoint
from rgfast.checkpoint.writer import StagedModel
from rgfast.config import ResolvedConfig
from rgfast.config.registry import GENERATORS, KEYWORD_SCORERS
from rgfast.model import Model
from rgfast.model.position_predictor import PositionPredictor


def save_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str]) -> None:
    path.touch()
    mode = path.stat().st_mode
    try:
        safetensors.torch.save_file(dict(tensors), path, metadata)
    except safetensors.SafetensorError as error:
        raise OSError(f"cannot write {path}: {error}") from error
    path.chmod(mode)  # safetensors ignores the umask, and leaves the file readable by its owner


def stage_weights(staged: StagedModel, model: Model, is_trained: bool = True) -> None:
    """Stage the weights of `model`, which invalidate any earlier export."""
    metadata = {"weights_id": secrets.token_hex(16)}
    save_tensors(staged.path / layout.WEIGHTS_FILE, model.state_dict(), metadata)
    staged.manifest = replace(
        staged.manifest, is_trained=is_trained, valid_loss=model.valid_loss, export=None
    )


def describe_model(model: Model) -> tuple[ResolvedConfig, dict[str, str]]:
    """Return a config that names the model's current parts, and the parts that have no name."""
    config = model.config
    scorer_name = KEYWORD_SCORERS.find_name(type(model.sake)) or config.keyword_scorer
    generator_name = GENERATORS.find_name(type(model.generator)) or config.writer
    registered_classes = {
        "sake": KEYWORD_SCORERS.get_module_class(scorer_name),
        "position_predictor": PositionPredictor,
        "generator": GENERATORS.get_module_class(generator_name),
    }
    unregistered_parts = {
        attribute: part_class.__name__
        for attribute, registered_class in registered_classes.items()
        if (part_class := type(getattr(model, attribute))) is not registered_class
    }
    settings = config.to_dict()
    settings.update(keyword_scorer=scorer_name, writer=generator_name)
    described = ResolvedConfig(
        architecture=config.architecture, tokenizer_json=config.tokenizer_json, **settings
    )
    return described, unregistered_parts


def load_state_dict(checkpoint: Checkpoint) -> dict[str, Tensor]:
    with layout.translate_load_errors(checkpoint.directory / layout.WEIGHTS_FILE):
        tensors = safetensors.torch.load_file(checkpoint.weights_path)
    if checkpoint.format_version == 1:
        return {migration.migrate_tensor_name(name): value for name, value in tensors.items()}
    return tensors


def load_model[M: Model](model_class: type[M], checkpoint: Checkpoint) -> M:
    """Build the checkpoint's model on the CPU, in evaluation mode."""
    model = model_class(checkpoint.config, load_pretrained=False)
    for attribute, class_name in checkpoint.unregistered_parts.items():
        if type(getattr(model, attribute)).__name__ != class_name:
            raise ValueError(
                f"{checkpoint.directory} was saved with the unregistered class {class_name} as "
                f"model.{attribute}; register it, and pass its name to from_pretrained as "
                "keyword_scorer= or writer=, or call from_pretrained on the subclass that builds it"
            )
    try:
        model.load_state_dict(load_state_dict(checkpoint))
    except RuntimeError as error:
        raise ValueError(
            f"the weights in {checkpoint.directory} do not match its config: "
            + " ".join(str(error).split())[:300]
        ) from error
    model.valid_loss = checkpoint.manifest.valid_loss
    return model.eval()


def load_pretrained[M: Model](
    model_class: type[M], path: layout.AnyPath, settings: Mapping[str, Any]
) -> M:
    with open_checkpoint(path, settings) as checkpoint:
        return load_model(model_class, checkpoint)
