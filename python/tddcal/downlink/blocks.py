# SPDX-License-Identifier: GPL-3.0-or-later
"""Deprecated stand-ins for a downlink, kept so that saved flowgraphs run. An item is one OFDM
symbol on the schedule's subcarriers.

Each block is given a function that returns the simulated array, because GRC may make the array's
block after them.
"""
import time
from typing import Any, Callable

import numpy as np
from gnuradio import gr

from .users import Users, gaussian, zero_forcing

SYMBOL_SECONDS = 0.05  # of wall time, which is enough for a plot
QPSK = np.exp(1j * np.pi * (np.arange(4) / 2 + 1 / 4))


def symbol_ports(schedule: Any, count: int) -> list[tuple[type, int]]:
    return [(np.complex64, schedule.subcarriers)] * count


def qpsk(index: int, subcarriers: int, users: int) -> np.ndarray:
    """The data of an OFDM symbol, which both ends know."""
    return np.random.default_rng(index).choice(QPSK, (subcarriers, users, 1))


class simulated_precoder(gr.sync_block):
    """Zero-forces QPSK to the users as if the uplink were the downlink."""

    def __init__(self, schedule: Any, array: Callable[[], Any], users: int = 4) -> None:
        super().__init__("simulated_precoder", None, symbol_ports(schedule, schedule.antennas))
        self._array, self._users = array, Users(schedule, users)

    def work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        beams = zero_forcing(self._users.uplink(self._array()))
        sent = beams @ qpsk(self.nitems_written(0), len(beams), self._users.count)
        for antenna, output in enumerate(outputs):
            output[0] = sent[:, antenna, 0]
        time.sleep(SYMBOL_SECONDS)
        return 1


class simulated_user(gr.sync_block):
    """What the first user receives, after it has equalised its own channel."""

    def __init__(self, schedule: Any, array: Callable[[], Any], users: int = 4,
                 snr_db: float = 20) -> None:
        super().__init__("simulated_user", symbol_ports(schedule, schedule.antennas),
                         symbol_ports(schedule, 1))
        self._array, self._users, self._snr_db = array, Users(schedule, users), snr_db
        self._random = np.random.default_rng(0)

    def work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        channel = self._users.downlink(self._array())[:, 0]
        for item in range(len(outputs[0])):
            sent = np.stack([antenna[item] for antenna in inputs], axis=1)
            noise_power = np.sum(abs(sent) ** 2) / len(sent) / 10 ** (self._snr_db / 10)
            heard = np.sum(channel * sent, axis=1)
            heard += np.sqrt(noise_power) * gaussian(self._random, len(sent))
            data = qpsk(self.nitems_written(0) + item, len(sent), self._users.count)[:, 0, 0]
            outputs[0][item] = heard / own_channel(heard / data)
        return len(outputs[0])


def own_channel(per_subcarrier: np.ndarray, width: int = 15) -> np.ndarray:
    """A user's estimate: the moving average over neighbouring subcarriers."""
    window = np.ones(min(width, len(per_subcarrier)))
    count = np.convolve(np.ones(len(per_subcarrier)), window, "same")
    average = np.convolve(per_subcarrier, window, "same") / count
    return np.where(average == 0, 1, average)
