"""Building, opening, editing and self-joining, up to the paper's 11.3 million pairs. Linux only."""

import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from bench.index import lucene
from bench.index.corpora import WORK_DIRECTORY
from bench.index.report import RESULTS
from rgfast.corpus import iter_pairs
from rgfast.index import Index
from testkit.data import CHECKOUT_DIRECTORY

BUILD = """
import sys, rgfast.corpus
rgfast.Index.build(rgfast.corpus.iter_pairs(sys.argv[1]), output=sys.argv[2], threads=1)
"""
# Prints seconds to open, then kB of private memory after opening and after searching. Then it
# waits, so that its pages can be compared with another reader's.
READ = """
import re, sys, time, numpy
from rgfast import Index
private = lambda: int(re.search(r"RssAnon:\\s+(\\d+)", open("/proc/self/status").read())[1])
queries = sys.stdin.readline().split("\\t")
before, start = private(), time.perf_counter()
index = Index.load(sys.argv[1])
seconds, opened = time.perf_counter() - start, private()
index.search(queries, threads=1)
print(seconds, opened - before, private() - before, flush=True)
sys.stdin.read()
"""


def measure_peak_gigabytes(command):
    """Runs a command through GNU time, since a child's own figure starts at this process's."""
    timed = ["/usr/bin/time", "--format=%M", *command]
    process = subprocess.run(
        timed, cwd=CHECKOUT_DIRECTORY, check=True, capture_output=True, text=True
    )
    return int(process.stderr.split()[-1]) * 1024 / 1e9


@pytest.fixture
def output_directory():
    directory = WORK_DIRECTORY / "scratch"
    yield directory
    shutil.rmtree(directory, ignore_errors=True)


@pytest.mark.parametrize("system", ["Lucene", "rgfast", "rgfast index, all threads"])
@pytest.mark.parametrize("name", ["cornell", "11.3M"])
def test_build(name, system, measure, get_corpus, output_directory):
    """Whole processes, from JSON Lines to a synced index that holds the text."""
    path = get_corpus(name).path
    if system == "Lucene":
        if not lucene.AVAILABLE:
            pytest.skip("Lucene is missing: see bench/index/requirements.txt")
        command = [*lucene.get_command(), "index", path, output_directory]
    elif system == "rgfast":
        command = [sys.executable, "-c", BUILD, path, output_directory]
    else:
        command = [sys.executable, "-m", "rgfast", "index", path, "-o", output_directory]
    os.sync()
    with path.open("rb") as file:  # each system finds its input in the page cache
        while file.read(1 << 20):
            pass
    case = f"{name} build"
    RESULTS[case, f"{system} (peak GB)"] = measure(
        case, system, lambda: measure_peak_gigabytes(command)
    )
    RESULTS[case, f"{system} (disk GB)"] = (
        sum(f.stat().st_size for f in output_directory.iterdir()) / 1e9
    )


@pytest.mark.parametrize("name", ["cornell", "11.3M"])
def test_open(name, measure, get_corpus, get_index_directory):
    directory, case = get_index_directory(name), f"{name} open"
    measure(case, "Index.load", lambda: Index.load(directory), rounds=200)

    pipes = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "text": True,
        "cwd": CHECKOUT_DIRECTORY,
    }
    readers = [subprocess.Popen([sys.executable, "-c", READ, directory], **pipes) for _ in range(2)]
    for reader in readers:
        queries = (" ".join(query.split()) for query in get_corpus(name).queries)
        print(*queries, sep="\t", file=reader.stdin, flush=True)
        seconds, opened, searched = map(float, reader.stdout.readline().split())
    RESULTS[case, "Index.load, new process"] = seconds
    RESULTS[case, "after opening (private MB)"] = opened / 1000
    RESULTS[case, "after searching (private MB)"] = searched / 1000
    with open(f"/proc/{reader.pid}/smaps") as maps:  # noqa: PTH123
        fields = maps.read().split("index.rgfast\n")[1].split("VmFlags")[0].splitlines()
    kilobytes = {line.split(":")[0]: int(line.split()[1]) for line in fields}
    shared = kilobytes["Shared_Clean"] + kilobytes["Shared_Dirty"]
    RESULTS[case, "mapped pages (share shared)"] = shared / kilobytes["Rss"]
    for reader in readers:
        reader.communicate()


