"""Opens a model directory as one consistent snapshot."""

import contextlib
import json
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import safetensors

from rgfast.checkpoint import layout, migration
from rgfast.checkpoint.layout import AnyPath, ExportRecord, Manifest, translate_load_errors
from rgfast.config import Config, ResolvedConfig
from rgfast.tokenization.statistics import STATISTICS_FILE, CorpusStatistics
from rgfast.utils.atomic import apply_committed_files, lock_for_reading, resolve_committed_path


@contextlib.contextmanager
def open_checkpoint(path: AnyPath, settings: Mapping[str, Any] = {}) -> Iterator["Checkpoint"]:
    """Yield the model in `path`, with `settings` replacing its saved ones.

    No save can commit during the block, so the index and the export that it opens belong to the
    same model. The checkpoint's own content, weights included, stays valid after the block.
    """
    directory = Path(path)
    with contextlib.suppress(OSError):  # a read-only directory is read through its redo log
        apply_committed_files(directory)
    with contextlib.ExitStack() as stack:
        with translate_load_errors(directory / layout.CONFIG_FILE):
            stack.enter_context(lock_for_reading(directory))
        yield Checkpoint(directory, settings)


class Checkpoint:
    """A saved model, migrated to the current format. Create one with `open_checkpoint`."""

    def __init__(self, directory: Path, settings: Mapping[str, Any]) -> None:
        self.directory = directory
        description = read_description(directory)
        self.format_version: int = description["rgfast_format"]
        with translate_load_errors(self.resolve_path(layout.TOKENIZER_FILE)) as path:
            tokenizer_json = path.read_text(encoding="utf-8")
            json.loads(tokenizer_json)
        overrides = {name: value for name, value in settings.items() if value is not None}
        with translate_load_errors(directory / layout.CONFIG_FILE):
            if self.format_version == 1:
                description = migration.migrate_description(description)
            saved_settings, architecture = dict(description["config"]), description["bert"]
            # By attribute of the Model: the name of a class that was saved without a registration.
            self.unregistered_parts: dict[str, str] = description["unregistered_parts"]
        Config(**overrides)  # an error in these is the caller's, and not the file's
        try:
            self.config = ResolvedConfig(
                architecture=architecture,
                tokenizer_json=tokenizer_json,
                **(saved_settings | overrides),
            )
        except (ValueError, TypeError) as error:
            raise ValueError(f"cannot load the settings of {directory}: {error}") from error

        with translate_load_errors(self.resolve_path(STATISTICS_FILE)) as path:
            self.statistics = CorpusStatistics.from_json(path.read_bytes())

        with translate_load_errors(self.resolve_path(layout.WEIGHTS_FILE)) as path:
            weights_file = path.open("rb")
            weakref.finalize(self, weights_file.close)
            # This path still reads the same weights after a later save has replaced the file.
            self.weights_path = Path(f"/dev/fd/{weights_file.fileno()}")
            with safetensors.safe_open(self.weights_path, "numpy") as weights:
                weights_metadata = weights.metadata()
        self.weights_fingerprint = layout.compute_weights_fingerprint(weights_file)
        if self.format_version == 1:
            names = self.config.get_model_settings().keys() & saved_settings.keys()
            model_settings = {name: saved_settings[name] for name in names}
            self.manifest = migration.infer_manifest(
                directory, weights_metadata, self.weights_fingerprint, model_settings
            )
        else:
            self.manifest = read_manifest(directory)

    def resolve_path(self, name: str | Path) -> Path:
        return resolve_committed_path(self.directory, name)

    def find_export_graphs(self) -> list[Path] | None:
        """Return the prefill and decode graphs, if they compute this model with this config."""
        export = self.manifest.export
        if export is None or export.weights_fingerprint != self.weights_fingerprint:
            return None
        if not export.model_settings.items() <= self.config.get_model_settings().items():
            return None
        paths = {n: self.resolve_path(Path(layout.EXPORT_DIRECTORY, n)) for n in export.file_names}
        # A user may delete the export, and a killed save may have moved only a part of it.
        parent, *other_parents = {path.parent for path in paths.values()}
        if other_parents or not parent.is_dir():
            return None
        return [paths[name].absolute() for name in export.graphs]


def read_description(directory: Path) -> dict[str, Any]:
    """Return the content of config.json, in whichever known format it has."""
    with translate_load_errors(resolve_committed_path(directory, layout.CONFIG_FILE)) as path:
        description = json.loads(path.read_bytes())
    if not isinstance(description, dict) or "rgfast_format" not in description:
        raise ValueError(f"{directory} is not an rgfast model; create one with `rgfast train`")
    if (version := description["rgfast_format"]) not in range(1, layout.FORMAT_VERSION + 1):
        raise ValueError(f"{directory} has model format {version}, from a newer rgfast: upgrade")
    return description


def read_manifest(directory: Path) -> Manifest:
    with translate_load_errors(resolve_committed_path(directory, layout.MANIFEST_FILE)) as path:
        fields = json.loads(path.read_bytes())
        export = fields["export"] and ExportRecord(**fields["export"])
        return Manifest(**(fields | {"export": export}))
