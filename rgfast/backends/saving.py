"""Saves a model together with its export."""

import shutil
import warnings
from collections.abc import Sequence
from pathlib import Path

from rgfast.checkpoint import layout
from rgfast.checkpoint.statistics import fit_corpus_statistics
from rgfast.checkpoint.weights import describe_model, stage_weights
from rgfast.checkpoint.writer import (
    StagedModel,
    check_replaceable,
    lock_model_directory,
    replace_model,
)
from rgfast.index import Index
from rgfast.model import Model


def save_pretrained(model: Model, path: layout.AnyPath, index: Index) -> None:
    """Write every file of a model directory in one transaction."""
    directory = Path(path)
    check_replaceable(directory)
    with lock_model_directory(directory), replace_model(directory) as staged:
        statistics = fit_corpus_statistics(model.tokenizer, index)
        staged.write_config(*describe_model(model))
        staged.write_index(index)
        staged.write_statistics(statistics)
        stage_weights(staged, model)
        if model.config.export:
            stage_export(staged, model, statistics.shortlist, staged.path / layout.WEIGHTS_FILE)


def stage_export(
    staged: StagedModel, model: Model, shortlist: Sequence[int], weights_path: Path
) -> None:
    """Export `model`, whose weights are saved in `weights_path`.

    A model that cannot be traced is saved without an export, and torch serves it.
    """
    from rgfast.backends.export import export_model  # slow to import

    export_directory = staged.path / layout.EXPORT_DIRECTORY
    try:
        export_model(model, shortlist, export_directory)
    except OSError:
        raise
    except Exception as error:  # a custom module can fail in any way under tracing
        shutil.rmtree(export_directory, ignore_errors=True)
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        warnings.warn(f"the model is saved without a CPU export: {reason}", stacklevel=1)
    else:
        staged.record_export(describe_model(model)[0], weights_path)
