"""Timers that pytest-benchmark lacks: interleaved calls, GPU time, and the GPU's peak rates."""

import functools
import statistics
import time
from collections.abc import Callable, Mapping

import torch

Job = Callable[[], object]


def synchronize() -> None:
    if torch.cuda.is_available():
        torch.cuda.synchronize()


def measure_call_times(
    jobs: Mapping[str, Job], round_count: int = 7, round_seconds: float = 0.02
) -> dict[str, float]:
    """Return each job's median seconds per call. Rounds interleave, so drift affects all."""

    def measure_round(job: Job) -> float:
        synchronize()
        call_count, start = 0, time.perf_counter()
        while time.perf_counter() - start < round_seconds:
            job()
            call_count += 1
        synchronize()
        return (time.perf_counter() - start) / call_count

    rounds = [{name: measure_round(job) for name, job in jobs.items()} for _ in range(round_count)]
    return {name: statistics.median(times[name] for times in rounds) for name in jobs}


def measure_device_time(job: Job, call_count: int = 10) -> float:
    """Return the median seconds of GPU time per call, from replays of a CUDA graph."""
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        for _ in range(call_count):
            job()
    events = [torch.cuda.Event(enable_timing=True) for _ in range(12)]
    for event in events:
        graph.replay()
        event.record()
    synchronize()
    milliseconds = statistics.median(map(torch.cuda.Event.elapsed_time, events, events[1:]))
    return milliseconds / call_count / 1e3


@functools.cache
def measure_copy_bandwidth() -> float:
    """Return the bytes read and written per second by a 1 GiB copy on the GPU."""
    source = torch.randn(2**28, device="cuda")
    copy = functools.partial(torch.empty_like(source).copy_, source)
    return 2 * source.nbytes / measure_call_times({"copy": copy}, round_seconds=0.001)["copy"]


@functools.cache
def measure_matmul_rate() -> float:
    """Return the FLOPs per second of an 8192³ product of random bf16 values on the GPU."""
    matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
    times = measure_call_times({"product": lambda: matrix @ matrix}, round_seconds=0.0002)
    return 2 * 8192**3 / times["product"]
