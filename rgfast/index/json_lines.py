"""The fast path for JSON Lines: C++ parses the plain rows, and the reader parses the others."""

from collections.abc import Sequence
from functools import partial

from rgfast.corpus.context import ReadContext
from rgfast.corpus.json_files import JsonLinesBlock
from rgfast.corpus.linking import MAX_OPEN_DIALOGUES, RowLinker
from rgfast.index.extension import _index
from rgfast.index.histories import HistoryWriter
from rgfast.index.rows import to_row
from rgfast.index.tokens import BUILT_IN, WordRule


class _DeferredLinker(RowLinker):
    """Replaces the reader's linker, which would not see the rows that C++ parses.

    It records how the last line was to be linked, so that the C++ linker can do that instead.
    """

    was_called = False
    has_explicit_history = False

    def link_row(
        self,
        dialogue_id: str | int | None,
        utterance: str,
        response: str,
        history: Sequence[str] | None = None,
    ) -> Sequence[str]:
        self.was_called, self.has_explicit_history = True, history is not None
        return history or ()


class JsonLinesWriter:
    """Adds the blocks of one file to a builder, giving the pairs that `read_pairs` gives."""

    def __init__(self, builder: "_index.Builder", context: ReadContext) -> None:
        self._builder = builder
        self._loader = _index.JsonLinesLoader(builder, MAX_OPEN_DIALOGUES)
        self._rule = WordRule(BUILT_IN)
        self._histories = HistoryWriter(builder, self._rule)
        self._linker = context.linker = _DeferredLinker()

    def add_block(self, block: JsonLinesBlock) -> None:
        self._loader.add_lines(block.lines, partial(self._add_rejected_line, block))

    def _add_rejected_line(self, block: JsonLinesBlock, line_index: int, line: bytes) -> None:
        self._linker.was_called = False
        for pair in block.parse(line_index, line):
            row = to_row(pair, self._builder.id_count, self._rule)
            last_turn = self._histories.write(row[2], pair.history)
            if self._linker.was_called:
                self._loader.add_row(row, last_turn if self._linker.has_explicit_history else None)
            else:  # a whole conversation, which is not linked to other lines
                self._builder.add(row, last_turn)
