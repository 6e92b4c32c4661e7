"""Resolve a path, which may be a directory or a zip, to the file to read."""

import errno
import os
import re
import zipfile
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import cast

from rgfast.corpus.source import File, get_suffix

CORNELL_LINES, CORNELL_CONVERSATIONS = "movie_lines.txt", "movie_conversations.txt"

# The main files of public corpora, which are distributed with files that hold no pairs.
_CORPUS_FILE = re.compile(
    r"(movie_lines\.txt|utterances\.jsonl?|dialogues_(text|train|validation|test)\.txt|.*[._]post)"
    r"(\.gz)?"
)
_DATA_SUFFIXES = {".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx"}
_IGNORED_FILES = re.compile(r"\.|~\$|__macosx|readme|licen[sc]e", re.IGNORECASE)
_MAX_LISTED_NAMES = 8


def resolve_corpus_file(path: Path, archives: ExitStack) -> File:
    """Resolve `path`, which may enter zips, as in corpus.zip/train.txt.

    The zips stay open until `archives` is closed.
    """
    file: File = find_existing_path(path)
    for name in path.relative_to(str(file)).parts:
        file = _open_if_zip(file, archives) / name
        if not file.exists():
            raise _make_not_found_error(path)
    file = _open_if_zip(file, archives)
    return _find_only_corpus_file(file) if file.is_dir() else file


def find_existing_path(path: Path) -> Path:
    """Return `path` if it exists, or else the zip file that contains it."""
    if path.exists():
        return path
    for parent in path.parents:
        if parent.suffix.lower() == ".zip" and parent.is_file():
            return parent
    raise _make_not_found_error(path)


def find_sibling_file(file: File, old: str, new: str) -> File:
    """Return the sibling of `file` whose name has `new` instead of the last `old`."""
    sibling = cast(File, file.parent) / new.join(file.name.rsplit(old, 1))
    if not sibling.exists():
        raise FileNotFoundError(f"{file} requires {sibling.name} in the same directory")
    return sibling


def _open_if_zip(file: File, archives: ExitStack) -> File:
    if not file.name.lower().endswith(".zip") or file.is_dir():
        return file
    try:
        archive = zipfile.ZipFile(archives.enter_context(file.open("rb")))
    except zipfile.BadZipFile as error:
        raise ValueError(f"{file} is not a valid zip file: copy it again") from error
    archive.filename = str(file)
    return zipfile.Path(archives.enter_context(archive))


def _find_only_corpus_file(directory: File) -> File:
    """Several files are an error, since they are usually a training set and a test set."""
    if isinstance(directory, Path):
        paths = [*directory.glob("*"), *directory.glob("*/*")]
        names = [file.relative_to(directory).as_posix() for file in paths if file.is_file()]
    else:
        members = (name for name in directory.root.namelist() if name.startswith(directory.at))
        names = [name.removeprefix(directory.at) for name in members if not name.endswith("/")]
    names = sorted(n for n in names if not any(map(_IGNORED_FILES.match, PurePosixPath(n).parts)))
    choices = [name for name in names if _CORPUS_FILE.fullmatch(PurePosixPath(name).name)] or [
        name for name in names if get_suffix(Path(name)) in _DATA_SUFFIXES
    ]
    if not choices:
        raise ValueError(f"{directory} contains no file of pairs: pass the path of one")
    if len(choices) > 1:
        listed_names = ", ".join(choices[:_MAX_LISTED_NAMES]) + ", ..." * (
            len(choices) > _MAX_LISTED_NAMES
        )
        raise ValueError(
            f"{directory} has several files ({listed_names}): choose one, "
            f"as in {directory / choices[0]}"
        )
    return directory / choices[0]


def _make_not_found_error(path: Path) -> FileNotFoundError:
    return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
