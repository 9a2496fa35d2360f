# SPDX-License-Identifier: GPL-3.0-or-later
"""Single-antenna users of a simulated array. Channels are (subcarriers, users, antennas)."""
from typing import Any

import numpy as np

from .. import _core

TAP_POWERS = np.array([4, 2, 1]) / 7  # one sample apart


def gaussian(random: np.random.Generator, *shape: int) -> np.ndarray:
    return random.standard_normal((*shape, 2)) @ np.array([1, 1j]) / np.sqrt(2)


class Users:
    """Three-tap Rayleigh paths, the same both ways, seen through an array's chains."""

    def __init__(self, schedule: Any, count: int = 4, seed: int = 0) -> None:
        if not 1 <= count <= schedule.antennas:
            raise ValueError(f"{schedule.antennas} antennas cannot serve {count} users; give at "
                             "least one user, and as many antennas as users")
        self.count = count
        self._hz = schedule.frequencies
        taps = gaussian(np.random.default_rng(seed), count, schedule.antennas, len(TAP_POWERS))
        turns = np.outer(self._hz / schedule.sample_rate, np.arange(len(TAP_POWERS)))
        self._air = np.einsum("kt,umt->kum", np.exp(-2j * np.pi * turns) * TAP_POWERS ** 0.5, taps)

    def uplink(self, array: Any) -> np.ndarray:
        """What the array measures."""
        return self._air * array.rx_response(self._hz)[:, None, :]

    def downlink(self, array: Any) -> np.ndarray:
        """What the users get, scaled to a mean power of 1 per antenna."""
        channel = self._air * array.tx_response(self._hz)[:, None, :]
        return channel / np.sqrt(np.mean(abs(channel) ** 2))


def zero_forcing(channel: np.ndarray, calibration: _core.Estimate | None = None) -> np.ndarray:
    """The Precoder's beams, (subcarriers, antennas, users), scaled to a total power of 1."""
    subcarriers, users, antennas = channel.shape
    precoder = _core.Precoder(antennas, users,
                              calibration.frequencies if calibration else np.zeros(subcarriers))
    if calibration:
        precoder.set_calibration(calibration)
    precoder.update(channel.transpose(1, 0, 2))
    beams = precoder.get_weights()
    return beams / np.linalg.norm(beams, axis=(1, 2)).max()


def sinr(downlink: np.ndarray, beams: np.ndarray, snr_db: float) -> np.ndarray:
    """Linear, (subcarriers, users). The SNR is a user's if one antenna sent all the power."""
    power = abs(downlink @ beams) ** 2
    wanted = np.einsum("kuu->ku", power)
    return wanted / (power.sum(axis=2) - wanted + 10 ** (-snr_db / 10))
