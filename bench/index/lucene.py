"""Lucene, driven through LuceneBaseline.java."""

import functools
import os
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np

from bench.index.corpora import WORK_DIRECTORY, Corpus
from rgfast.index import Hits

STRATEGIES = ("match", "skip", "both", "plain")
_JARS = [
    jar
    for pattern in ("lucene-core-8*.jar", "lucene-analyzers-common-8*.jar", "jackson-core.jar")
    for jar in Path("/usr/share/java").glob(pattern)
]
AVAILABLE = len(_JARS) >= 3 and shutil.which("javac") is not None


@functools.cache
def get_command() -> list[str | Path]:
    classes = WORK_DIRECTORY / "classes"
    path = os.pathsep.join(map(str, [classes, *_JARS]))
    source = Path(__file__).with_name("LuceneBaseline.java")
    subprocess.run(["javac", "-cp", path, "-d", classes, source], check=True)
    return ["java", "-Xmx4g", "-XX:+UseParallelGC", "-cp", path, "LuceneBaseline"]


class Lucene:
    def __init__(self, corpus: Corpus) -> None:
        directory = WORK_DIRECTORY / f"lucene-{corpus.name}"
        if not directory.exists():
            temporary_directory = WORK_DIRECTORY / "lucene-temporary"
            subprocess.run([*get_command(), "index", corpus.path, temporary_directory], check=True)
            subprocess.run([*get_command(), "merge", temporary_directory], check=True)
            temporary_directory.replace(directory)
        self._server = subprocess.Popen(
            [*get_command(), "serve", directory],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        self.strategy = STRATEGIES[0]

    def tune(self, queries: list[str], k: int, band: tuple[float, float]) -> dict[str, float]:
        """Warms up every exact strategy and keeps the fastest. Returns their seconds a query."""
        seconds = {}
        for self.strategy in STRATEGIES * 2:
            start = time.perf_counter()
            self.search(queries, k, band)
            seconds[self.strategy] = (time.perf_counter() - start) / len(queries)
        self.strategy = min(seconds, key=seconds.get)
        return seconds

    def search(self, queries: list[str], k: int, band: tuple[float, float]) -> Hits:
        request = f"{self.strategy} {k} {band[0]} {band[1]} {len(queries)}"
        lines = [request, *(" ".join(query.split()) for query in queries)]
        print(*lines, sep="\n", file=self._server.stdin, flush=True)
        reply = np.array(self._server.stdout.readline().split(), float).reshape(-1, k, 2)
        return Hits(reply[..., 0].astype(np.int64), reply[..., 1])

    def close(self) -> None:
        self._server.communicate()
