# SPDX-License-Identifier: GPL-3.0-or-later
"""tddcal compare: the drift between two calibrations, or over a series."""
import argparse

from ..results.comparison import (DRIFT_COLUMNS, SERIES_COLUMNS, SIGMAS, compare, list_files,
                                  load_series)
from ..results.summary import as_json
from ..results.table import print_antennas
from ..text import blaming, format_duration, printable
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("calibrations", nargs="+", metavar="CALIBRATION",
                        help="two or more files of the same array, or directories of them")
    parser.add_argument("--carrier", type=options.positive, metavar="HZ",
                        help="use only the calibrations, or table entries, at this carrier")
    parser.add_argument("--report", metavar="FILE",
                        help="also write the last one's report, with the drift of the series")
    parser.add_argument("--json", action="store_true", help="print JSON instead of the table")


def run(args: argparse.Namespace) -> int:
    options.protect([file for name in args.calibrations for file in list_files(name)], args.report)
    series = load_series(args.calibrations, args.carrier)
    label = " to ".join(dict.fromkeys([args.calibrations[0], args.calibrations[-1]]))
    with blaming(label):
        drift = compare(series)
    if args.report:
        from ..results.report import write_report  # Matplotlib is slow to load

        write_report(args.report, series, label)
    if args.json:
        print(as_json(drift))
        return 0
    changed_count = sum(row["status"] == "changed" for row in drift["antennas"])
    print(f"{changed_count} of {len(drift['antennas'])} antennas changed by more than {SIGMAS} "
          f"times their noise, against antenna {drift['reference']}.")
    print_antennas(drift["antennas"], DRIFT_COLUMNS)
    if "series" in drift:
        print(f"Over all {len(series)} calibrations:")
        print_antennas(drift["antennas"], SERIES_COLUMNS)
    print(f"Misalignment: {drift['misalignment_db']:.1f} dB over {drift['rows']} rows")
    if drift["seconds_apart"] is not None:
        print(f"Time apart:   {format_duration(drift['seconds_apart'])}")
    if drift["setup_mismatch"]:
        print("The setups differ, so this is not drift alone:", printable(drift["setup_mismatch"]))
    return 0
