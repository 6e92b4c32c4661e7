"""What a run saves so that it can be resumed."""

import json
import math
from dataclasses import asdict, dataclass, field, replace

import safetensors
import torch

from rgfast.checkpoint import migration
from rgfast.checkpoint.layout import TRAINER_STATE_FILE, translate_load_errors
from rgfast.checkpoint.reader import Checkpoint
from rgfast.checkpoint.weights import save_tensors
from rgfast.checkpoint.writer import StagedModel
from rgfast.training.step import TrainingStep


@dataclass
class TrainerState:
    """Random number generators are seeded from `step`, and so need no saving."""

    dataset_hash: str
    step: int = 0
    lr_reduction_count: int = 0
    best_loss: float = math.inf  # of the weights in the model directory
    valid_losses: list[float] = field(default_factory=list)  # at the scheduled validations

    def record_validation(self, loss: float) -> None:
        """Apply the paper's rule: halve the learning rate when the validation loss rises."""
        self.lr_reduction_count += bool(self.valid_losses) and loss > self.valid_losses[-1]
        self.valid_losses.append(loss)


def stage_trainer_state(
    staged: StagedModel, state: TrainerState, training_step: TrainingStep | None
) -> None:
    """Stage `state`, with the latest weights and the optimizer unless `training_step` is None."""
    tensors: dict[str, torch.Tensor] = {}
    if training_step is not None:
        for name, parameter in training_step.parameters.items():
            values = {"weight": parameter.detach(), **training_step.optimizer.state[parameter]}
            tensors |= {f"{name}:{key}": value for key, value in values.items()}
    metadata = {"trainer_state": json.dumps(asdict(state))}
    save_tensors(staged.path / TRAINER_STATE_FILE, tensors, metadata)
    staged.manifest = replace(staged.manifest, has_trainer_state=True)


def load_trainer_state(checkpoint: Checkpoint, training_step: TrainingStep) -> TrainerState:
    """Restore the latest weights and the optimizer into `training_step`."""
    with (
        translate_load_errors(checkpoint.resolve_path(TRAINER_STATE_FILE)) as path,
        safetensors.safe_open(path, "pt") as file,
    ):
        is_format_1 = checkpoint.format_version == 1
        for tensor_name in file.keys():  # noqa: SIM118 (it is not a dict)
            name, key = tensor_name.split(":")
            name = migration.migrate_tensor_name(name) if is_format_1 else name
            parameter, value = training_step.parameters[name], file.get_tensor(tensor_name)
            if key == "weight":
                with torch.no_grad():
                    parameter.copy_(value)
            else:
                optimizer_state = training_step.optimizer.state[parameter]
                optimizer_state[key] = value.to(parameter.device, copy=True)
        if is_format_1:
            return TrainerState(**migration.migrate_trainer_state(file.metadata()))
        return TrainerState(**json.loads(file.metadata()["trainer_state"]))
