# SPDX-License-Identifier: GPL-3.0-or-later
"""The experiments behind tddcal figures. Each yields the points of its curves."""
from typing import Iterator, NamedTuple

import numpy as np

from .. import _core
from ..api import calibrate, crb, mcrb, mcrb_block_diagonal, misalignment
from .trial import band_bound, band_error, decibels

ANTENNAS = 16
CONVERGENCE_SNR_DB = 10
SWEEPS = 300
PAPER_SNRS_DB = range(-5, 35, 5)
BAND_SNRS_DB = range(0, 45, 5)


class Point(NamedTuple):
    curve: str
    x: float
    mse_db: float = np.nan  # E |f - true f|^2 over all antennas, with f[0] = 1
    misalignment_db: float = np.nan
    converged: float = np.nan  # share of the trials; all of them count in the errors


class PaperArray:
    """One draw of the paper's array: flat Rayleigh coupling, and chains with delta = 0.5."""

    def __init__(self, seed: int, trials: int) -> None:
        self._array = _core.Simulator(_core.Coupling.rayleigh(ANTENNAS, taps=1, seed=seed),
                                      gain_spread=0.5, skew=0, echoes=0, seed=seed)
        self._rows = np.arange(trials, dtype=float)  # on a flat array, each row is a new trial
        self.f, self.H = self._array.true_f([0])[0], self._array.channel([0])[0]

    def observe(self, snr_db: float) -> tuple[np.ndarray, float]:
        self._array.set_snr(snr_db)
        return self._array.observe(self._rows).Y, self._array.noise_var

    def point(self, curve: str, x: float, f: np.ndarray, converged: np.ndarray) -> Point:
        return Point(curve, x, decibels(np.mean(np.sum(abs(f - self.f) ** 2, axis=-1))),
                     decibels(np.mean(misalignment(f, self.f))), float(np.mean(converged)))

    def bounds(self, x: float, noise_var: float) -> Iterator[Point]:
        truth = (self.f, self.H, noise_var)
        yield Point("CRB", x, decibels(np.trace(crb(*truth)).real),
                    decibels(np.trace(crb(*truth, constraint="npc")).real
                             / np.vdot(self.f, self.f).real))
        yield Point("CRB, known channel", x,
                    decibels(np.trace(crb(*truth, known_channel=True)).real))
        for name, bound in (("mCRB", mcrb), ("mCRB, block diagonal", mcrb_block_diagonal)):
            try:
                yield Point(name, x, decibels(np.trace(bound(*truth)).real))
            except ValueError:  # VB has no fixed point near the truth at this SNR
                yield Point(name, x)


def convergence(seed: int, trials: int) -> Iterator[list[Point]]:
    """Figure 2: the sweeps as printed, and VB by Newton steps, all started from Rogalin."""
    array = PaperArray(seed, trials)
    Y, noise_var = array.observe(CONVERGENCE_SNR_DB)
    initial = calibrate(Y, "rogalin", noise_var).f
    for name, method, sweeps in (("AML", "aml", True), ("AMAP", "amap", True), ("EM", "em", True),
                                 ("EC-VB", "ec-vb", True), ("VB", "vb", True),
                                 ("VB, Newton steps", "vb", False)):
        found = calibrate(Y, method, noise_var, sweeps=sweeps, history=True, max_iterations=SWEEPS,
                          initial=initial)
        history = found.history
        yield [array.point(name, step, history[min(step, len(history) - 1)],
                           found.converged & (found.iterations <= step))
               for step in range(SWEEPS + 1)]
    yield [point for step in (0, SWEEPS) for point in array.bounds(step, noise_var)]


def against_snr(seed: int, trials: int) -> Iterator[list[Point]]:
    """Figure 3: every estimator at its fixed point."""
    array = PaperArray(seed, trials)
    methods = {"Argos": "argos", "Rogalin": "rogalin", "AML": "aml", "AMAP": "amap", "EM": "em",
               "EC-VB": "ec-vb", "VB": "vb"}
    for snr_db in PAPER_SNRS_DB:
        Y, noise_var = array.observe(snr_db)
        found = {name: calibrate(Y, method, noise_var) for name, method in methods.items()}
        yield [*(array.point(name, snr_db, one.f, one.converged) for name, one in found.items()),
               *array.bounds(snr_db, noise_var)]


def whole_band(seed: int, trials: int) -> Iterator[list[Point]]:
    """Three-tap Rayleigh coupling and chains with skew and echoes, on 600 subcarriers."""
    plan = _core.Schedule(ANTENNAS, fft_size=1024, subcarriers=600)
    arrays = [_core.Simulator(_core.Coupling.rayleigh(ANTENNAS, seed=draw), seed=draw)
              for draw in range(seed, seed + max(1, trials // 100))]
    methods = {"Argos": "argos", "Rogalin": "rogalin", "AML": "aml", "VB": "vb", "sbl": "sbl"}
    for snr_db in BAND_SNRS_DB:
        for array in arrays:
            array.set_snr(snr_db)
        errors = {name: [band_error(array, plan.layout, plan.frequencies, method)
                         for array in arrays] for name, method in methods.items()}
        errors["CRB"] = [band_bound(array, plan.layout, plan.frequencies[::10]) for array in arrays]
        yield [Point(name, snr_db, misalignment_db=decibels(np.mean(values)))
               for name, values in errors.items()]
