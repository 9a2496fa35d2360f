# SPDX-License-Identifier: GPL-3.0-or-later
"""Seeded recordings with laboratory faults: is any wrong result graded good, is the cause named,
and do the command line and the flowgraph agree? Run it with --help for the options."""
import argparse
import contextlib
import io
import json
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable

import numpy as np

from common import row
from gnuradio import gr, tddcal
from gnuradio.tddcal import cli
from gnuradio.tddcal.recordings.writer import write_sigmf
from lab_array import SAMPLE_RATE, LabArray
from lab_faults import FAULTS

ANTENNA_COUNTS = (2, 3, 4, 8, 16)
HEALTHY = "healthy"
HEALTHY_FRACTION = 0.2
MAX_ERROR_RATIO = 5


@dataclass
class Result:
    grade: str  # "good", "warning" or "failed"
    estimate: Any = None
    text: str = ""  # every message, in lower case


@dataclass
class Trial:
    seed: int
    fault: str
    result: Result
    error_ratio: float  # of a good result, and otherwise 0

    @property
    def is_cause_named(self) -> bool:
        words = () if self.fault == HEALTHY else FAULTS[self.fault][1]
        return any(word in self.result.text for word in words)


def make_array(seed: int) -> tuple[LabArray, str]:
    rng = np.random.default_rng([seed, 1])
    fault = HEALTHY if rng.random() < HEALTHY_FRACTION else str(rng.choice(list(FAULTS)))
    antenna_count = ANTENNA_COUNTS[seed % len(ANTENNA_COUNTS)]
    # Exchanging two antennas' receivers exchanges their link with their leakage. Both orders fit.
    has_leakage = not (antenna_count == 2 and fault.endswith("order"))
    array = LabArray(antenna_count, seed, leakage=None if has_leakage else "none")
    if fault != HEALTHY:
        FAULTS[fault][0](array)
    return array, fault


def write_recording(array: LabArray, stem: Path) -> None:
    samples, lost_count = array.record(), 0
    ends = [start for start, _, _ in array.captures[1:]] + [samples.shape[1]]
    extension = {"schedule": array.schedule}
    with write_sigmf(stem, array.antenna_count, SAMPLE_RATE, "", extension) as writer:
        for (start, gap, carrier), end in zip(array.captures, ends):
            lost_count += gap
            writer.start_capture(start + lost_count, carrier)
            writer.write(samples[:, start:end])


def run_command(stem: Path, *options: str) -> Result:
    output, errors, file = io.StringIO(), io.StringIO(), f"{stem}.json"
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
        status = cli.main(["calibrate", str(stem), "--json", "-o", file, *options])
    if status:
        return Result("failed", text=errors.getvalue().split(": ", 2)[-1].strip().lower())
    summary = json.loads(output.getvalue())
    messages = [summary["verdict"], *summary["advice"], *summary["rounds_dropped"],
                *summary["notes"], *(finding["text"] for finding in summary["findings"])]
    return Result(summary["grade"], tddcal.load(file), " | ".join(messages).lower())


def run_flowgraph(array: LabArray, stem: Path) -> Result:
    graph = gr.top_block()
    source = tddcal.recording_source(stem, array.antenna_count, SAMPLE_RATE)
    stacker, calibrator = tddcal.signal_stacker(array.schedule), tddcal.calibrator()
    monitor = tddcal.crb_monitor()
    for block in stacker, calibrator, monitor:
        block.set_log_level("error")
    for port in range(array.antenna_count):
        graph.connect((source, port), (stacker, port))
    graph.msg_connect(stacker, "observation", calibrator, "observation")
    graph.msg_connect(calibrator, "estimate", monitor, "estimate")
    graph.run()
    estimate, report = calibrator.latest(), monitor.latest()
    if not estimate or not estimate.valid:
        return Result("failed")
    return Result("warning" if report.alarm else "good", estimate, " ".join(report.reasons).lower())


