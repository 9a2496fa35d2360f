# SPDX-License-Identifier: GPL-3.0-or-later
"""A random array and its recording, in NumPy. It shares no signal processing with the simulator."""
from functools import cache
from typing import Any, Callable

import numpy as np
from scipy import fft

from gnuradio import tddcal

SAMPLE_RATE = 10e6
CARRIER = 2.4e9
MEAN_LINK_GAIN = 0.05


def generate_noise(rng: np.random.Generator, *shape: int) -> np.ndarray:
    parts = rng.standard_normal((*shape, 2), np.float32) * np.float32(np.sqrt(0.5))
    return parts.view(np.complex64)[..., 0]


def compute_phasors(radians: np.ndarray) -> np.ndarray:
    """exp(j radians) as complex64, which NumPy's exp takes several times as long to give."""
    phasors = np.empty(radians.shape, np.complex64)
    phasors.real, phasors.imag = np.cos(radians), np.sin(radians)
    return phasors


@cache
def get_schedule(antenna_count: int, **options: Any) -> tuple[Any, np.ndarray]:
    """A schedule and its round, which takes longer to design than to record."""
    schedule = tddcal.Schedule(antenna_count, SAMPLE_RATE, **options)
    return schedule, schedule.waveform()


class LabArray:
    """Chains with a gain, a delay and an echo, around a two-path reciprocal coupling. Streams are
    (antennas, samples). A fault changes `sent`, `final_factor` and the lists before record()."""

    def __init__(self, antenna_count: int, seed: int, round_count: int | None = None,
                 leakage: str | None = None, geometry: str | None = None,
                 **schedule_options: Any) -> None:
        self.rng = rng = np.random.default_rng(seed)
        self.antenna_count = antenna_count
        schedule, waveform = get_schedule(antenna_count, **schedule_options)
        if rng.random() < 0.3 and "period" not in schedule_options:
            schedule = schedule.replace(period=schedule.airtime * rng.uniform(1.1, 2))
        self.schedule = schedule
        self.round_count = round_count or int(rng.integers(1, 4 if antenna_count > 4 else 7))
        self.snr_db = rng.uniform(12, 35)

        shape = (2, antenna_count, 1)  # transmit and receive
        self._gains = 10 ** rng.uniform(-0.15, 0.15, shape) * np.exp(2j * np.pi * rng.random(shape))
        self._delays = rng.uniform(-3, 3, shape)
        self._echoes = 0.1 * generate_noise(rng, *shape)
        self.geometry = geometry or str(rng.choice(["rayleigh", "panel"]))
        self.leakage = leakage or str(rng.choice(["none", "switch", "duplexer"]))
        self._paths = self._generate_paths()

        self.lead = int(rng.integers(200, 3000))
        pause = schedule.period_length - schedule.round_length
        periods = np.tile(np.pad(waveform, ((0, 0), (0, pause))), self.round_count)
        length = periods.shape[1] - pause
        self.sent = np.pad(periods[:, :length], ((0, 0), (self.lead, int(rng.integers(200, 3000)))))
        self.final_factor = np.ones(antenna_count, complex)  # on f, at the end of the recording
        self.receiver_faults: list[Callable[[np.ndarray], np.ndarray]] = []
        # From each of these indices on: (index, samples lost before it, carrier).
        self.captures = [(0, 0, CARRIER)]

    def _generate_paths(self) -> np.ndarray:
        """(2, antennas, antennas): the coupling at delays of 0 and 2 samples."""
        count, rng = self.antenna_count, self.rng
        paths = generate_noise(rng, 2, count, count).astype(complex)
        if self.geometry == "panel":
            x, y = np.divmod(np.arange(count), int(np.ceil(np.sqrt(count))))
            distance = np.hypot(x[:, None] - x, y[:, None] - y) + np.eye(count)
            paths[0] = np.exp(-1j * np.pi * distance) / distance ** 1.5
        paths[1] *= 0.3 * abs(paths[0])
        paths = np.triu(paths, 1) + np.triu(paths, 1).transpose(0, 2, 1)
        paths *= MEAN_LINK_GAIN / np.sqrt(np.sum(abs(paths) ** 2) / (count * (count - 1)))
        level = {"none": 0, "switch": 0.3 * MEAN_LINK_GAIN, "duplexer": 8 * abs(paths).max()}
        paths[0] += np.diag(level[self.leakage] * rng.uniform(0.7, 1.4, count)
                            * np.exp(2j * np.pi * rng.random(count)))
        return paths

    def compute_responses(self, frequencies: np.ndarray) -> np.ndarray:
        """(2, antennas, frequencies): transmit and receive."""
        radians = (-2 * np.pi / SAMPLE_RATE * frequencies).astype(np.float32)
        delays = compute_phasors(self._delays.astype(np.float32) * radians)
        echoes = 1 + self._echoes * compute_phasors(3 * radians)
        return self._gains.astype(np.complex64) * delays * echoes

    def compute_final_f(self, frequencies: np.ndarray) -> np.ndarray:
        """(frequencies, antennas), at the end of the recording, not normalised."""
        transmit, receive = self.compute_responses(frequencies)
        return (transmit / receive).T * self.final_factor

    def get_burst_start(self, round_index: int, segment_index: int) -> int:
        return (self.lead + round_index % self.round_count * self.schedule.period_length
                + self.schedule.segments[segment_index].start)

    def record(self) -> np.ndarray:
        length = self.sent.shape[1]
        size = fft.next_fast_len(length)
        frequencies = fft.fftfreq(size, 1 / SAMPLE_RATE)
        transmit, receive = self.compute_responses(frequencies)
        radiated = transmit * fft.fft(self.sent.astype(np.complex64), size)
        direct, reflected = (path.astype(np.complex64) @ radiated for path in self._paths)
        delay = compute_phasors((-4 * np.pi / SAMPLE_RATE * frequencies).astype(np.float32))
        received = fft.ifft(receive * (direct + delay * reflected))[:, :length]
        if self.leakage == "none":  # a switch disconnects the receiver
            received[self.sent != 0] = 0
        noise_rms = MEAN_LINK_GAIN * 10 ** (-self.snr_db / 20) / np.sqrt(self.schedule.noise_gain)
        received = received + float(noise_rms) * generate_noise(self.rng, *received.shape)
        for apply_fault in self.receiver_faults:
            received = apply_fault(received)
        return np.ascontiguousarray(received, np.complex64)
