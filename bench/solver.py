# SPDX-License-Identifier: GPL-3.0-or-later
"""The estimators, bounds and monitor against one read of the input and against NumPy."""
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any, Callable, Iterator

import numpy as np
import pmt

import baselines
from common import REPOSITORY, TILES, fastest, least_in_turn, row

from array_model import Array, distance, panel, rayleigh, tile
from gnuradio import gr, tddcal

MAIN = ("aml", "vb", "sbl")


class Problem:
    """A band at unit noise, in complex64."""

    def __init__(self, antennas: int, rows: int, coupling: Any = rayleigh, preset: str = "single",
                 snr_db: float = 20) -> None:
        rng = np.random.default_rng(2027)
        self.array = Array.band(rng, antennas, rows, coupling)
        self.layout = tddcal.Grouping.preset(preset, antennas)
        self.array.H /= np.sqrt(self.array.noise_var(snr_db))
        groups = (self.layout.groups, self.layout.pilots) if preset != "single" else ()
        self.Y = self.array.observe(rng, 1, *groups, dtype=np.complex64)
        self.name = f"{antennas} x {rows:,}"

    def solve(self, method: str, threads: int = 1) -> Any:
        return tddcal.calibrate(self.Y, method, 1, self.layout, frequencies=self.array.frequencies,
                                threads=threads)

    def read(self) -> float:
        return fastest(lambda: baselines.read_once(self.Y), 10)

    def seconds(self, method: str) -> float:
        """Infinite unless 99% of the rows are right: an answer that is not does not count."""
        good = self.is_right(method) >= 0.99
        return fastest(lambda: self.solve(method), 4) if good else np.inf

    def beside(self, other: Callable[[], float], methods: Any = MAIN) -> tuple[float, dict]:
        """The seconds of something else, and of each method."""
        theirs, *ours = least_in_turn(
            [other, *(partial(self.seconds, method) for method in methods)], 5)
        return theirs, dict(zip(methods, ours))

    @cache
    def is_right(self, method: str) -> float:
        """The share of rows within 1e-3 of where plain sweeps go on to. sbl has no sweeps, and the
        closed forms no iteration; theirs must be within 5 std of the truth."""
        found = self.solve(method)
        if method in ("sbl", "argos", "avalanche", "rogalin"):
            within = abs(found.f - self.array.f)[:, 1:] <= 5 * found.std[:, 1:]
            return np.mean(found.converged & within.all(1))
        some = slice(None, None, 1 + self.Y.size // 400000)
        plain = tddcal.calibrate(self.Y[some].astype(complex), method, 1, self.layout, sweeps=True,
                                 initial=found.f[some], tolerance=1e-12, max_iterations=3000)
        return np.mean(found.converged[some] & (distance(found.f[some], plain.f) < 1e-3))

    def numpy_seconds(self, solve: Any) -> float:
        some = self.Y[:max(8, 1000000 // self.Y[0].size)]
        return fastest(lambda: solve(some), 2) * len(self.Y) / len(some)

    def numpy_sweeps(self, most: int = 3000) -> tuple[float, int]:
        """The seconds and sweeps that a batch that fits the cache takes to get within 1e-3 of VB's
        fixed point from least squares, scaled to all rows. It gives up after `most` sweeps."""
        some = self.Y[:max(2, 60000 // self.layout.antennas ** 2)]
        goal = tddcal.calibrate(some, "vb", 1, self.layout).f
        start = tddcal.calibrate(some, "rogalin", 1, self.layout, constraint="npc").f
        start = (start / start[:, :1]).astype(np.complex64)
        single = self.layout.slots == self.layout.antennas
        sweeps = baselines.link_sweeps(some, start) if single \
            else baselines.group_sweeps(some, self.layout.groups, start)
        began = time.perf_counter()
        for count, f in enumerate(sweeps, 1):
            if count == most or count % 10 == 0 and distance(f, goal).max() < 1e-3:
                break
        return (time.perf_counter() - began) * len(self.Y) / len(some), count


def in_reads(problem: Problem, methods: Any = MAIN) -> str:
    read, times = problem.beside(problem.read, methods)
    return ", ".join(f"{method} {seconds / read:.0f}" if np.isfinite(seconds) else
                     f"{method} did not converge" for method, seconds in times.items()) \
        + f" reads of {read * 1e3:.2g} ms"


def against_least_squares(problem: Problem, name: str, solve: Any) -> dict:
    seconds, times = problem.beside(partial(problem.numpy_seconds, solve))
    return row(f"{problem.name}: NumPy least squares, {name} ({seconds * 1e3:.0f} ms) over ours",
               ", ".join(f"{method} {seconds / own:.0f}x" for method, own in times.items()),
               "30x")


def against_numpy(problem: Problem) -> Iterator[dict]:
    sweeps, count = problem.numpy_sweeps()
    yield against_least_squares(problem, "norm constraint", baselines.least_squares_norm)
    yield against_least_squares(problem, "first coefficient", baselines.least_squares_first)
    yield row(f"{problem.name}: NumPy Algorithm 1 ({count} sweeps, {sweeps:.3g} s) over ours",
              f"vb {sweeps / problem.seconds('vb'):.0f}x", "500x")


def other_interfaces(problem: Problem) -> Iterator[dict]:
    program = Path(os.environ.get("TDDCAL_BUILD", REPOSITORY / "build-local"), "bench/bench-core")
    native = subprocess.check_output([program, *MAIN], text=True).split()
    yield row(f"{problem.name} from C++", ", ".join(
        f"{method} {float(seconds) / problem.read():.0f}"
        for method, seconds in zip(MAIN, native)) + " reads")
    observation = tddcal.Observation(problem.layout, problem.Y)
    observation.frequencies, observation.noise_var = problem.array.frequencies, [1]
    seconds, read = least_in_turn([partial(block_seconds, observation), problem.read], 3)
    yield row(f"{problem.name} through the Calibrator block, tracking",
              f"sbl {seconds / read:.0f} reads")


def block_seconds(observation: Any, rounds: int = 20) -> float:
    graph, calibrator = gr.top_block(), tddcal.calibrator(live=False, threads=1)
    monitor, message = tddcal.crb_monitor(), tddcal.to_message(observation)
    graph.msg_connect(calibrator, "estimate", monitor, "estimate")
    graph.start()
    began = time.perf_counter()
    for _ in range(rounds):
        calibrator._post(pmt.intern("observation"), message)
    while calibrator.counts().get("solved", 0) < rounds:
        time.sleep(0.005)
    seconds = time.perf_counter() - began
    graph.stop()
    graph.wait()
    return seconds / rounds


def peak_memory(problem: Problem, method: str) -> float:
    """Of a fresh process, with the observation, over the observation."""
    script = ("import sys, numpy as np; from gnuradio import tddcal\n"
              "def peak(): return "
              "int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])\n"
              "before = peak(); Y, hz = map(np.load, sys.argv[1:3])\n"
              "tddcal.calibrate(Y, sys.argv[3], 1, frequencies=hz); print(peak() - before)")
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/Y.npy", f"{folder}/hz.npy"]
        np.save(files[0], problem.Y)
        np.save(files[1], problem.array.frequencies)
        kilobytes = subprocess.check_output([sys.executable, "-c", script, *files, method])
    return int(kilobytes) * 1024 / problem.Y.nbytes


def headline() -> Iterator[dict]:
    for name, coupling in (("Rayleigh", rayleigh), ("8 x 8 panel", panel)):
        problem = Problem(64, 1200, coupling)
        yield row(f"{problem.name}, {name}, {tddcal.instruction_set()}", in_reads(problem),
                  "20 (goal 10)")


def two_cores(problem: Problem) -> Iterator[dict]:
    """Separate solves share only the machine, so they show what it allows."""
    times, copies = {}, [problem, Problem(problem.layout.antennas, len(problem.Y))]
    with ThreadPoolExecutor(2) as pool:
        for method in MAIN:
            actions = [partial(problem.solve, method), partial(problem.solve, method, 2),
                       lambda: list(pool.map(lambda own: own.solve(method), copies))]
            times[method] = least_in_turn([partial(fastest, action) for action in actions], 20)
    yield row(f"{problem.name}: two cores over one", ", ".join(
        f"{method} {one / two:.2f}x" for method, (one, two, _) in times.items()), "1.7x")
    yield row("The same, for a separate solve on each core", ", ".join(
        f"{method} {2 * one / both:.2f}x" for method, (one, _, both) in times.items()))


def main_case() -> Iterator[dict]:
    problem = Problem(64, 1200)
    yield from two_cores(problem)
    yield row(f"{problem.name}: the other methods",
              in_reads(problem, [name for name in tddcal.method_names() if name not in MAIN]))
    yield from against_numpy(problem)
    yield from other_interfaces(problem)
    found, tracker, solve = problem.solve("sbl"), tddcal.Tracker(), problem.seconds("sbl")
    tracker.update(found)  # the first round is only stored
    truth = problem.array.f[0], problem.array.H[0], 1
    costs = {"monitor": lambda: tddcal.assess(found), "tracker": lambda: tracker.update(found),
             "crb": lambda: tddcal.crb(*truth), "mcrb": lambda: tddcal.mcrb(*truth)}
    yield row(f"{problem.name}: time over sbl's (the bounds are of one row)", ", ".join(
        f"{name} {fastest(action, 5) / solve:.2f}" for name, action in costs.items()), "monitor 1")
    yield row(f"{problem.name}: peak memory over the observation", ", ".join(
        f"{method} {peak_memory(problem, method):.2f}" for method in MAIN), "3")


def other_sizes() -> Iterator[dict]:
    for size in ((16, 1200), (256, 300), (64, 3300)):
        problem = Problem(*size)
        yield row(problem.name, in_reads(problem))
        yield from against_numpy(problem)
        yield against_least_squares(Problem(*size, panel), "norm constraint, on a panel",
                                    baselines.least_squares_norm)
    tenth = Problem(64, 330)
    growth = {method: problem.beside(partial(tenth.seconds, method), [method]) for method in MAIN}
    yield row("64 antennas: 3,300 subcarriers over 330", ", ".join(
        f"{method} {large[method] / small:.1f}x" for method, (small, large) in growth.items()),
        "12x")
    for size in ((4, 1), (4, 1200), (64, 1), (256, 1)):
        small = Problem(*size, snr_db=30)
        yield row(f"{small.name}, 30 dB", ", ".join(
            f"{method} {own * 1e3:.2g}" for method, own in small.beside(small.read)[1].items())
            + " ms")
    if TILES.is_dir():
        matrix = tile(TILES / "tile_32.s32p")
        problem = Problem(32, 1200, lambda _, __, taps: np.array([matrix] * taps))
        yield row(f"{problem.name}, MWA tile", in_reads(problem))


def groups() -> Iterator[dict]:
    problem = Problem(64, 1200, preset="orthogonal")
    yield row(f"{problem.name}, four orthogonal groups", in_reads(problem))
    problem = Problem(64, 1200, preset="fewest", snr_db=40)
    yield row(f"{problem.name} in 12 slots, 40 dB", ", ".join(
        f"{method} {problem.seconds(method) * 1e3:.0f}" for method in MAIN) + " ms")
    seconds, count = problem.numpy_sweeps(1000)
    yield row(f"The same: NumPy block VB ({count} sweeps, {seconds:.0f} s) over ours",
              f"vb {seconds / problem.seconds('vb'):.0f}x", "50x")


def narrower_vectors() -> Iterator[dict]:
    script = "import solver; [print(*one.values(), sep='|') for one in solver.headline()]"
    widest_first = ["avx512", "avx2", "baseline"]
    for name in widest_first[widest_first.index(tddcal.instruction_set()) + 1:]:
        lines = subprocess.check_output([sys.executable, "-c", script], text=True,
                                        cwd=REPOSITORY / "bench",
                                        env=os.environ | {"TDDCAL_SIMD": name})
        yield from (row(*line.split("|")[:2]) for line in lines.splitlines())


def run() -> list[dict]:
    return [*headline(), *narrower_vectors(), *main_case(), *other_sizes(), *groups()]