def compute_error_ratio(estimate: Any, array: LabArray) -> float:
    """The worst antenna's rms error over its stated rms error."""
    truth = array.compute_final_f(estimate.frequencies)
    error = abs(estimate.f - truth / truth[:, [estimate.reference]])
    antennas = estimate.usable & (np.arange(array.antenna_count) != estimate.reference)
    entries = np.ix_(estimate.converged, antennas)
    return float(np.sqrt(np.mean((error[entries] / estimate.std[entries]) ** 2, axis=0)).max())


def run_trial(seed: int, directory: Path) -> Trial:
    array, fault = make_array(seed)
    write_recording(array, directory / "rx")
    result = run_command(directory / "rx")
    ratio = compute_error_ratio(result.estimate, array) if result.grade == "good" else 0.0
    result.estimate = None
    return Trial(seed, fault, result, ratio)


def compare_interfaces(seed: int, directory: Path) -> bool:
    """Whether the command line and the flowgraph give the same grade and the same f."""
    array, _ = make_array(seed)
    write_recording(array, directory / "rx")
    command, flowgraph = run_command(directory / "rx"), run_flowgraph(array, directory / "rx")
    return command.grade == flowgraph.grade and (
        command.grade == "failed"
        or np.allclose(command.estimate.f, flowgraph.estimate.f, rtol=1e-6, atol=1e-6))


def summarise(trials: Iterable[Trial], name: str) -> list[dict]:
    trials = list(trials)
    healthy = [trial for trial in trials if trial.fault == HEALTHY]
    rejected = [trial for trial in trials
                if trial.fault != HEALTHY and trial.result.grade != "good"]
    wrong_count = sum(trial.error_ratio > MAX_ERROR_RATIO for trial in trials)
    return [row(f"{name}: good results over {MAX_ERROR_RATIO} x their stated error",
                f"{wrong_count} of {sum(trial.result.grade == 'good' for trial in trials)}; worst "
                f"{max(trial.error_ratio for trial in trials):.1f} x", "none"),
            row(f"{name}: rejections that name the injected cause",
                f"{sum(trial.is_cause_named for trial in rejected)} of {len(rejected)}", "95%"),
            row(f"{name}: healthy recordings with a warning",
                f"{sum(trial.result.grade != 'good' for trial in healthy)} of {len(healthy)}",
                "under 1%")]


def print_details(trials: list[Trial]) -> None:
    by_fault = defaultdict(list)
    for trial in trials:
        by_fault[trial.fault].append(trial)
    for fault, group in sorted(by_fault.items()):
        rejected = [trial for trial in group if trial.result.grade != "good"]
        print(f"{fault}: {len(group)} recordings, {len(rejected)} rejected, "
              f"{sum(trial.is_cause_named for trial in rejected)} named")
        for trial in group:
            if trial.error_ratio > MAX_ERROR_RATIO:
                print(f"  WRONG seed {trial.seed}: {trial.error_ratio:.1f} x: {trial.result.text}")
            elif trial.result.grade != "good" and not trial.is_cause_named:
                print(f"  seed {trial.seed}: {trial.result.text}")


def run(count: int = 10000, first_seed: int = 0, comparison_count: int = 200,
        verbose: bool = False) -> list[dict]:
    seeds = range(first_seed, first_seed + count)
    with tempfile.TemporaryDirectory() as directory:
        trials = [run_trial(seed, Path(directory)) for seed in seeds]
        differing = [seed for seed in seeds[:comparison_count]
                     if not compare_interfaces(seed, Path(directory))]
    if verbose:
        print_details(trials)
        print("The interfaces differ on the seeds", differing)
    name = f"{count:,} recordings"
    return [*summarise(trials, name),
            row(f"{name}: the command line and the flowgraph differ",
                f"{len(differing)} of {len(seeds[:comparison_count])}", "none")]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--comparison-count", type=int, default=200)
    parser.add_argument("-v", "--verbose", action="store_true", help="print a table by fault")
    for result in run(**vars(parser.parse_args())):
        print(" | ".join(result.values()))
