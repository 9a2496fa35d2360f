# SPDX-License-Identifier: GPL-3.0-or-later
"""A multi-user link in NumPy, which shares no code with the module."""
import numpy as np
from gnuradio import gr
from radio_helpers import white


def compute_weights(downlink, method, snr_db=20, max_rms=0.2):
    """(subcarriers, antennas, users) for a downlink of (subcarriers, users, antennas)."""
    weights = downlink.conj().transpose(0, 2, 1)
    if method != "mr":
        gram = downlink @ weights
        if method == "rzf":
            mean_gain = np.mean(abs(downlink) ** 2, axis=(1, 2), keepdims=True)
            gram = gram + np.eye(len(gram[0])) * len(gram[0]) * mean_gain / 10 ** (snr_db / 10)
        weights = weights @ np.linalg.inv(gram)
    weights = weights / np.linalg.norm(weights, axis=1, keepdims=True)
    return weights * float(np.min(max_rms / np.linalg.norm(weights, axis=(0, 2))))


def compute_sinr(downlink, weights, noise_power):
    power = abs(downlink @ weights) ** 2
    signal = np.einsum("kuu->ku", power)
    return signal / (power.sum(axis=2) - signal + noise_power)


class NumpyChannel(gr.sync_block):
    """Takes the Array Simulator's place: half-duplex radios with two-tap chains, around reciprocal
    three-tap Rayleigh links."""

    def __init__(self, schedule, *_, users, snr_db, seed, **__):
        port_count = schedule.antennas + users
        super().__init__("numpy_channel", [np.complex64] * port_count, [np.complex64] * port_count)
        self.rng = np.random.default_rng(seed)
        air = white((3, port_count, port_count), seed) * [[[0.07]], [[0.05]], [[0.03]]]
        air = np.triu(air, 1) + np.triu(air, 1).transpose(0, 2, 1)
        tx, rx = (self.rng.uniform(0.7, 1.3, (2, 2, port_count)) * [[1], [0.2]]
                  * np.exp(2j * np.pi * self.rng.random((2, 2, port_count))))
        self.taps = np.zeros((5, port_count, port_count), np.complex64)
        for i, j, k in np.ndindex(2, 3, 2):
            self.taps[i + j + k] += rx[i][:, None] * air[j] * tx[k]
        array_links = self.taps[:, :schedule.antennas, :schedule.antennas]
        link_power = np.sum(abs(array_links) ** 2) / schedule.antennas / (schedule.antennas - 1)
        self.noise_var = link_power / schedule.noise_gain / 10 ** (snr_db / 10)
        self.previous = np.zeros((port_count, len(self.taps) - 1), np.complex64)

    def set_throttle(self, _):
        """It runs as fast as it can."""

    def get_response(self, cycles_per_sample):
        phasors = np.exp(-2j * np.pi * np.outer(cycles_per_sample, np.arange(len(self.taps))))
        return np.tensordot(phasors, self.taps, 1)

    def work(self, inputs, outputs):
        count, memory = len(outputs[0]), self.previous.shape[1]
        sent = np.hstack([self.previous, [samples[:count] for samples in inputs]])
        self.previous = sent[:, -memory:]
        received = sum(tap @ sent[:, memory - delay:][:, :count]
                       for delay, tap in enumerate(self.taps)) * (sent[:, memory:] == 0)
        noise = self.rng.standard_normal((len(sent), 2 * count), np.float32).view(np.complex64)
        for output, samples in zip(outputs, received + np.sqrt(self.noise_var / 2) * noise):
            output[:] = samples
        return count
