"""A reply's evidence in a few lines, for a terminal."""

from typing import TYPE_CHECKING

from rgfast.corpus.display import escape_control_characters

if TYPE_CHECKING:
    from rgfast.inference import Reply

_MAX_CHARACTER_COUNT = 60


def format_evidence(reply: "Reply", k: int) -> str:
    """Format the top `k` retrieved pairs, the keywords, and the canvas with _ for a mask."""
    rows = [
        (
            "retrieved",
            f"{hit.score:.2f}  #{hit.id}  {_truncate(hit.utterance)} -> {_truncate(hit.response)}",
        )
        for hit in reply.retrieved[:k]
    ] or [("retrieved", "")]
    rows += [
        ("DIFFKEY", ", ".join(reply.diffkey)),
        ("SIMKEY", ", ".join(reply.simkey)),
        ("canvas", " ".join("_" if word == "[MASK]" else word for word in reply.canvas)),
        ("confidence", f"{reply.confidence:.2f}" + ", abstained" * reply.abstained),
    ]
    return "\n".join(
        f"  {label:10} {escape_control_characters(text) or '(none)'}" for label, text in rows
    )


def _truncate(text: str) -> str:
    return text if len(text) <= _MAX_CHARACTER_COUNT else text[: _MAX_CHARACTER_COUNT - 3] + "..."
