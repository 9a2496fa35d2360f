# SPDX-License-Identifier: GPL-3.0-or-later
"""Is the stated error honest, or does the alarm fire, under each imperfection of a radio?"""
import itertools
import sys

import numpy as np

from common import row
from gnuradio import tddcal

IMPERFECTIONS = {
    "iq_image": [(db, None) for db in (-45, -35, -25, -15)],
    "compression": [(amplitude, None) for amplitude in (2, 1, 0.6, 0.4, 0.25)],
    "phase_noise": list(itertools.product((0.1, 0.5, 2), (1e2, 1e3, 1e4, 1e6))),
}
ARRAYS = [(8, "rayleigh", "single"), (16, "panel", "single"), (16, "rayleigh", "orthogonal")]
SNRS_DB = (20, 35)
HONEST_DB = 3  # measured over stated error


def trial(fault: tddcal.Fault, antennas: int, coupling: str, grouping: str, snr_db: float,
          rounds: int, seed: int) -> tuple[float, float] | None:
    """(measured, stated) mean squared error of the last estimate; None if there is an alarm."""
    schedule = tddcal.Schedule(antennas, grouping=grouping)
    array = tddcal.Simulator(tddcal.Coupling(coupling, antennas, seed=seed), schedule=schedule,
                             snr_db=snr_db, seed=seed)
    array.set_faults([fault])
    stacker, tracker, estimate = tddcal.Stacker(schedule), tddcal.Tracker(), None
    sent = np.pad(np.tile(schedule.waveform(), rounds), [(0, 0), (500, 500)])
    for event in stacker.push(array.transmit(sent)) + stacker.flush():
        if event.observation:
            estimate = tracker.update(tddcal.solve(event.observation))
    if not estimate or not estimate.valid or tddcal.assess(estimate).alarm:
        return None
    truth = array.true_f(schedule.frequencies, estimate.reference)
    return (np.mean(abs(estimate.f / truth - 1) ** 2), np.mean(abs(estimate.std / truth) ** 2))


def cases(kind: str, rounds: int, seeds: range) -> list[tuple[str, float, float, float]]:
    """(setting, share that passed quietly, their error in dB, and that over the stated one)."""
    found = []
    for (value, hz), array, snr_db in itertools.product(IMPERFECTIONS[kind], ARRAYS, SNRS_DB):
        fault = tddcal.Fault(kind, value=value, frequency=hz)
        quiet = [errors for seed in seeds
                 if (errors := trial(fault, *array, snr_db, rounds, seed))]
        measured, stated = 10 * np.log10(np.mean(quiet, axis=0)) if quiet else (np.nan, np.nan)
        setting = f"{value:g}" + (f" within {hz:g} Hz" if hz else "")
        found.append((f"{setting}, {' '.join(map(str, array))}, {snr_db} dB",
                      len(quiet) / len(seeds), measured, measured - stated))
    return found


def run(verbose: bool = False) -> list[dict]:
    rows = []
    for kind, (rounds, seeds) in itertools.product(IMPERFECTIONS, [(1, 6), (10, 2)]):
        found = cases(kind, rounds, range(100, 100 + seeds))
        for case in found if verbose else []:
            print(kind, rounds, "{:52} quiet {:4.0%}, error {:.1f} dB, {:+.1f} over".format(*case))
        worst = max(found, key=lambda case: np.nan_to_num(case[3], nan=-np.inf))
        rows.append(row(f"{kind}, {rounds} round(s): worst error over std without an alarm",
                        f"{worst[3]:+.1f} dB ({worst[0]})", f"{HONEST_DB} dB"))
    return rows


if __name__ == "__main__":
    print(*run("-v" in sys.argv), sep="\n")
