# SPDX-License-Identifier: GPL-3.0-or-later
"""tddcal plan: which schedule gives the least error in an airtime, or an error in the least."""
import argparse
import json
import math
from typing import Any

import numpy as np

from .. import _core
from ..studies.planner import Candidate, Planner, groupings
from ..studies.trial import decibels
from . import options
from .progress import Progress

NUMEROLOGY = ("sample_rate", "fft_size", "subcarriers", "cyclic_prefix", "guard", "amplitude")
METHODS = ("sbl", "aml")  # those that suit every grouping and converge in bounded time


def finite(text: str) -> float:
    if not abs(float(text)) <= 200:
        raise argparse.ArgumentTypeError(f"{text} is not from -200 to 200 dB")
    return float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--antennas", type=options.whole, metavar="N",
                        help="(default with a calibration: its own)")
    parser.add_argument("--coupling", default="panel", metavar="MODEL",
                        help="panel (default), line, rayleigh, a Touchstone file, or an earlier "
                             "calibration (.json)")
    parser.add_argument("--snr", type=finite, metavar="DB",
                        help="mean link power over noise on a subcarrier, with one repetition "
                             "(default: 30, or what the calibration measured)")
    goal = parser.add_mutually_exclusive_group(required=True)
    goal.add_argument("--airtime", type=options.positive, metavar="SECONDS",
                      help="the most that a round may take")
    goal.add_argument("--error", type=finite, metavar="DB",
                      help="the misalignment to reach in one round, such as -40")
    parser.add_argument("--method", choices=METHODS, default="sbl", help="(default sbl)")
    parser.add_argument("-o", "--output", metavar="FILE", help="writes the best schedule")
    parser.add_argument("--json", action="store_true", help="prints JSON in place of the table")
    parser.add_argument("--carrier", type=options.positive, metavar="HZ")
    parser.add_argument("--seed", type=options.whole, default=0, metavar="N")
    for name in NUMEROLOGY:
        kind, text = options.SCHEDULE_OPTIONS[name]
        parser.add_argument(options.flag(name), type=options.whole if kind is int else kind,
                            help=text, metavar="N")


def measured_coupling(file: str, antennas: int | None) -> tuple[Any, float]:
    """The links and the SNR that a calibration saw. Its chains' gains are part of the links."""
    earlier = _core.load(file)
    count = len(earlier.usable)
    if antennas not in (None, count):
        raise ValueError(f"{file} is for {count} antennas, not {antennas}")
    single = earlier.layout is not None and all(len(group) == 1 for group in earlier.layout.groups)
    if not single or not earlier.usable.all() or earlier.channel.shape != (count, count):
        raise ValueError(f"{file} does not hold every link; plan from a calibration with the "
                         "'single' grouping and every antenna usable")
    gain = np.sqrt(abs(earlier.f[earlier.channel_row]))
    return (_core.Coupling.flat(gain[:, None] * earlier.channel * gain),
            decibels(np.nanmean(earlier.link_snr)))


def make_planner(args: argparse.Namespace) -> tuple[Planner, int]:
    given = {name: value for name in NUMEROLOGY if (value := getattr(args, name)) is not None}
    measured, snr_db, chains = None, 30.0, {}
    if args.coupling.lower().endswith(".json"):
        measured, snr_db = measured_coupling(args.coupling, args.antennas)
        chains = {"gain_spread": 0}
    elif args.antennas is None:
        raise ValueError("give --antennas")
    base = _core.Schedule(measured.antennas if measured else args.antennas, **given)
    # Chains are drawn at random. A large array averages over enough of them by itself.
    seeds = range(args.seed, args.seed + min(math.ceil(256 / base.antennas), 32))
    arrays = [_core.Simulator(measured or _core.Coupling(args.coupling, base.antennas,
                                                         base.sample_rate, args.carrier, seed),
                              sample_rate=base.sample_rate, seed=seed, **chains) for seed in seeds]
    snr_db = snr_db if args.snr is None else args.snr
    return Planner(arrays, base, snr_db, args.method), base.antennas


def describe(candidate: Candidate) -> dict[str, Any]:
    plan = candidate.schedule
    return {"grouping": candidate.name, "slots": plan.slots, "repetitions": plan.repetitions,
            "airtime": plan.airtime, "snr_db": candidate.snr_db,
            "bound_db": candidate.bound_db if math.isfinite(candidate.bound_db) else None,
            "error_db": candidate.error_db, "meets_goal": candidate.meets_goal}


def print_table(found: list[Candidate], method: str) -> None:
    print("Misalignment of one round, in dB: the per-subcarrier CRB, and the error to expect.\n")
    print(f"{'Grouping':<22}{'Slots':>6}{'Repetitions':>13}{'Airtime (ms)':>14}{'SNR (dB)':>10}"
          f"{'CRB':>8}{method:>8}")
    for one in found:
        plan = one.schedule
        print(f"{one.name:<22}{plan.slots:>6}{plan.repetitions:>13}{plan.airtime * 1e3:>14.2f}"
              f"{one.snr_db:>10.1f}{one.bound_db:>8.1f}{one.error_db:>8.1f}"
              f"{'' if one.meets_goal else '  misses the goal'}")


def run(args: argparse.Namespace) -> int:
    options.protect([args.coupling], args.output)
    planner, antennas = make_planner(args)
    layouts, found = list(groupings(antennas)), []
    with Progress("Planning", len(layouts), shown_above=0) as progress:
        for name, layout in layouts:
            found.append(planner.within(name, layout, args.airtime) if args.airtime
                         else planner.reaching(name, layout, args.error))
            progress.advance()
    found.sort(key=lambda one: (not one.meets_goal, 0 if args.airtime else one.schedule.airtime,
                                one.error_db))
    if args.json:
        print(json.dumps({"method": args.method, "schedules": [describe(one) for one in found]}))
    else:
        print_table(found, args.method)
    best = found[0]
    if not best.meets_goal:
        shortest = min(one.schedule.airtime for one in found)
        raise ValueError(f"the shortest schedule takes {shortest:.3g} s; allow more --airtime, or "
                         "use a smaller --fft-size" if args.airtime else
                         f"no schedule reaches {args.error:g} dB at this SNR; ask for less")
    if best.error_db > -10:
        raise ValueError("no schedule within the goal calibrates this array; it needs more SNR, "
                         "more airtime or a lower --error")
    if args.output:
        best.schedule.save(args.output)
        if not args.json:
            print(f"\nWrote the first to {args.output}.")
    return 0
