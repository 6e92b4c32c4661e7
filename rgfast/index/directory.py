"""Locates, locks and atomically replaces the index file of a directory."""

import errno
import fcntl
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from rgfast.utils.atomic import apply_committed_files, resolve_committed_path, write_atomically

INDEX_FILE = "index.rgfast"
MODEL_SUBDIRECTORY = "index"  # the index's directory inside a model directory
_TEMPORARY_FILE = "index.rgfast.draft"
_LOCK_FILE = "index.rgfast.lock"

# Makes `lock_directory` reentrant. Each key is (process id, thread id, directory).
_held_locks: set[tuple[int, int, Path]] = set()


def resolve_index_directory(path: str | os.PathLike[str]) -> Path:
    """Return `path`, or its `index` subdirectory if it is a model directory."""
    directory = Path(path)
    subdirectory = directory / MODEL_SUBDIRECTORY
    if not (directory / INDEX_FILE).exists() and resolve_index_file(subdirectory).exists():
        return subdirectory
    return directory


def resolve_index_file(index_directory: Path) -> Path:
    """Return the path of the index file, which a model's killed save may not have moved yet."""
    return resolve_committed_path(index_directory.parent, Path(index_directory.name, INDEX_FILE))


def find_index_directory(path: str | os.PathLike[str]) -> Path:
    directory = resolve_index_directory(path)
    if not resolve_index_file(directory).is_file():
        raise FileNotFoundError(
            f"{path} contains no index: create one with `rgfast index PAIRS -o DIR`"
        )
    return directory


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Hold the exclusive writer lock of `directory`, creating it if needed.

    Readers take no lock.
    """
    lock_key = (os.getpid(), threading.get_ident(), directory.resolve())
    if lock_key in _held_locks:
        yield
        return
    is_new = not directory.exists()
    if not is_new:
        _check_index_directory(directory)
    directory.mkdir(parents=True, exist_ok=True)
    with (directory / _LOCK_FILE).open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _held_locks.add(lock_key)
        try:
            if directory.name == MODEL_SUBDIRECTORY:
                apply_committed_files(directory.parent)
            yield
        finally:
            _held_locks.remove(lock_key)
            fcntl.flock(lock, fcntl.LOCK_UN)  # closing is not enough if a child has been forked
            if (
                is_new
                and not (directory / INDEX_FILE).exists()
                and _list_file_names(directory) == {_LOCK_FILE}
            ):
                with suppress(OSError):
                    (directory / _LOCK_FILE).unlink()
                    directory.rmdir()


@contextmanager
def open_temporary_file() -> Iterator[BinaryIO]:
    """Yield an anonymous file, which lasts as long as a memory mapping of it does."""
    with _add_path_to_errors(tempfile.gettempdir()), tempfile.TemporaryFile() as file:
        yield file


@contextmanager
def replace_index_file(directory: Path) -> Iterator[BinaryIO]:
    """Yield a file that replaces the index if the block succeeds. Requires `lock_directory`."""
    with (
        _add_path_to_errors(directory),
        write_atomically(directory / INDEX_FILE, directory / _TEMPORARY_FILE) as file,
    ):
        yield file


@contextmanager
def _add_path_to_errors(path: str | Path) -> Iterator[None]:
    """Set `path` on disk-full errors, since the extension only knows a file descriptor."""
    try:
        yield
    except OSError as error:
        if error.filename is None and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            error.filename = str(path)
        raise


def _list_file_names(directory: Path) -> set[str]:
    return {entry.name for entry in directory.iterdir()}


def _check_index_directory(directory: Path) -> None:
    if not directory.is_dir():
        raise FileExistsError(f"{directory} is a file: an index needs a directory")
    names = _list_file_names(directory)
    if INDEX_FILE not in names and names - {_TEMPORARY_FILE, _LOCK_FILE}:
        raise FileExistsError(
            f"{directory} contains other files and no index: choose a new directory"
        )
