# SPDX-License-Identifier: GPL-3.0-or-later
"""The tddcal command. Each subcommand is a module here with add_arguments() and run()."""
import argparse
import sys
from importlib import import_module
from typing import Sequence

from ..build_info import VERSION
from ..text import printable

COMMANDS: dict[str, str] = {
    "demo": "calibrate a simulated array, and show what that does for its beams",
    "live": "calibrate UHD, Soapy or simulated radios, round after round",
    "pilots": "write the pilot waveform as a SigMF recording",
    "simulate": "send a pilot recording through a simulated array",
    "calibrate": "calibrate from a recording of pilots, or from measured links",
    "export": "write a calibration as CSV, .npz or .mat",
    "apply": "correct a recording with a calibration",
    "compare": "show the drift between two calibrations, or over a series",
    "plan": "compare schedules by airtime and predicted error, and write the best",
    "figures": "redraw the paper's figures, and compare the estimators on a band",
    "doctor": "check the installation or a radio, and say how to fix it",
}

INTERRUPTED = 130  # the shell's status for Ctrl-C


def build_parser(chosen: str | None) -> argparse.ArgumentParser:
    """Only the chosen command is imported, which keeps every command quick to start."""
    parser = argparse.ArgumentParser(
        prog="tddcal", description="Over-the-air reciprocity calibration of TDD antenna arrays.",
        epilog="'tddcal COMMAND --help' lists a command's options.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {VERSION}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:
            import_module(f".{name}", __name__).add_arguments(command)
    return parser


def explain(error: Exception) -> str:
    """One line that names the file, where the error has one."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "out of memory; use fewer antennas, subcarriers or repetitions"
    return " ".join(str(error).splitlines())


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    args = build_parser(words[0] if words else None).parse_args(words)
    try:
        return int(import_module(f".{args.command}", __name__).run(args))
    except (ValueError, OSError, MemoryError) as error:
        print(f"tddcal {args.command}: {printable(explain(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