@pytest.mark.parametrize("command", ["import numpy", "cornell", "11.3M"])
def test_startup(command, measure, get_index_directory):
    arguments = ["-c", command]
    if command != "import numpy":
        arguments = [
            "-m",
            "rgfast",
            "search",
            get_index_directory(command),
            "Did you change your hair?",
        ]

    def run():
        subprocess.run(
            [sys.executable, *arguments], cwd=CHECKOUT_DIRECTORY, check=True, capture_output=True
        )

    measure("rgfast search, whole command", command, run, rounds=15)


@pytest.mark.parametrize("step", ["add", "remove", "save"])
def test_edit(step, measure, get_index_directory, output_directory):
    index = Index.load(get_index_directory("11.3M"))
    ids = iter(range(0, 11_300_000, 1000))
    if step == "save":
        index.remove(0)
    run = {
        "add": lambda: index.add([("Did you change your hair?", f"No, {next(ids)}.")]),
        "remove": lambda: index.remove(next(ids)),
        "save": lambda: index.save(output_directory),
    }[step]
    measure("11.3M edit one pair", step, run, rounds=1 if step == "save" else 1000)


@pytest.mark.parametrize("system", ["search", "neighbours"])
@pytest.mark.parametrize("name", ["cornell", "identical", "11.3M"])
def test_self_join(name, system, measure, get_index):
    """Neighbours for every stored pair, beside plain search for up to 500,000 of the utterances."""
    index = get_index(name)
    ids = np.arange(0, len(index), 1 + len(index) // 500_000)
    pairs = [index[id] for id in ids]
    queries = [pair.utterance for pair in pairs]
    expected = index.neighbours(pairs, cache=False)
    if system == "search":
        measure(f"{name} self", system, lambda: index.search(queries), len(queries), rounds=3)
        return

    def check(hits):
        np.testing.assert_array_equal(hits.ids[ids], expected.ids)

    measure(f"{name} self", system, lambda: index.neighbours(cache=False), len(index), check=check)


def test_cached_neighbours(measure, get_index, output_directory):
    index = get_index("11.3M")
    computed = index.neighbours(band=(0.9, 1.0), cache=output_directory)

    def check(hits):
        np.testing.assert_array_equal(hits.ids, computed.ids)

    def run():
        return index.neighbours(band=(0.9, 1.0), cache=output_directory)

    measure("11.3M self", "neighbours from the cache", run, len(index), 3, check)


@pytest.mark.parametrize("call", ["build", "save", "search", "long queries", "neighbours"])
def test_signal_latency(call, benchmark, get_corpus, get_index_directory, output_directory):
    """The longest that a signal waits for its handler, at any point of a call."""
    corpus, index = get_corpus("11.3M"), Index.load(get_index_directory("11.3M"))
    index.remove(0)
    documents = [" ".join(corpus.queries[offset : offset + 300]) for offset in range(0, 4800, 300)]
    run = {
        "build": lambda: Index.build(iter_pairs(corpus.path), output=output_directory),
        "save": lambda: index.save(output_directory),
        "search": lambda: index.search(corpus.queries * 200),
        "long queries": lambda: index.search(documents, band=(0, 1)),
        "neighbours": lambda: index.neighbours(band=(0.9, 1.0), cache=output_directory),
    }[call]
    handled = [time.perf_counter()]
    previous = signal.signal(signal.SIGALRM, lambda *_: handled.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    try:
        benchmark.pedantic(run)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    RESULTS["11.3M Ctrl-C, worst wait", call] = np.diff([*handled, time.perf_counter()]).max()
