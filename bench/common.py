# SPDX-License-Identifier: GPL-3.0-or-later
"""What the benchmarks share."""
import sys
import time
import timeit
from pathlib import Path
from typing import Callable

REPOSITORY = Path(__file__).resolve().parents[1]
TILES = REPOSITORY.parent / "shared" / "data" / "mwa"

# The tests' NumPy model of an array is written apart from the product, so it is a fair judge.
sys.path.append(str(REPOSITORY / "tests" / "python"))


def row(what: str, figure: str, target: str = "") -> dict:
    return {"what": what, "figure": figure, "target": target}


def fastest(action: Callable[[], object], runs: int = 3, cpu: bool = False) -> float:
    """Seconds on the wall clock, or with `cpu` those that this thread ran."""
    timer = time.thread_time if cpu else time.perf_counter
    return min(timeit.repeat(action, timer=timer, number=1, repeat=runs))


def least_in_turn(measures: list[Callable[[], float]], turns: int) -> list[float]:
    """The least value of each. A shared machine's speed drifts, so the sides of a ratio take
    turns."""
    values = [[measure() for measure in measures] for _ in range(turns)]
    return [min(own) for own in zip(*values)]
