# SPDX-License-Identifier: GPL-3.0-or-later
"""How a calibration changes: between two files, and over the rounds of a recording."""
from typing import Any

import numpy as np

from .band import Band, decibels, mean_known

MAX_POINTS = 256


def common_reference(before: Any, after: Any) -> int:
    both = before.usable & after.usable
    if both.sum() < 2:
        raise ValueError("fewer than two antennas are usable in both calibrations")
    preferred = (before.reference, after.reference, np.argmax(both))
    return int(next(antenna for antenna in preferred if both[antenna]))


def shared_rows(before: Any, after: Any) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each that have the same frequency, and converged in both."""
    if len(before.frequencies) and len(after.frequencies):
        _, first, second = np.intersect1d(np.round(before.frequencies, 3),
                                          np.round(after.frequencies, 3), return_indices=True)
    elif len(before.f) == len(after.f) and len(before.frequencies) == len(after.frequencies):
        first = second = np.arange(len(before.f))
    else:
        raise ValueError("rows without frequencies compare only with as many rows of that kind")
    good = before.converged[first] & after.converged[second]
    if not good.any():
        raise ValueError("the calibrations share no frequency; make both with the same schedule")
    return first[good], second[good]


def change(before: Any, after: Any) -> Band:
    """f after over f before, against a reference that both can use."""
    if len(before.usable) != len(after.usable):
        raise ValueError(f"one calibration has {len(before.usable)} antennas, and the other "
                         f"{len(after.usable)}")
    reference = common_reference(before, after)
    first, second = shared_rows(before, after)
    ratios, variance = [], np.zeros(())
    for estimate, rows in ((before, first), (after, second)):
        f = np.where(estimate.usable, estimate.f[rows], np.nan)
        own = (estimate.std[rows] / np.abs(f)) ** 2 / 2
        with np.errstate(invalid="ignore"):
            ratios.append(f / f[:, [reference]])
        variance = variance + own + own[:, [reference]]
    variance[:, reference] = 0
    has_frequencies = len(before.frequencies) > 0
    with np.errstate(invalid="ignore"):
        return Band(before.frequencies[first] if has_frequencies else first, has_frequencies,
                    ratios[1] / ratios[0], np.sqrt(variance))


class History:
    """Each antenna's mean change since the first round. Past max_point_count, every second point
    is dropped and the spacing doubles, so that memory is bounded and the run stays in view."""

    def __init__(self, max_point_count: int = MAX_POINTS) -> None:
        self._max_point_count = max_point_count
        self.seconds: list[float] = []
        self.changes: list[np.ndarray] = []  # complex, per antenna
        self._first: Any = None
        self._start_seconds = 0.0
        self._seen = 0
        self._spacing = 1

    def add(self, estimate: Any, seconds: float | None = None) -> None:
        """`seconds` is the time of the estimate; by default that of the stream's clock."""
        seconds = estimate.stamp.seconds if seconds is None else seconds
        if self._first is None:
            self._first, self._start_seconds = estimate, seconds
        if self._seen % self._spacing == 0:
            self.seconds.append(seconds - self._start_seconds)
            self.changes.append(self._mean_change(estimate))
        if len(self.seconds) > self._max_point_count:
            del self.seconds[1::2], self.changes[1::2]
            self._spacing *= 2
        self._seen += 1

    def get_duration(self) -> float:
        return max(self.seconds, default=0)

    def get_phase_deg(self) -> np.ndarray:
        """(points, antennas), unwrapped over time; NaN where an antenna was unusable."""
        phases = np.angle(self.changes, deg=True)
        for column in phases.T:
            column[np.isfinite(column)] = np.unwrap(column[np.isfinite(column)], period=360)
        return phases

    def get_gain_db(self) -> np.ndarray:
        return decibels(np.abs(self.changes) ** 2)

    def _mean_change(self, estimate: Any) -> np.ndarray:
        try:
            ratio = change(self._first, estimate).f
        except ValueError:  # nothing in common with the first round: a hole in the plot
            return np.full(len(estimate.usable), np.nan, complex)
        return np.exp(mean_known(np.log(np.abs(ratio))) + 1j * np.angle(ratio.sum(axis=0)))
