"""Timing and peak memory, shared by the benchmarks."""

import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path


def side_by_side(steps: Sequence[Callable[[], object]], seconds: float = 4) -> list[float]:
    """Each step's median time. They take turns, so a change in the machine's load hits all alike."""
    times: list[list[float]] = [[] for _ in steps]
    deadline = time.perf_counter() + seconds
    while len(times[0]) < 4 or time.perf_counter() < deadline:
        for step, own in zip(steps, times, strict=True):
            start = time.perf_counter()
            step()
            own.append(time.perf_counter() - start)
    return [statistics.median(own[1:]) for own in times]  # the first call warms up


def peak_megabytes(step: Callable[[], object]) -> float:
    """How far the resident set rises during `step`. Linux only; use a fresh process."""

    def read(field: str) -> float:
        return int(Path("/proc/self/status").read_text().split(field)[1].split()[0]) / 1024

    Path("/proc/self/clear_refs").write_text("5")
    before = read("VmRSS:")
    step()
    return read("VmHWM:") - before
