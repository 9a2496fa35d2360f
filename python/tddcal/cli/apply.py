# SPDX-License-Identifier: GPL-3.0-or-later
"""tddcal apply: corrects a recording with a calibration."""
import argparse
from itertools import chain
from typing import Any, Iterable, Iterator

import numpy as np

from .. import _core
from ..pilot_check import check_recording, infer_schedule
from ..recordings import Recording, embedded_schedule, open_recording, read_schedule, read_setup
from ..recordings.datetime_offsets import align_by_datetime
from ..recordings.writer import pair_names, write_sigmf
from ..results.summary import load_usable
from ..text import blaming, checked_names
from . import options
from .progress import Progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("calibration", help="from tddcal calibrate")
    parser.add_argument("recordings", nargs="+", metavar="RECORDING", help="in antenna order")
    parser.add_argument("--side", required=True, choices=["receive", "transmit"],
                        help="multiply received samples by f, or divide those to be sent by f")
    parser.add_argument("-o", "--output", required=True, metavar="STEM",
                        help="writes STEM.sigmf-data and STEM.sigmf-meta")
    parser.add_argument("--reach", type=options.whole, default=256, metavar="SAMPLES",
                        help="of the filters, either way (default 256)")
    parser.add_argument("--schedule", metavar="FILE",
                        help="of any pilots in the recording, against which the calibration is "
                             "checked (default: the recording's, or the calibration's subcarriers)")
    options.add_recording_arguments(parser)


def find_schedule(args: argparse.Namespace, calibration: Any, recording: Recording) -> Any:
    """The schedule of the pilots that the recording may hold, or None."""
    if args.side == "transmit":  # samples that are yet to be sent say nothing about the array
        return None
    if args.schedule:
        return read_schedule(args.schedule)
    if "schedule" in recording.extension:
        return embedded_schedule(recording.extension, recording.label)
    return infer_schedule(calibration)


def corrected(corrector: Any, chunks: Iterable[np.ndarray], channels: int) -> Iterator[np.ndarray]:
    """Without the filters' delay, so that each sample keeps its place."""
    early = corrector.delay
    for chunk in chain(chunks, [np.zeros((channels, corrector.delay), np.complex64)]):
        yield corrector.process(chunk)[:, early:]
        early = max(0, early - chunk.shape[1])


def run(args: argparse.Namespace) -> int:
    calibration = load_usable(args.calibration)
    antennas = len(calibration.usable)
    recording = open_recording(args.recordings, antennas, args.datatype)
    recording.check_channels(antennas, args.calibration)
    if "corrected" in recording.extension:
        raise ValueError(f"{recording.label} is already corrected; give the original recording")
    data, meta = pair_names(args.output)
    options.protect([*recording.files, args.calibration, args.schedule], data, meta)
    names = checked_names(recording.extension.get("antenna_map"), antennas)
    table, carrier = _core.CalibrationTable.load(args.calibration), recording.captures[0][0].carrier
    if len(table.entries) > 1 and carrier:
        with blaming(args.calibration):
            calibration = table.select(read_setup(recording, carrier, names))
    rate = recording.sample_rate or calibration.setup.sample_rate

    corrector = _core.StreamCorrector(antennas, args.side, args.reach)
    with blaming(f"{args.calibration} does not apply to {recording.label}"):
        for carrier in {capture[0].carrier for capture in recording.captures}:
            corrector.load(calibration, read_setup(recording, carrier, names))
        schedule = find_schedule(args, calibration, recording)
        if schedule:
            align_by_datetime(recording, schedule)
        checked_count = check_recording(calibration, recording, schedule) if schedule else 0
    loaded_fractions = (0.0,) * antennas
    extension = recording.extension | {"corrected": args.side, "gain": corrector.gain}
    with (write_sigmf(args.output, antennas, rate, f"Corrected on the {args.side} side", extension)
          as writer, Progress("Correcting", recording.length * antennas) as progress):
        for capture in recording.captures:
            if args.side == "receive" and rate and capture[0].fractions != loaded_fractions:
                loaded_fractions = capture[0].fractions
                delayed = calibration.copy()  # f holds for samples that are taken together
                _core._add_delays(delayed, [fraction / rate for fraction in loaded_fractions])
                corrector.load(delayed, _core.RadioSetup(sample_rate=rate))
            writer.start_capture(capture[0].index, capture[0].carrier, capture[0].unix_time)
            chunks = progress.counting(recording.chunks(capture, not args.allow_nan))
            for samples in corrected(corrector, chunks, antennas):
                writer.write(samples)

    print(f"Wrote {data} and {meta}: {antennas} channels of {writer.length} samples, with a common "
          f"gain of {20 * np.log10(corrector.gain):.1f} dB.")
    if checked_count:
        print(f"{checked_count} round(s) of pilots in the recording confirm the calibration.")
    if not calibration.usable.all():
        print("Muted as unusable: antenna", *np.flatnonzero(~calibration.usable))
    if corrector.limited:
        print(f"{corrector.limited} samples were scaled down to full scale; lower the input level.")
    for note in recording.notes:
        print(note)
    return 0
