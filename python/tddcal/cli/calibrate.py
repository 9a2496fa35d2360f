# SPDX-License-Identifier: GPL-3.0-or-later
"""tddcal calibrate: a calibration from a recording of pilots, or from measured links."""
import argparse
import os
from contextlib import ExitStack
from functools import partial

from .. import _core
from ..results.summary import as_json
from ..text import blaming
from ..workflows import CalibrationResult, calibrate_file
from . import options
from .progress import Progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recordings", nargs="+", metavar="RECORDING",
                        help="SigMF, raw or file_meta_sink files, in antenna order; or one link "
                             "file: .npy, .npz, .mat, .h5, .csv or Touchstone")
    parser.add_argument("--schedule", metavar="FILE",
                        help="a schedule file, or SigMF that has one (default: the recording's)")
    parser.add_argument("-o", "--output", metavar="FILE",
                        help="where to save the calibration, or a table for several carriers")
    parser.add_argument("--table", metavar="FILE",
                        help="add each carrier's calibration to this table, which may exist")
    parser.add_argument("--history", metavar="DIRECTORY",
                        help="also save a dated copy there, for tddcal compare")
    parser.add_argument("--report", metavar="FILE", help="also write a report, as one HTML page")
    parser.add_argument("--json", action="store_true", help="print JSON instead of the table")
    parser.add_argument("--strict", action="store_true",
                        help="fail, and save no calibration, if there is any warning")
    parser.add_argument("--method", default="sbl", choices=_core.method_names(),
                        help="the estimator (default sbl)")
    parser.add_argument("--reference", type=options.whole, default=0, metavar="N",
                        help="the antenna whose f is 1 (default 0)")
    parser.add_argument("--carrier", type=options.positive, metavar="HZ",
                        help="selects one of a recording's carriers, or gives one not stated")
    options.add_names_argument(parser)

    samples = parser.add_argument_group("recordings")
    options.add_recording_arguments(samples)
    samples.add_argument("--full-scale", type=options.positive, default=0.0, metavar="X",
                         help="the I or Q at which the receivers clip (default: found from "
                              "flat tops)")
    samples.add_argument("--max-skew", type=options.whole, default=0, metavar="SAMPLES",
                         help="how far apart the channels may start (default: half a round)")
    links = parser.add_argument_group("link files")
    links.add_argument("--variable", metavar="NAME", help="the array of links (default Y)")
    links.add_argument("--axes", metavar="ORDER",
                       help="its axes, from round, k, rx, tx and iq; such as rx,tx,k")


def save_results(args: argparse.Namespace, result: CalibrationResult) -> None:
    """Whatever can fail on bad input comes before the first file is replaced."""
    has_table = args.table and os.path.exists(args.table)
    table = _core.CalibrationTable.load(args.table) if has_table else _core.CalibrationTable()
    for outcome in result.outcomes if args.table else []:
        with blaming(args.table):
            if not table.store_unless_worse(outcome.estimate):
                outcome.notes.append(f"{args.table} keeps its earlier entry, which has no warning.")
    for outcome in result.outcomes if args.history else []:
        _core.save_to_history(args.history, outcome.estimate)
    if args.table:
        table.save(args.table)
    if args.output:
        result.save(args.output)


def run(args: argparse.Namespace) -> int:
    result = calibrate_file(
        args.recordings, args.schedule, method=args.method, reference=args.reference,
        carrier=args.carrier, names=args.names, datatype=args.datatype, full_scale=args.full_scale,
        max_skew=args.max_skew, allow_nan=args.allow_nan, variable=args.variable, axes=args.axes,
        require_last=bool(args.output or not args.table),
        on_open=lambda inputs: options.protect([*inputs, args.schedule], args.output, args.report,
                                               args.table),
        make_progress=partial(Progress, "Calibrating"))
    warnings = result.failures + [
        f"{outcome.source}: {' '.join(report.reasons)}" for outcome in result.outcomes
        if (report := _core.assess(outcome.estimate)).alarm]
    is_rejected = args.strict and warnings
    with ExitStack() as pending:  # the report replaces an earlier one only if all else succeeds
        if args.report and not (is_rejected and os.path.exists(args.report)):
            from ..results.report import render  # Matplotlib is slow to load

            draft = pending.enter_context(_core.FileReplacement(args.report))
            draft.write_bytes(render(result.outcomes[-1]))
        if not is_rejected:
            save_results(args, result)
    if is_rejected:
        raise ValueError(f"not saved, because of --strict: {' '.join(warnings)}")
    summary = result.get_summary()
    if args.json:
        print(as_json(summary))
        return 0
    from ..results.table import print_summary

    for each in *summary.get("other_carriers", []), summary:
        if "other_carriers" in summary:
            print(f"\nAt {each['carrier'] / 1e6:.10g} MHz:")
        print_summary(each)
    return 0
