# SPDX-License-Identifier: GPL-3.0-or-later
"""tddcal export: a calibration as CSV, .npz or .mat."""
import argparse

import numpy as np

from .. import _core
from ..results.comparison import load_at_carrier
from ..results.export import FORMATS, QUANTITIES, export
from ..text import blaming
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("calibration", help="from tddcal calibrate")
    parser.add_argument("-o", "--output", required=True, metavar="FILE",
                        help="its ending chooses the format: " + ", ".join(FORMATS))
    parser.add_argument("--as", dest="quantity", choices=list(QUANTITIES), default="f",
                        help="f = t / r multiplies received samples, and 1/f transmitted ones "
                             "(default f)")
    parser.add_argument("--carrier", type=options.positive, metavar="HZ",
                        help="selects the entry of a table (default: its last)")
    grid = parser.add_argument_group("your own FFT grid")
    grid.add_argument("--fft-size", type=options.whole, metavar="N",
                      help="one row per bin, starting at DC")
    grid.add_argument("--shifted", action="store_true", help="start at the lowest frequency")
    grid.add_argument("--sample-rate", type=options.positive, metavar="HZ",
                      help="of that FFT (default: the calibration's)")


def run(args: argparse.Namespace) -> int:
    options.protect([args.calibration], args.output)
    calibration = load_at_carrier(args.calibration, args.carrier)
    with blaming(args.calibration):
        result = export(args.output, calibration, args.quantity, fft_size=args.fft_size,
                        shifted=args.shifted, sample_rate=args.sample_rate)
    rows, antennas = result.values.shape
    print(f"Wrote {args.output} ({_core.describe_setup(calibration.setup)}): {rows} rows x "
          f"{antennas} antennas of {result.variables()['convention']}.")
    if unmeasured := np.sum(~np.isfinite(result.std).any(axis=1)):
        print(f'{unmeasured} rows lie outside what was measured, and have "measured" false.')
    return 0
