"""Converts between pairs and the rows that the extension stores."""

import json
import operator
from collections.abc import Sequence
from typing import Any

from rgfast.corpus.pair import Pair, as_pair
from rgfast.index.tokens import BUILT_IN, WordRule

# A pair, a record, an (utterance, response) tuple, or an utterance as text or as a list of tokens.
Item = Pair | dict[str, Any] | str | Sequence[str]
# utterance, response, tagged dialogue id, metadata as JSON, curated, and the words to index
Row = tuple[str, str, str, str, bool, str | bytes]

encode_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def to_row(item: Item, position: int, rule: WordRule) -> Row:
    if isinstance(item, str):
        return item, "", "", "", False, rule.encode(item)
    if isinstance(item, list):
        if rule.name == BUILT_IN:
            raise TypeError(
                f"item {position} is a list, which means tokens, in an index of text: "
                "pass a pair as a Pair or a tuple"
            )
        tokens = rule.encode(item)
        return " ".join(item), "", "", "", False, tokens
    pair = as_pair(item, position)
    try:
        dialogue = encode_dialogue(pair.dialogue)
        metadata = encode_json(dict(pair.metadata)) if pair.metadata else ""
    except TypeError as error:
        raise TypeError(
            f"item {position}: a dialogue id must be a string or an integer, "
            f"and metadata must be JSON-serializable ({error})"
        ) from error
    return (
        pair.utterance,
        pair.response,
        dialogue,
        metadata,
        pair.curated,
        rule.encode(pair.utterance),
    )


def get_history(item: Item) -> Sequence[str]:
    return item.history if isinstance(item, Pair) else ()


def to_pair(record: tuple[str, str, str, str, bool], history: Sequence[str]) -> Pair:
    utterance, response, dialogue, metadata_json, curated = record
    dialogue_id = int(dialogue[1:]) if dialogue.startswith("i") else dialogue[1:] or None
    metadata = json.loads(metadata_json) if metadata_json else {}
    return Pair(utterance, response, dialogue_id, metadata, history, curated)


def encode_dialogue(dialogue: str | int | None) -> str:
    """Prefix the id with a type tag. An empty id counts as None, so blank cells stay unrelated."""
    if dialogue is None or dialogue == "":
        return ""
    return f"s{dialogue}" if isinstance(dialogue, str) else f"i{operator.index(dialogue)}"
