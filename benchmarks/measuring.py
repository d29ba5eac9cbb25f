"""Timing and peak memory, shared by the benchmarks."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from lightning import Trainer

from rage_lightning.commands.trainers import make_trainer, quieten_libraries


def quiet_trainer(epochs: int) -> Trainer:
    quieten_libraries()
    return make_trainer({"max_epochs": epochs, "devices": 1, "num_sanity_val_steps": 0})


def timed(step: Callable[[], object]) -> float:
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


class Cost(NamedTuple):
    seconds: float
    megabytes: float


# A child's peak memory starts at its parent's, so a small process stands between.
_LAUNCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def run_command(*words: object) -> Cost:
    """The wall time and peak memory of a whole process."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", _LAUNCHER, *map(str, words)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{words} failed:\n{done.stderr[-2000:]}")
    return Cost(round(time.perf_counter() - start, 1), round(int(done.stdout) / 1024))


def side_by_side(steps: Sequence[Callable[[], object]], seconds: float = 4) -> list[float]:
    """Each step's median time. They take turns, so a change in the machine's load hits all alike."""
    times: list[list[float]] = [[] for _ in steps]
    deadline = time.perf_counter() + seconds
    while len(times[0]) < 4 or time.perf_counter() < deadline:
        for step, own in zip(steps, times, strict=True):
            own.append(timed(step))
    return [statistics.median(own[1:]) for own in times]  # the first call warms up


def peak_megabytes(step: Callable[[], object]) -> float:
    """How far the resident set rises during `step`. Linux only; use a fresh process."""

    def read(field: str) -> float:
        return int(Path("/proc/self/status").read_text().split(field)[1].split()[0]) / 1024

    Path("/proc/self/clear_refs").write_text("5")
    before = read("VmRSS:")
    step()
    return read("VmHWM:") - before
