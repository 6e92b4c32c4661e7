import multiprocessing
import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from python_tests.index.reference import generate_sentences, to_rows
from rgfast.index import Index

TEXTS = generate_sentences(random.Random(0), 3000, 300, 10)


def search_nearest(index):
    return to_rows(index.search(TEXTS[:600], 3, (0, 1), threads=2))


def test_search_is_thread_safe_during_edits(tmp_path):
    index = Index.build(TEXTS)
    expected = search_nearest(index)
    done = threading.Event()

    def search_until_done():
        while True:
            assert search_nearest(index) == expected
            if done.is_set():
                return

    with ThreadPoolExecutor(4) as pool:
        searches = [pool.submit(search_until_done) for _ in range(4)]
        try:
            for number in range(4):
                index.remove(index.add(["unrelated", f"utterance{number}"])[0])
                index.save(tmp_path)
        finally:
            done.set()
        for search in searches:
            search.result()
    assert len(Index.load(tmp_path)) == len(TEXTS) + 4


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_index_works_in_worker_processes(start, tmp_path):
    unsaved, saved = Index.build(TEXTS), Index.build(TEXTS, output=tmp_path)
    expected = search_nearest(saved)  # the parent has used threads before it forks
    with ProcessPoolExecutor(2, multiprocessing.get_context(start)) as pool:
        assert list(pool.map(search_nearest, [unsaved, saved], timeout=60)) == [expected] * 2


def test_concurrent_edits_are_serialized(tmp_path):
    Index.build([], output=tmp_path)

    def add(number):
        with Index.edit(tmp_path) as index:
            index.add([f"w{number}"])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(12)))
    assert {pair.utterance for pair in Index.load(tmp_path)} == {f"w{n}" for n in range(12)}


def test_save_inside_edit_does_not_deadlock(tmp_path):
    Index.build([], output=tmp_path)
    with Index.edit(tmp_path) as index:
        index.add(["a"])
        index.save(tmp_path)
        index.add(["b"])
    assert len(Index.load(tmp_path)) == 2


@pytest.mark.parametrize(
    "call",
    [
        "index.search(texts * 20, band=(0, 1), threads=1)",
        "index.search(texts * 20, band=(0, 1), threads=2)",
        "index.neighbours(band=(0, 1), cache=False)",
    ],
)
def test_sigint_interrupts_long_call(call):
    """Every utterance shares nearly all its words with every other, so nothing is pruned."""
    script = f"""
import os, signal, threading, rgfast
common = " ".join(f"c{{number}}" for number in range(260))
texts = [f"{{common}} w{{number}}" for number in range(20_000)]
index = rgfast.Index.build(texts)
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
{call}
"""
    stopped = subprocess.run([sys.executable, "-c", script], timeout=20, capture_output=True)
    assert stopped.returncode == -signal.SIGINT
    assert b"KeyboardInterrupt" in stopped.stderr
