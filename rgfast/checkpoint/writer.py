"""Writes a model directory in transactions, so that it always holds one whole model."""

import contextlib
import copy
import fcntl
import json
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path

from rgfast.checkpoint import layout
from rgfast.checkpoint.layout import ExportRecord, Manifest
from rgfast.checkpoint.reader import read_description, read_manifest
from rgfast.config import ResolvedConfig
from rgfast.index import Index
from rgfast.index.directory import INDEX_FILE, MODEL_SUBDIRECTORY, lock_directory
from rgfast.tokenization.statistics import STATISTICS_FILE, CorpusStatistics
from rgfast.utils.atomic import recover_directory, write_transaction

LOCK_FILE = ".lock"

# What a killed format 1 save left: its own drafts, and safetensors' temporary files.
_FORMAT_1_TEMPORARY_FILES = ("*.json.draft", "*.safetensors.draft", "cpu.draft", ".tmp??????")


@contextlib.contextmanager
def lock_model_directory(directory: Path) -> Iterator[None]:
    """Become the only writer of `directory`, and clean up after a writer that was killed.

    Raises BlockingIOError if there is another writer. A directory that this creates is removed
    again if the block writes nothing to it.
    """
    is_new = not directory.exists()
    directory.mkdir(parents=True, exist_ok=True)
    lock_path = directory / LOCK_FILE
    with lock_path.open("ab") as lock_file:
        try:
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise BlockingIOError(
                f"{directory} is in use by another training run or save; wait for it to end, "
                "or choose another output directory"
            ) from error
        try:
            recover_directory(directory)
            yield
        finally:
            if is_new and list(directory.iterdir()) == [lock_path]:
                shutil.rmtree(directory)
            fcntl.flock(lock_file, fcntl.LOCK_UN)  # closing is not enough after a fork


def find_format_1_temporary_files(directory: Path) -> list[Path]:
    return [path for pattern in _FORMAT_1_TEMPORARY_FILES for path in directory.glob(pattern)]


def check_replaceable(directory: Path) -> None:
    """Raise FileExistsError if a save would overwrite files of a model that is not rgfast's."""
    names = layout.CONFIG_FILE, layout.MANIFEST_FILE, layout.WEIGHTS_FILE, layout.TOKENIZER_FILE
    names_in_use = (*names, STATISTICS_FILE, layout.EXPORT_DIRECTORY)
    if any((directory / name).exists() for name in names_in_use):
        try:
            read_description(directory)
        except (ValueError, OSError) as error:
            raise FileExistsError(
                f"{directory} holds another model; choose a new directory"
            ) from error


class StagedModel:
    """The files of one transaction. `rgfast.checkpoint.weights` adds the tensors."""

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path, self.manifest = path, manifest

    def write_config(self, config: ResolvedConfig, unregistered_parts: Mapping[str, str]) -> None:
        description = {
            "rgfast_format": layout.FORMAT_VERSION,
            "config": config.to_dict(),
            "bert": config.architecture,
            "unregistered_parts": unregistered_parts,
        }
        self.write_json(layout.CONFIG_FILE, description)
        (self.path / layout.TOKENIZER_FILE).write_text(config.tokenizer_json, encoding="utf-8")

    def write_statistics(self, statistics: CorpusStatistics) -> None:
        (self.path / STATISTICS_FILE).write_bytes(statistics.to_json())

    def write_index(self, index: Index) -> None:
        index_directory = self.path / MODEL_SUBDIRECTORY
        copy.copy(index).save(index_directory)  # `index` must not remember this temporary path
        for path in set(index_directory.iterdir()) - {index_directory / INDEX_FILE}:
            path.unlink()  # its lock file must not replace the one that writers hold

    def record_export(self, config: ResolvedConfig, weights_path: Path) -> None:
        """Tie the staged export to the weights in `weights_path` and to `config`."""
        with weights_path.open("rb") as file:
            fingerprint = layout.compute_weights_fingerprint(file)
        export = ExportRecord(fingerprint, config.get_model_settings())
        self.manifest = replace(self.manifest, export=export)

    def write_json(self, name: str, value: object) -> None:
        (self.path / name).write_text(json.dumps(value, indent=2), encoding="utf-8")


@contextlib.contextmanager
def update_model(directory: Path, manifest: Manifest | None = None) -> Iterator[StagedModel]:
    """Commit the files that the block stages, and keep the others. Hold the directory's lock.

    `manifest` is the one to start from, by default the saved one.
    """
    with write_transaction(directory) as staging_directory:
        staged = StagedModel(staging_directory, manifest or read_manifest(directory))
        yield staged
        staged.write_json(layout.MANIFEST_FILE, asdict(staged.manifest))
    remove_unlisted_files(directory, staged.manifest)


@contextlib.contextmanager
def replace_model(directory: Path) -> Iterator[StagedModel]:
    """Like `update_model`, for a block that stages every file, the index included."""
    with (
        lock_directory(directory / MODEL_SUBDIRECTORY),
        update_model(directory, Manifest()) as staged,
    ):
        yield staged


def remove_unlisted_files(directory: Path, manifest: Manifest) -> None:
    """Delete an export or trainer state that `manifest` does not list, and temporary files."""
    paths = find_format_1_temporary_files(directory)
    if not manifest.has_trainer_state:
        paths.append(directory / layout.TRAINER_STATE_FILE)
    export_directory = directory / layout.EXPORT_DIRECTORY
    if manifest.export is None:
        paths.append(export_directory)
    else:
        paths += [p for p in export_directory.glob("*") if p.name not in manifest.export.file_names]
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
