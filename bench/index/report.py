"""Collects the benchmark results and compares them with the targets."""

from collections.abc import Iterator

# (case, system) -> seconds, or another measure where the system's name says so
RESULTS: dict[tuple[str, str], float] = {}

# (name, key of the slower result, key of the faster result, minimum ratio)
TARGETS = [
    ("batch search, Cornell", ("cornell", "Lucene"), ("cornell", "rgfast"), 600),
    ("batch search, 11.3M", ("11.3M", "Lucene"), ("11.3M", "rgfast"), 3000),
    ("one query a call, Cornell", ("cornell", "Lucene"), ("cornell", "rgfast, one a call"), 200),
    ("nearest pairs, 11.3M", ("11.3M", "Lucene"), ("11.3M nearest", "rgfast"), 300),
    ("two threads, Cornell", ("cornell threads", "1"), ("cornell threads", "2"), 1.8),
    ("two threads, 11.3M", ("11.3M threads", "1"), ("11.3M threads", "2"), 1.8),
    ("building, 11.3M", ("11.3M build", "Lucene"), ("11.3M build", "rgfast"), 2),
    ("all neighbours, 11.3M", ("11.3M self", "search"), ("11.3M self", "neighbours"), 1),
]


def format_lines() -> Iterator[str]:
    for (case, system), value in sorted(RESULTS.items()):
        is_time = "(" not in system
        figure = f"{value * 1e6:14,.2f} us" if is_time else f"{value:14,.3f}"
        lucene = RESULTS.get((case, "Lucene")) if is_time and system != "Lucene" else None
        ratio = f"{lucene / value:12,.2f} x Lucene" if lucene else ""
        yield f"{case:30}{system:36}{figure}{ratio}"
    yield ""
    for name, slower, faster, min_ratio in TARGETS:
        if slower in RESULTS and faster in RESULTS:
            ratio = RESULTS[slower] / RESULTS[faster]
            verdict = "met" if ratio >= min_ratio else "MISSED"
            yield f"{name:28}{ratio:10,.2f} x   target {min_ratio}: {verdict}"
