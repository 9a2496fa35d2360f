# SPDX-License-Identifier: GPL-3.0-or-later
"""Each antenna's response in the units of a lab notebook: gain, phase and delay."""
from dataclasses import dataclass
from typing import Any

import numpy as np

DB_PER_NEPER = 20 / np.log(10)


def decibels(power: Any) -> Any:
    with np.errstate(divide="ignore", invalid="ignore"):
        return 10 * np.log10(power)


def mean_known(values: np.ndarray, axis: int | None = 0) -> np.ndarray:
    """The mean without NaNs, and NaN with no warning where nothing is left."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis) / np.sum(~np.isnan(values), axis)


@dataclass(frozen=True)
class Band:
    """The converged rows of a calibration, in order of frequency."""
    positions: np.ndarray  # baseband Hz, or row numbers where the rows are unrelated
    has_frequencies: bool
    f: np.ndarray  # (rows, antennas); NaN for an unusable antenna
    error: np.ndarray  # rms of the log gain in nepers, and equally of the phase in radians
    rough_delay: Any = 0  # seconds per antenna, which settle the whole turns between rows

    @classmethod
    def of(cls, estimate: Any) -> "Band":
        has_frequencies = len(estimate.frequencies) > 0
        positions = estimate.frequencies if has_frequencies else np.arange(len(estimate.f))
        rows = np.flatnonzero(estimate.converged)
        rows = rows[np.argsort(positions[rows])]
        f = np.where(estimate.usable, estimate.f[rows], np.nan)
        with np.errstate(divide="ignore", invalid="ignore"):
            return cls(positions[rows], has_frequencies, f,
                       estimate.std[rows] / np.abs(f) / np.sqrt(2),
                       estimate.delay if len(estimate.delay) else 0)

    @property
    def has_delay(self) -> bool:
        return self.has_frequencies and len(np.unique(self.positions)) > 1

    def gain_db(self) -> np.ndarray:
        return decibels(np.abs(self.f) ** 2)

    def line(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The straight line through each phase: (radians at 0 Hz, delay in s, radians left)."""
        unknown = np.full(self.f.shape[1], np.nan)
        if not self.has_delay:
            phase = np.angle(self.f)
            return phase[0] if len(phase) == 1 else unknown, unknown, phase

        # A rough delay from close neighbours comes off first, so that gaps do not upset unwrapping.
        steps = np.diff(self.positions)
        close = (steps > 0) & (steps <= np.median(steps[steps > 0]) * 1.001)
        turn = np.sum((self.f[1:] * self.f[:-1].conj())[close], axis=0)
        step, expected = steps[close].mean(), -2 * np.pi * self.rough_delay
        rough = expected + np.angle(turn * np.exp(-1j * expected * step)) / step
        phase = np.unwrap(np.angle(self.f * np.exp(-1j * np.outer(self.positions, rough))), axis=0)
        centred = self.positions - self.positions.mean()
        slope = centred @ phase / (centred @ centred)
        offset = phase.mean(axis=0) - slope * self.positions.mean()
        left = phase - offset - np.outer(self.positions, slope)
        return np.angle(np.exp(1j * offset)), -(rough + slope) / (2 * np.pi), left

    def averages(self) -> dict[str, np.ndarray]:
        phase, delay, _ = self.line()
        return {"gain_db": mean_known(self.gain_db()), "phase_deg": np.degrees(phase),
                "delay_ns": delay * 1e9}
