"""Converts what format 1 stored to the current format, in memory."""

import contextlib
import json
import math
import re
from pathlib import Path
from typing import Any

import safetensors

from rgfast.checkpoint.layout import EXPORT_DIRECTORY, TRAINER_STATE_FILE, ExportRecord, Manifest

_FORMAT_1_GRAPHS = ("begin.onnx", "advance.onnx")
_FORMAT_1_TENSOR_NAMES = {
    r"^placer\.": "position_predictor.",
    r"^writer\.": "generator.",
    r"\.bert\.words\.": ".bert.word_embeddings.",
    r"\.bert\.positions\.": ".bert.position_embeddings.",
    r"\.bert\.segments\.": ".bert.token_type_embeddings.",
    r"^sake\.encoder\.words\.": "sake.encoder.word_projection.",
    r"^sake\.encoder\.positions\.": "sake.encoder.position_embeddings.",
    r"^generator\.urge\.strength\.": "generator.anchor_gate.projection.",
    r"^generator\.plans\.": "generator.plan_embeddings.",
}
_FORMAT_1_TRAINER_FIELDS = {"data": "dataset_hash", "halvings": "lr_reduction_count"}


def migrate_description(description: dict[str, Any]) -> dict[str, Any]:
    """Convert config.json. Format 1 trained on whole responses, and retrieved without history."""
    settings = description["config"]
    added = {
        "invert_diffkey": settings["writer"] != "one_pass",
        "epochs": settings["epochs"] or 1,  # a model saved outside `train` had none
        "delexicalize": False,
        "history_dropout": 1.0,
        "restrict_words": True,  # its weights may have memorized customers' names
    }
    return description | {"config": settings | added, "unregistered_parts": {}}


def migrate_tensor_name(name: str) -> str:
    for pattern, replacement in _FORMAT_1_TENSOR_NAMES.items():
        name = re.sub(pattern, replacement, name)
    return name


def migrate_trainer_state(metadata: dict[str, str]) -> dict[str, Any]:
    """Convert the header of resume.safetensors to the fields of a `TrainerState`."""
    state = json.loads(metadata["progress"])
    return {_FORMAT_1_TRAINER_FIELDS.get(name, name): value for name, value in state.items()}


def infer_manifest(
    directory: Path,
    weights_metadata: dict[str, str] | None,
    weights_fingerprint: str,
    model_settings: dict[str, Any],
) -> Manifest:
    """Format 1 had no manifest. It deleted its export before each write of the weights."""
    export = ExportRecord(weights_fingerprint, model_settings, _FORMAT_1_GRAPHS)
    valid_loss = None
    with (
        contextlib.suppress(OSError, safetensors.SafetensorError),  # answering never needed it
        safetensors.safe_open(directory / TRAINER_STATE_FILE, "numpy") as file,
    ):
        valid_loss = migrate_trainer_state(file.metadata())["best_loss"]
    return Manifest(
        valid_loss=valid_loss if valid_loss != math.inf else None,
        is_trained=weights_metadata != {"trained": "no"},
        has_trainer_state=(directory / TRAINER_STATE_FILE).exists(),
        export=export if (directory / EXPORT_DIRECTORY).is_dir() else None,
    )
