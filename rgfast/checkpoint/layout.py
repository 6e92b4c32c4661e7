"""The files of a model directory, and the manifest that ties them together."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import safetensors

FORMAT_VERSION = 2

CONFIG_FILE, MANIFEST_FILE, WEIGHTS_FILE = "config.json", "manifest.json", "model.safetensors"
TOKENIZER_FILE, TRAINER_STATE_FILE = "tokenizer.json", "resume.safetensors"
EXPORT_DIRECTORY = "cpu"
PREFILL_GRAPH, DECODE_STEP_GRAPH = "prefill.onnx", "decode_step.onnx"

AnyPath = str | os.PathLike[str]

_FINGERPRINT_BLOCK_COUNT, _FINGERPRINT_BLOCK_SIZE = 64, 4096


@dataclass(frozen=True)
class ExportRecord:
    """What an export was made from. It is served only while both still match."""

    weights_fingerprint: str
    model_settings: dict[str, Any]
    graphs: tuple[str, str] = (PREFILL_GRAPH, DECODE_STEP_GRAPH)

    @property
    def file_names(self) -> list[str]:
        """Each graph keeps its weights in a file beside it."""
        return [name for graph in self.graphs for name in (graph, f"{graph}.data")]


@dataclass(frozen=True)
class Manifest:
    is_trained: bool = True  # False until a run's first checkpoint
    valid_loss: float | None = None  # of these weights, if `train` measured it
    has_trainer_state: bool = False
    export: ExportRecord | None = None


def compute_weights_fingerprint(file: BinaryIO) -> str:
    """Hash a safetensors file's header, and evenly spaced blocks of its data.

    rgfast puts a random id in every header that it writes. The blocks detect a file that another
    program rewrote with that header, without reading hundreds of megabytes at each load.
    """
    descriptor = file.fileno()
    file_size = os.fstat(descriptor).st_size
    header_size = min(8 + int.from_bytes(os.pread(descriptor, 8, 0), "little"), file_size)
    digest = hashlib.sha256(os.pread(descriptor, header_size, 0))
    stride = max(file_size // _FINGERPRINT_BLOCK_COUNT, _FINGERPRINT_BLOCK_SIZE)
    for offset in range(header_size, file_size, stride):
        digest.update(os.pread(descriptor, _FINGERPRINT_BLOCK_SIZE, offset))
    return digest.hexdigest()


@contextlib.contextmanager
def translate_load_errors(path: Path) -> Iterator[Path]:
    """Name `path` in the error if it is missing or cannot be parsed."""
    try:
        yield path
    except (FileNotFoundError, NotADirectoryError) as error:
        raise FileNotFoundError(
            f"model directory {path.parent} is missing {path.name}; "
            "create a model with `rgfast train`"
        ) from error
    except (ValueError, TypeError, KeyError, safetensors.SafetensorError) as error:
        raise ValueError(f"{path} is damaged; restore it from a copy ({error})") from error
