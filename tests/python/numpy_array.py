# SPDX-License-Identifier: GPL-3.0-or-later
"""An array of radios in plain NumPy, which shares nothing with the module's own simulator."""
import numpy as np
from scipy import fft

from gnuradio import tddcal


def gaussian(rng, *shape):
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)) / np.sqrt(2)


def stack(plan, samples, **options):
    stacker = tddcal.Stacker(plan, **options)
    return stacker.push(samples) + stacker.flush()


def rounds_in(events):
    return [event.observation for event in events if event.kind == "accepted"]


def reasons(events):
    return [event.reason for event in events]


class Array:
    """Chains with a gain and a delay, flat coupling, and white noise. SNR is that of a mean link's
    entry of Y. Change any attribute before calling receive()."""

    def __init__(self, plan, seed=0, snr_db=30, skew=2, spread_db=0, coupling=None):
        self.plan, self.snr_db = plan, snr_db
        self.rng = rng = np.random.default_rng(seed)
        count = plan.antennas
        self.t, self.r = rng.uniform(0.5, 1.5, (2, count)) * np.exp(6.3j * rng.random((2, count)))
        self.tx_delay, self.rx_delay = rng.uniform(-skew, skew, (2, count))
        if coupling is None:
            coupling = gaussian(rng, count, count)
            coupling *= 10 ** (-rng.random((count, count)) * spread_db / 20)
            coupling = np.triu(coupling, 1) + np.triu(coupling, 1).T
        self.coupling = coupling - np.diag(np.diag(coupling))
        links = abs(self.r[:, None] * self.coupling * self.t) ** 2
        self.link_power = links.sum() / (count * (count - 1))

    def chains(self, cycles):
        """Transmit and receive responses, (antennas, frequencies in cycles per sample)."""
        return (gain[:, None] * np.exp(-2j * np.pi * np.outer(delay, cycles))
                for gain, delay in [(self.t, self.tx_delay), (self.r, self.rx_delay)])

    @property
    def f(self):
        t, r = self.chains(self.plan.frequencies / self.plan.sample_rate)
        return (t / r / (t / r)[0]).T

    @property
    def noise_var(self):
        return self.link_power * 10 ** (-self.snr_db / 10)

    def send(self, rounds=1, before=1000, after=1000):
        period = self.plan.waveform(0, self.plan.period_length)
        return np.pad(np.tile(period, rounds), ((0, 0), (before, after)))

    def propagate(self, sent):
        size = fft.next_fast_len(sent.shape[1] + int(abs(self.rx_delay).max()) + 1000)
        t, r = self.chains(fft.fftfreq(size))
        return fft.ifft(r * (self.coupling @ (t * fft.fft(sent, size))))[:, :sent.shape[1]]

    def add_noise(self, clean):
        noise = gaussian(self.rng, *clean.shape) * np.sqrt(self.noise_var / self.plan.noise_gain)
        return (clean + noise).astype(np.complex64)

    def receive(self, rounds=1, before=1000, after=1000):
        return self.add_noise(self.propagate(self.send(rounds, before, after)))

    def residual_db(self, observation):
        """The power of Y less its true value, over the noise: 0 dB when nothing is lost. The start
        of a round is arbitrary, so the best whole delay and the best phase are allowed for."""
        plan = self.plan
        cycles = plan.frequencies / plan.sample_rate
        t, r = self.chains(cycles)
        pilots = np.array([[plan.layout.pilot(a, s) for s in range(plan.slots)]
                           for a in range(plan.antennas)])
        truth = r.T[:, :, None] * (self.coupling @ (t.T[:, :, None] * pilots))
        used = np.array([[plan.layout.group_of(a) != plan.layout.group_in_slot(s)
                          for s in range(plan.slots)] for a in range(plan.antennas)])
        for item in observation.left_out:
            used[item.antenna if item.antenna >= 0 else slice(None),
                 item.slot if item.slot >= 0 else slice(None)] = False
        y, truth = observation.Y[:, used].astype(complex), truth[:, used]
        ramps = np.exp(2j * np.pi * np.outer(np.arange(plan.fft_size), cycles))
        fits = ramps @ np.sum(y * truth.conj(), axis=1)
        best = np.argmax(abs(fits))
        y = y * ramps[best][:, None] * np.exp(-1j * np.angle(fits[best]))
        return 10 * np.log10(np.mean(abs(y - truth) ** 2) / self.noise_var)
