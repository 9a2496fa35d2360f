# SPDX-License-Identifier: GPL-3.0-or-later
"""tddcal pilots: the transmit waveform as a SigMF recording."""
import argparse
import shutil
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from ..recordings.recording import chunk_length
from ..recordings.writer import pair_names, write_sigmf
from ..text import checked_names
from . import options
from .progress import Progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, metavar="STEM",
                        help="writes STEM.sigmf-data and STEM.sigmf-meta")
    parser.add_argument("--rounds", type=options.whole, default=1, metavar="N", help="(default 1)")
    options.add_names_argument(parser)
    options.add_schedule_arguments(parser)


def pilot_chunks(schedule: Any, rounds: int) -> Iterator[np.ndarray]:
    step = chunk_length(schedule.antennas)
    for _ in range(rounds):
        for first in range(0, schedule.period_length, step):
            yield schedule.waveform(first, min(step, schedule.period_length - first))


def run(args: argparse.Namespace) -> int:
    schedule = options.schedule_from(args)
    names = checked_names(args.names, schedule.antennas)
    data, meta = pair_names(args.output)
    options.protect([args.schedule], data, meta)
    if args.rounds < 1:
        raise ValueError("--rounds is 0, but it must be at least 1")
    samples = args.rounds * schedule.period_length * schedule.antennas
    size, free = samples * np.complex64().nbytes, shutil.disk_usage(Path(data).parent).free
    if size > free:
        raise ValueError(f"{data} would take {size / 1e9:.3g} GB, and {free / 1e9:.3g} GB are "
                         "free; ask for fewer rounds or a shorter period")
    with (write_sigmf(args.output, schedule.antennas, schedule.sample_rate, "Calibration pilots",
                      {"schedule": schedule, "antenna_map": names}) as writer,
          Progress("Writing", samples) as progress):
        for chunk in progress.counting(pilot_chunks(schedule, args.rounds)):
            writer.write(chunk)
    print(f"Wrote {data} and {meta}: {schedule.antennas} channels, {args.rounds} round(s) of "
          f"{schedule.round_length} samples ({schedule.airtime * 1e3:.3g} ms).")
    return 0
