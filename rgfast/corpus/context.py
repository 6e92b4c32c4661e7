"""The state of one pass over a corpus: error locations, skipped items and open dialogues."""

import logging
from collections import Counter

from rgfast.corpus.linking import RowLinker
from rgfast.corpus.options import ReadOptions

_log = logging.getLogger(__name__)


class ReadContext:
    """A `location` is the number of a line, row or record, as `unit` says."""

    def __init__(self, name: str, options: ReadOptions, unit: str = "line") -> None:
        self.name, self.options, self.unit = name, options, unit
        self.skipped = Counter[str]()  # by reason
        self.error_hint = ""  # added to the error if no pair is read
        self.linker = RowLinker()
        self._first_locations: dict[str, int] = {}

    def make_error(self, location: int | None, cause: object) -> ValueError:
        suffix = "" if location is None else f", {self.unit} {location}"
        return ValueError(f"{self.name}{suffix}: {cause}")

    def skip(self, location: int, reason: str) -> None:
        """Count a skipped item. `reason` follows a count, as in "row(s) with no response"."""
        self.skipped[reason] += 1
        self._first_locations.setdefault(reason, location)

    def log_warning(self, text: str) -> None:
        _log.warning("%s: %s", self.name, text)

    def finish(self, pair_count: int) -> None:
        """Log what was skipped. Raises ValueError if `pair_count` is 0."""
        summary = "; ".join(
            f"{count:,} {reason.replace('(s)', 's' * (count > 1))} "
            f"({'first at ' * (count > 1)}{self.unit} {self._first_locations[reason]})"
            for reason, count in self.skipped.most_common()
        )
        if not pair_count:
            cause = self.error_hint or (summary and f"skipped {summary}")
            raise ValueError(f"{self.name} contains no pairs" + (cause and f": {cause}"))
        if summary:
            self.log_warning(f"read {pair_count:,} pair{'s' * (pair_count > 1)}; skipped {summary}")
