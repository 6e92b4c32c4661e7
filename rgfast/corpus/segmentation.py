"""Remove the spaces that word segmentation added to a Chinese corpus."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

from rgfast.corpus.context import ReadContext
from rgfast.corpus.history import History, as_history
from rgfast.corpus.language import HAN
from rgfast.corpus.pair import Pair

_CJK_CHARACTER = "[\u2014\u2018-\u201d\u2026\u3001-\u303f\u3400-\u9fff\uff00-\uffef]"
_SEGMENTATION_SPACE = re.compile(f" (?:(?={_CJK_CHARACTER})|(?<={_CJK_CHARACTER} ))")
_SAMPLE_SIZE = 200


def remove_word_segmentation(context: ReadContext, pairs: Iterator[Pair]) -> Iterator[Pair]:
    """Remove the spaces from all pairs if over a third of sampled Han bigrams contain a space.

    Spaces that people type between clauses are much rarer than that.
    """
    first_pairs = list(itertools.islice(pairs, _SAMPLE_SIZE))
    sample = "\n".join(f"{pair.utterance}\n{pair.response}" for pair in first_pairs)
    spaced_count = len(re.findall(f"{HAN} (?={HAN})", sample))
    unspaced_count = len(re.findall(f"{HAN}(?={HAN})", sample))
    if 2 * spaced_count <= unspaced_count:
        yield from itertools.chain(first_pairs, pairs)
        return
    context.log_warning("removing the spaces between Chinese words")
    previous_history, converted_history = History(), History()
    for pair in itertools.chain(first_pairs, pairs):
        # Convert only the new turns, so that a dialogue's pairs still share their history.
        history = as_history(pair.history)
        if not history.starts_with(previous_history):
            previous_history, converted_history = History(), History()
        new_turns = map(_remove_spaces, history[len(previous_history) :])
        previous_history, converted_history = history, converted_history.add_turns(*new_turns)
        yield replace(
            pair,
            utterance=_remove_spaces(pair.utterance),
            response=_remove_spaces(pair.response),
            history=converted_history,
        )


def _remove_spaces(text: str) -> str:
    return _SEGMENTATION_SPACE.sub("", text)
