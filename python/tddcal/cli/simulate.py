# SPDX-License-Identifier: GPL-3.0-or-later
"""tddcal simulate: what a simulated array receives while it sends a pilot recording."""
import argparse
from typing import Any

import numpy as np

from .. import _core
from ..recordings import open_with_schedule
from ..recordings.writer import pair_names, write_sigmf
from ..text import blaming, checked_names
from . import options
from .progress import Progress

MARGIN = 1000  # samples of silence before and after, as around any real capture


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pilots", nargs="+", help="the recording to send, from tddcal pilots")
    parser.add_argument("-o", "--output", required=True, metavar="STEM",
                        help="writes STEM.sigmf-data and STEM.sigmf-meta")
    parser.add_argument("--schedule", metavar="FILE", help="(default: the recording's own)")
    parser.add_argument("--truth", metavar="FILE", help="also writes the true f, as a calibration")
    parser.add_argument("--carrier", type=options.positive, metavar="HZ")
    add_array_arguments(parser)
    options.add_recording_arguments(parser)


def add_array_arguments(parser: Any) -> None:
    """Adds the simulated array's options to a parser or to a group."""
    parser.add_argument("--coupling", default="rayleigh", metavar="MODEL",
                        help="rayleigh (default), line, panel or a Touchstone file")
    parser.add_argument("--snr", type=float, default=30, metavar="DB",
                        help="mean link power over noise, on a subcarrier (default 30)")
    parser.add_argument("--skew", type=float, default=2, metavar="SAMPLES",
                        help="each chain's delay is within this, either way (default 2)")
    parser.add_argument("--fault", action="append", default=[], metavar="KIND[:ANTENNA[:VALUE]]",
                        help="may be repeated: " + ", ".join(_core.Fault.names()))
    parser.add_argument("--seed", type=options.whole, default=0, metavar="N")


def parse_fault(text: str) -> Any:
    """KIND:ANTENNA:VALUE:SOURCE:FREQUENCY, where any but the first may be empty or left off."""
    with blaming(f"--fault {text}"):
        return _core.Fault.parse(text)


def true_calibration(array: Any, frequencies: np.ndarray, setup: Any) -> Any:
    truth = _core.Estimate()
    truth.f, truth.frequencies = array.true_f(frequencies), frequencies
    truth.std = np.zeros(truth.f.shape)
    truth.converged, truth.usable = np.ones(len(frequencies), bool), np.ones(array.antennas, bool)
    truth.method, truth.setup = "truth", setup
    return truth


def run(args: argparse.Namespace) -> int:
    sent, schedule = open_with_schedule(args.pilots, args.schedule, args.datatype)
    data, meta = pair_names(args.output)
    options.protect([*sent.files, args.schedule, args.coupling], data, meta, args.truth)
    antennas, rate = schedule.antennas, schedule.sample_rate
    names = checked_names(sent.extension.get("antenna_map"), antennas)
    array = _core.Simulator(
        _core.Coupling(args.coupling, antennas, rate, args.carrier, args.seed), schedule=schedule,
        snr_db=args.snr, skew=args.skew, seed=args.seed)
    array.set_faults([parse_fault(text) for text in args.fault])

    silence = np.zeros((antennas, MARGIN), np.complex64)
    with (write_sigmf(args.output, antennas, rate, f"Simulated array at {args.snr:g} dB SNR",
                      {"schedule": schedule, "antenna_map": names}) as writer,
          Progress("Simulating", sent.length * antennas) as progress):
        writer.start_capture(carrier=args.carrier)
        writer.write(array.transmit(silence, flush=False))
        for capture in sent.captures:
            for chunk in progress.counting(sent.chunks(capture, not args.allow_nan)):
                writer.write(array.transmit(chunk, flush=False))
        writer.write(array.transmit(silence))
    if args.truth:
        _core.save(args.truth, true_calibration(array, schedule.frequencies,
                                                _core.RadioSetup(args.carrier, rate, names)))
    print(f"Wrote {data} and {meta}: {antennas} channels of {writer.length} samples.")
    return 0
