"""Read public corpora in the layouts that their authors distribute."""

import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rgfast.corpus.context import ReadContext
from rgfast.corpus.history import History
from rgfast.corpus.pair import Pair
from rgfast.corpus.records import pair_adjacent_turns
from rgfast.corpus.source import Source
from rgfast.corpus.values import parse_dialogue_id, parse_text

CONVOKIT_PARENT_KEYS = ("reply-to", "reply_to")
CORNELL_ENCODING = "iso-8859-1"
END_OF_TURN = "__eou__"
DOUBAN_LINE = re.compile("[01]\t[^\t]*\t")

_CORNELL_SEPARATOR = "+++$+++"
_CORNELL_TAG = re.compile("</?[ubi]>", re.IGNORECASE)


def read_cornell(context: ReadContext, lines: Source, conversations: Source) -> Iterator[Pair]:
    texts = {
        id: _CORNELL_TAG.sub("", text).strip()
        for _, (id, _, _, _, text) in _iter_cornell_rows(lines, field_count=5)
    }
    is_default_encoding = context.options.encoding is None and lines.encoding == CORNELL_ENCODING
    if is_default_encoding and _is_misdecoded_utf8("\n".join(texts.values())):
        raise ValueError(f"{lines.name} is UTF-8, not ISO-8859-1: pass --encoding utf-8")
    for line_number, (_, _, film, ids) in _iter_cornell_rows(conversations, field_count=4):
        turns = [texts.get(id) for id in re.findall(r"L\d+", ids)]
        yield from pair_adjacent_turns(context, line_number, turns, line_number, {"film": film})


def read_convokit(context: ReadContext, records: Iterable[tuple[int, Any]]) -> Iterator[Pair]:
    """Pair each reply with its parent. A reply may precede it, so all texts are loaded first."""
    texts, replies = {}, []
    parents: dict[Any, Any] = {}
    for line_number, record in records:
        try:
            if not isinstance(record, dict) or not {"id", "text"} <= record.keys():
                raise ValueError("a ConvoKit utterance needs an 'id' and a 'text'")
            id, text = parse_dialogue_id(record["id"], "id"), parse_text(record["text"], "text")
            link = next((record[key] for key in CONVOKIT_PARENT_KEYS if key in record), None)
            parent = parse_dialogue_id(link, "reply-to")
            root = parse_dialogue_id(
                record.get("conversation_id", record.get("root")), "conversation_id"
            )
        except ValueError as error:
            raise context.make_error(line_number, error) from None
        texts[id] = text
        if parent is not None:
            parents.setdefault(id, parent)
            replies.append((line_number, parent, text, parent if root is None else root, id))
    histories = _collect_ancestor_texts(parents, texts)
    for line_number, parent, text, dialogue, id in replies:
        turns, history = [texts.get(parent), text], histories.get(parent, ())
        yield from pair_adjacent_turns(context, line_number, turns, dialogue, {"id": id}, history)


def read_dailydialog(context: ReadContext, source: Source) -> Iterator[Pair]:
    for line_number, line in _iter_nonblank_lines(source):
        turns = line.strip().removesuffix(END_OF_TURN).split(END_OF_TURN)
        yield from pair_adjacent_turns(
            context, line_number, [turn.strip() for turn in turns], line_number
        )


def read_douban(context: ReadContext, source: Source) -> Iterator[Pair]:
    """Yield a context's pairs once, however many candidate responses repeat the context."""
    dialogues: dict[bytes, int] = {}
    for line_number, line in _iter_nonblank_lines(source):
        if not DOUBAN_LINE.match(line):
            raise context.make_error(
                line_number, "expected 0 or 1, turns and a response, tab-separated"
            )
        label, *context_turns, response = (cell.strip() for cell in line.split("\t"))
        dialogue = dialogues.setdefault(_hash_text("\t".join(context_turns)), line_number)
        if dialogue == line_number and len(context_turns) > 1:
            yield from pair_adjacent_turns(context, line_number, context_turns, dialogue)
        if label == "1":
            turns, history = [context_turns[-1], response], History().add_turns(*context_turns[:-1])
            yield from pair_adjacent_turns(context, line_number, turns, dialogue, history=history)
        else:
            context.skip(line_number, "wrong response(s), labelled 0")


def read_line_aligned(context: ReadContext, posts: Source, responses: Source) -> Iterator[Pair]:
    """Read Weibo STC. All responses to one post share a dialogue id."""
    dialogues: dict[bytes, int] = {}
    line_pairs = itertools.zip_longest(
        posts.iter_lines(), responses.iter_lines(), fillvalue=(0, "")
    )
    for (line_number, post), (response_line_number, response) in line_pairs:
        turns = [post.strip(), response.strip()]
        if not any(turns):
            continue
        if line_number != response_line_number:
            shorter = responses if line_number else posts
            cause = f"{shorter.name} has ended: posts and responses must match line for line"
            raise context.make_error(line_number or response_line_number, cause)
        dialogue = dialogues.setdefault(_hash_text(turns[0]), line_number)
        yield from pair_adjacent_turns(context, line_number, turns, dialogue)


def _collect_ancestor_texts(
    parents: Mapping[Any, Any], texts: Mapping[Any, str | None]
) -> dict[Any, History]:
    """Map the id of each message that has a reply to the texts of its ancestors, root first."""
    histories: dict[Any, History] = {}
    for id in parents.values():
        unresolved: dict[Any, None] = {}  # an ordered set, from `id` towards the root
        while id is not None and id not in histories and id not in unresolved:
            unresolved[id] = None
            id = parents.get(id)
        for id in reversed(unresolved):
            parent = parents.get(id)
            is_root = parent not in histories  # also true where a cycle of replies was cut
            histories[id] = History() if is_root else histories[parent].add_turns(texts.get(parent))
    return histories


def _iter_cornell_rows(source: Source, field_count: int) -> Iterator[tuple[int, list[str]]]:
    for line_number, line in _iter_nonblank_lines(source):
        cells = [cell.strip() for cell in line.split(_CORNELL_SEPARATOR, field_count - 1)]
        if len(cells) < field_count:
            raise ValueError(
                f"{source.name}, line {line_number}: "
                f"expected {field_count} fields separated by {_CORNELL_SEPARATOR}"
            )
        yield line_number, cells


def _is_misdecoded_utf8(text: str) -> bool:
    """Whether `text`, decoded as ISO-8859-1 (which accepts any bytes), is valid UTF-8."""
    return not text.isascii() and "\ufffd" not in text.encode("latin-1").decode(errors="replace")


def _iter_nonblank_lines(source: Source) -> Iterator[tuple[int, str]]:
    return ((line_number, line) for line_number, line in source.iter_lines() if line.strip())


def _hash_text(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=12).digest()
