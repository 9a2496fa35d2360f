# SPDX-License-Identifier: GPL-3.0-or-later
"""The offline commands as whole processes, and the calibration file.
`--large` adds a 4 GB recording, for which the temporary folder needs room."""
import json
import os
import subprocess
import sys
import tempfile
import timeit
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

import numpy as np

from gnuradio import tddcal


def best(action: Callable[[], object], runs: int = 3) -> float:
    return min(timeit.repeat(action, number=1, repeat=runs))


def seconds(words: str, runs: int = 3) -> float:
    return best(lambda: subprocess.run(["tddcal", *words.split()], check=True,
                                       stdout=subprocess.DEVNULL), runs)


def peak_megabytes(words: str) -> float:
    """Asked of a small parent: a child starts with its parent's high-water mark."""
    probe = ("import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
             "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)")
    output = subprocess.check_output([sys.executable, "-c", probe, "tddcal", *words.split()])
    return int(output.split()[-1]) * 1024 / 1e6


def read_once(file: str) -> None:
    buffer = bytearray(1 << 20)
    with open(file, "rb", buffering=0) as source:
        while source.readinto(buffer):
            pass


def record(name: str, antennas: int, rounds: int) -> float:
    """Makes tx and the named recording, and gives its size in MB."""
    seconds(f"pilots --antennas {antennas} --rounds {rounds} -o tx", 1)
    seconds(f"simulate tx -o {name}", 1)
    return os.path.getsize(f"{name}.sigmf-data") / 1e6


def row(what: str, figure: str, target: str = "") -> dict:
    return {"what": what, "figure": figure, "target": target}


def small_files() -> Iterator[dict]:
    size = record("small", 16, 2)
    start = best(lambda: subprocess.run([sys.executable, "-c", "import numpy"], check=True))
    commands = {"calibrate": "small -o cal.json", "pilots": "--antennas 16 --rounds 2 -o tx",
                "simulate": "tx -o small", "export": "cal.json -o cal.csv",
                "apply": "cal.json small --side receive -o out", "compare": "cal.json cal.json",
                "calibrate --report": "report.html small", "doctor": ""}
    for command, words in commands.items():
        took = seconds(f"{command} {words}")
        yield row(f"tddcal {command}, 16 antennas, 2 rounds ({size:.0f} MB)",
                  f"{took:.2f} s, {took / start:.1f} x starting NumPy",
                  "under 0.5 s" if command == "calibrate" else "")


def long_files() -> Iterator[dict]:
    record("short", 16, 12)
    size = record("long", 16, 120)
    read = best(lambda: read_once("long.sigmf-data"))
    commands = {"calibrate": "long -o cal.json", "pilots": "--antennas 16 --rounds 120 -o tx",
                "simulate": "tx -o out", "apply": "cal.json long --side receive -o out"}
    took = {command: seconds(f"{command} {words}", 2) for command, words in commands.items()}
    for command, time in took.items():
        yield row(f"tddcal {command}, 16 antennas, {size:.0f} MB",
                  f"{size / time:.0f} MB/s, {time / read:.1f} reads of the file")
    yield row("tddcal calibrate, 120 rounds against 12",
              f"{took['calibrate'] / seconds('calibrate short -o cal.json'):.1f} x the time",
              "at most 12")
    yield row(f"tddcal calibrate, peak memory on {size:.0f} MB",
              f"{peak_megabytes('calibrate long'):.0f} MB")


def calibration_file() -> Iterator[dict]:
    array = tddcal.Simulator(tddcal.Coupling("rayleigh", 64))
    estimate = tddcal.solve(array.observe(np.linspace(-4e6, 4e6, 1200)))
    save = best(lambda: tddcal.save("cal.json", estimate))
    load = best(lambda: tddcal.load("cal.json"))
    plain = best(lambda: json.loads(Path("cal.json").read_bytes()))
    yield row(f"calibration file, 64 x 1,200 ({os.path.getsize('cal.json') / 1e6:.1f} MB)",
              f"save {save * 1e3:.0f} ms, load {load * 1e3:.0f} ms "
              f"({load / plain:.1f} x json.loads)")


def large_file() -> Iterator[dict]:
    size = record("large", 16, 1000)
    yield row(f"tddcal calibrate --report, peak memory on {size / 1e3:.1f} GB",
              f"{peak_megabytes('calibrate large -o cal.json --report report.html'):.0f} MB",
              "under 500 MB")


@contextmanager
def scratch_folder() -> Iterator[None]:
    home = Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            yield
        finally:
            os.chdir(home)


def run(large: bool = False) -> list[dict]:
    with scratch_folder():
        return [*small_files(), *long_files(), *calibration_file(),
                *(large_file() if large else ())]


if __name__ == "__main__":
    for result in run("--large" in sys.argv):
        print(" | ".join(result.values()))
