"""A reply with all of its evidence, as a page."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rgfast.config import Config
from rgfast.corpus.display import escape_control_characters
from rgfast.index.filters import Where
from rgfast.utils.atomic import write_atomically
from rgfast.visualization import page
from rgfast.visualization.summary import format_evidence

if TYPE_CHECKING:
    from rgfast.inference import Alignment, Reply, Responder


@dataclass(frozen=True, repr=False)
class Explanation:
    """A notebook shows it as a page, and `print` as a few lines."""

    reply: "Reply"
    query_alignment: "Alignment"
    response_alignment: "Alignment"  # of the first retrieved response
    config: Config

    def to_html(self) -> str:
        """Return a standalone page, with no script and no external resource."""
        return page.render_page(self, standalone=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page. An existing file is replaced only if it is an explanation."""
        check_output_path(path)
        target = Path(path)
        if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
            target.write_text(self.to_html(), encoding="utf-8")
            return
        target.parent.stat()  # a missing directory is named, not the temporary file
        with write_atomically(target.resolve()) as file:
            file.write(self.to_html().encode())

    def _repr_html_(self) -> str:
        return page.render_page(self, standalone=False)

    def __repr__(self) -> str:
        text = escape_control_characters(self.reply.text)
        return f"{text}\n{format_evidence(self.reply, self.config.k)}"


def explain(
    responder: "Responder",
    query: str,
    *,
    history: Sequence[str] | None = None,
    where: Where | None = None,
) -> Explanation:
    """Answer `query`, and keep the pairs, keywords, alignment and canvas behind the reply."""
    if not isinstance(query, str):
        raise TypeError(f"query must be a str, got {type(query).__name__}")
    reply = responder.respond(query, history=history, where=where)
    alignments = responder.align(query, history=reply.history, where=where)
    return Explanation(reply, *alignments, responder.config)


def check_output_path(path: str | os.PathLike[str]) -> None:
    """Raise if `path` is a directory, or a non-empty file that is not an explanation."""
    if Path(path).is_dir():
        raise IsADirectoryError(f"{path} is a directory: pass a file name, such as why.html")
    if Path(path).is_file():
        with Path(path).open("rb") as file:
            start = file.read(len(page.PAGE_PREFIX))
        if start not in (b"", page.PAGE_PREFIX.encode()):
            raise FileExistsError(f"{path} exists and is not an explanation: choose another name")
