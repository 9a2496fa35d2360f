# SPDX-License-Identifier: GPL-3.0-or-later
"""tddcal demo: what calibration does for a simulated array's beams."""
import argparse

import numpy as np
from gnuradio import tddcal
from matplotlib.figure import Figure

from .. import _core
from ..downlink.demonstration import PERFECT, calibrate_once, compare_beams
from ..downlink.users import Users
from ..results.summary import verdict
from . import options

STYLES = [("#222222", ":"), ("#1f66ad", "-"), ("#d9822b", "--"), ("#c62828", "-.")]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--antennas", type=options.whole, default=16, metavar="N",
                        help="(default 16)")
    parser.add_argument("--users", type=options.whole, default=4, metavar="N", help="(default 4)")
    parser.add_argument("--coupling", default="panel", metavar="MODEL",
                        help="panel (default), line, rayleigh or a Touchstone file")
    parser.add_argument("--snr", type=float, default=30, metavar="DB",
                        help="of the calibration: mean link power over noise (default 30)")
    parser.add_argument("--user-snr", type=float, default=15, metavar="DB",
                        help="of a user, if one antenna sent all the power (default 15)")
    parser.add_argument("--seed", type=options.whole, default=0, metavar="N")
    parser.add_argument("-o", "--output", default="tddcal-demo.png", metavar="FILE",
                        help="the plot (default tddcal-demo.png)")


def plot(results: dict[str, np.ndarray], title: str, file: str) -> None:
    figure = Figure(figsize=(8, 4.8), layout="constrained")
    axes = figure.subplots()
    for order, ((name, sinr_db), (colour, line)) in enumerate(zip(results.items(), STYLES)):
        axes.plot(np.sort(sinr_db, axis=None), np.linspace(0, 100, sinr_db.size), line,
                  color=colour, linewidth=2, zorder=10 - order,
                  label=f"{name}: {sinr_db.mean():.1f} dB")
    axes.set(xlabel="SINR (dB)", ylabel="Users and subcarriers below it (%)", title=title)
    axes.set_xlim(left=min(np.percentile(sinr_db, 1) for sinr_db in results.values()) - 1)
    axes.grid(alpha=0.3)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2, frameon=False)
    figure.savefig(file, dpi=120)


def run(args: argparse.Namespace) -> int:
    options.protect([args.coupling], args.output)
    if not abs(args.user_snr) <= 100:
        raise ValueError(f"--user-snr is {args.user_snr}; it must be from -100 to 100")
    schedule = tddcal.Schedule(args.antennas)
    users = Users(schedule, args.users, args.seed)
    array = tddcal.array_simulator(schedule, args.coupling, snr_db=args.snr, seed=args.seed)
    print(f"Calibrating {args.antennas} simulated antennas ({args.coupling} coupling, {args.snr:g} "
          f"dB SNR) with one round of {1e3 * schedule.airtime:.2g} ms.")
    estimate, report, argos = calibrate_once(schedule, array)
    if reason := _core.get_unusable_reason(estimate):
        raise ValueError(f"the calibration is unusable: {reason}")
    print(verdict(estimate, report)[1])

    results = compare_beams(users, array, estimate, argos, args.user_snr)
    title = f"Zero-forcing from {args.antennas} antennas to {args.users} users"
    print(f"\n{title} at {args.user_snr:g} dB SNR. Mean SINR over the band, in dB:\n")
    print(" " * 32 + "".join(f"{f'User {user}':>8}" for user in range(args.users))
          + f"{'Mean':>8}{'Loss':>8}")
    for name, sinr_db in reversed(results.items()):
        row = [*sinr_db.mean(axis=0), sinr_db.mean()]
        print(f"{name:<32}" + "".join(f"{value:8.1f}" for value in row)
              + f"{round(results[PERFECT].mean() - sinr_db.mean(), 2) + 0.0:8.2f}")
    plot(results, title, args.output)
    print(f"\nWrote {args.output}.")
    return 0
