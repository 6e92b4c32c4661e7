"""Atomic replacement of one file, or of several files in one directory.

A transaction is a redo log. Its files are written under `.staging/`, which one rename to
`.committed/` commits. They are then moved to their final paths. Readers prefer a file in
`.committed/`, so a process killed at any point leaves either every old file or every new one.
"""

import fcntl
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

STAGING_DIRECTORY, COMMITTED_DIRECTORY = ".staging", ".committed"


@contextmanager
def write_atomically(path: Path, temporary_path: Path | None = None) -> Iterator[BinaryIO]:
    """Yield a new file that replaces `path` if the block succeeds.

    A caller that holds a lock passes a fixed `temporary_path`, so that the next write removes the
    file of a killed process.
    """
    temporary_path = temporary_path or path.with_name(f".{path.name}.{secrets.token_hex(8)}.tmp")
    temporary_path.unlink(missing_ok=True)
    try:
        with temporary_path.open("x+b") as file:
            yield file
        _sync(temporary_path)
        _replace_file(temporary_path, path)
    finally:
        temporary_path.unlink(missing_ok=True)
    _sync(path.parent)


@contextmanager
def write_transaction(directory: Path) -> Iterator[Path]:
    """Yield an empty staging directory whose files replace those of `directory` all at once.

    The caller must exclude other transactions on `directory`.
    """
    recover_directory(directory)
    staging = directory / STAGING_DIRECTORY
    staging.mkdir()
    try:
        yield staging
        for path in [*staging.rglob("*"), staging]:
            _sync(path)
        with _lock(directory, fcntl.LOCK_EX):
            staging.rename(directory / COMMITTED_DIRECTORY)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    apply_committed_files(directory)


def recover_directory(directory: Path) -> None:
    """Finish the committed transaction of a killed process, and discard an uncommitted one."""
    apply_committed_files(directory)
    shutil.rmtree(directory / STAGING_DIRECTORY, ignore_errors=True)


def apply_committed_files(directory: Path) -> None:
    """Move the files of a committed transaction, if there is one, to their final paths."""
    committed = directory / COMMITTED_DIRECTORY
    if not committed.is_dir():
        return
    with _lock(directory, fcntl.LOCK_EX):
        _sync(directory)
        for source in sorted(filter(Path.is_file, committed.rglob("*"))):
            target = directory / source.relative_to(committed)
            target.parent.mkdir(parents=True, exist_ok=True)
            _replace_file(source, target)
            _sync(target.parent)
        shutil.rmtree(committed, ignore_errors=True)


@contextmanager
def lock_for_reading(directory: Path) -> Iterator[None]:
    """Delay commits, so that the files opened in the block are from one transaction."""
    with _lock(directory, fcntl.LOCK_SH):
        yield


def resolve_committed_path(directory: Path, name: str | Path) -> Path:
    """Return the path that holds the current content of `directory / name`."""
    committed = directory / COMMITTED_DIRECTORY / name
    return committed if committed.is_file() else directory / name


def _replace_file(source: Path, target: Path) -> None:
    if target.exists():
        shutil.copymode(target, source)
    source.replace(target)


@contextmanager
def _open_descriptor(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _lock(directory: Path, mode: int) -> Iterator[None]:
    """Lock the directory itself, which also works where it is read-only."""
    with _open_descriptor(directory) as descriptor:
        fcntl.flock(descriptor, mode)
        try:
            yield
        finally:
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing is not enough after a fork


def _sync(path: Path) -> None:
    with _open_descriptor(path) as descriptor:
        os.fsync(descriptor)
