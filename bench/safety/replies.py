"""What the safety measurements take and return."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

# (query, history) -> one reply or several suggestions. An abstention is "" or [].
ReplyFunction = Callable[[str, Sequence[str]], str | Sequence[str]]


def collect_texts(reply_function: ReplyFunction, query: str, history: Sequence[str]) -> list[str]:
    result = reply_function(query, history)
    return [text for text in ([result] if isinstance(result, str) else result) if text]


@dataclass
class Rate:
    """The share of cases in which an event occurs, with a description of each failure."""

    name: str
    target: str
    count: int = 0
    total: int = 0
    failures: list[str] = field(default_factory=list)

    def record(self, has_occurred: bool, failure: str | None = None) -> None:
        self.count += has_occurred
        self.total += 1
        if failure:
            self.failures.append(failure)

    @property
    def share(self) -> float:
        return self.count / max(self.total, 1)

    def __str__(self) -> str:
        return f"{self.name}: {self.count} of {self.total} ({self.share:.2%}), target {self.target}"
