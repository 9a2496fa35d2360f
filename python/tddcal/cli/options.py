# SPDX-License-Identifier: GPL-3.0-or-later
"""Options that several commands share."""
import argparse
import math
import os
from pathlib import Path
from typing import Any, Iterable

from .. import _core
from ..recordings import read_schedule, sigmf
from ..recordings.writer import pair_names

SCHEDULE_OPTIONS: dict[str, tuple[type, str]] = {
    "antennas": (int, "how many there are"),
    "sample_rate": (float, "samples per second"),
    "grouping": (str, "who transmits together: " + ", ".join(_core.Grouping.preset_names())),
    "group_size": (int, "antennas per group, for the orthogonal grouping"),
    "fft_size": (int, "samples per OFDM symbol"),
    "subcarriers": (int, "how many carry pilots"),
    "cyclic_prefix": (int, "in samples"),
    "guard": (int, "samples of silence between bursts"),
    "repetitions": (int, "symbol pairs per burst; the SNR grows in proportion"),
    "amplitude": (float, "of the largest sample; full scale is 1"),
    "period": (float, "seconds from one round to the next"),
    "check_slots": (int, "groups that transmit again at the end of a round"),
}


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a positive number")
    return float(text)


def whole(text: str) -> int:
    """Not negative, and within a C++ int."""
    if not 0 <= int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"{text} is not from 0 to {2**31 - 1}")
    return int(text)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_schedule_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("schedule", "Give --antennas, or --schedule alone.")
    group.add_argument("--schedule", metavar="FILE", help="a schedule file, or SigMF that has one")
    for name, (kind, text) in SCHEDULE_OPTIONS.items():
        group.add_argument(flag(name), type=whole if kind is int else kind, help=text,
                           metavar="NAME" if kind is str else "N")


def schedule_from(args: argparse.Namespace) -> Any:
    given = {name: value for name in SCHEDULE_OPTIONS if (value := getattr(args, name)) is not None}
    if args.schedule and given:
        raise ValueError(f"--schedule already sets {flag(next(iter(given)))}; give only one")
    if not args.schedule and "antennas" not in given:
        raise ValueError("give --antennas or --schedule")
    return read_schedule(args.schedule) if args.schedule else _core.Schedule(**given)


def add_recording_arguments(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--datatype", default="cf32", metavar="TYPE",
                        help="of raw files: cf32 (default), ci16, cu8, ci16_be and so on; "
                             "add _planar for one whole channel after another")
    parser.add_argument("--allow-nan", action="store_true",
                        help="go on past samples that are NaN or infinite")


def add_names_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--names", metavar="A,B,...", help="the antennas' names, in channel order",
                        type=lambda text: [name.strip() for name in text.split(",")])


def sigmf_pair(name: str | os.PathLike) -> tuple[Path, ...]:
    source = sigmf.resolve(Path(name))
    return pair_names(source) if source and source.suffix == sigmf.META else ()


def protect(inputs: Iterable[str | os.PathLike | None],
            *outputs: str | os.PathLike | None) -> None:
    """Refuses an output that would replace an input or another output, or cannot be written."""
    taken = {os.path.realpath(path) for name in inputs if name
             for path in (name, *sigmf_pair(name))}
    for name in [name for name in outputs if name]:
        path = Path(os.path.realpath(name))
        if str(path) in taken:
            raise ValueError(f"{name} is also an input or another output; choose another name")
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(f"cannot write {name}: name a file in a directory that exists")
        _core.FileReplacement(name)  # raises now for a read-only file or a symlink loop
        taken.add(str(path))
