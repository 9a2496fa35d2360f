# SPDX-License-Identifier: GPL-3.0-or-later
"""The signal model in NumPy, written apart from the product's simulator."""
import json
from pathlib import Path

import numpy as np


def gaussian(rng, *shape):
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)) / np.sqrt(2)


def front_ends(rng, *shape):
    """The paper's chains: any phase, and amplitudes from 0.5 to 1.5."""
    return rng.uniform(0.5, 1.5, shape) * np.exp(2j * np.pi * rng.random(shape))


def symmetric(matrix):
    upper = np.triu(matrix, 1)
    return upper + np.swapaxes(upper, -1, -2)


def rayleigh(rng, antennas, *leading):
    return symmetric(gaussian(rng, *leading, antennas, antennas))


def panel(rng, antennas, *leading, slope=1.5):
    """A square panel whose coupling falls as distance ** -slope."""
    side = int(np.ceil(np.sqrt(antennas)))
    place = np.arange(antennas) % side + 1j * (np.arange(antennas) // side)
    distance = abs(place[:, None] - place) + np.eye(antennas)
    return symmetric(distance ** -slope * np.exp(2j * np.pi * rng.random(leading + distance.shape)))


def tile(path, megahertz=150):
    """The coupling in a many-port 'MHz S RI' Touchstone file, made exactly reciprocal."""
    ports = int(path.suffix[2:-1])
    lines = [line for line in path.read_text().splitlines() if line[:1] not in "!#"]
    table = np.array(" ".join(lines).split(), float).reshape(-1, 1 + 2 * ports * ports)
    row = table[np.argmin(abs(table[:, 0] - megahertz)), 1:]
    return symmetric((row[::2] + 1j * row[1::2]).reshape(ports, ports))


def echoing(rng, cycles, antennas, echo, skew, level, fading):
    """Chains (rows, antennas) with a delay and two echoes, at `cycles` per sample.

    Fading echoes have Rayleigh amplitudes, so that a few chains get deep notches.
    Also returns the slope of each chain's logarithm in the amplitude of each echo.
    """
    def delayed(samples):
        return np.exp(-2j * np.pi * cycles[:, None] * samples)
    echoes = [(gaussian(rng, antennas) if fading else np.exp(2j * np.pi * rng.random(antennas)),
               delayed(echo - rng.uniform(0, min(echo, 2), antennas))) for _ in range(2)]
    ripple = 1 + sum(level * amplitude * shape for amplitude, shape in echoes)
    chains = front_ends(rng, antennas) * delayed(rng.uniform(-skew, skew, antennas)) * ripple
    return chains, np.stack([shape / ripple for _, shape in echoes], axis=-1)


def pilot_matrix(groups, pilots):
    """(antennas, slots), and which antenna hears which slot."""
    antennas = sum(len(group) for group in groups)
    columns, hears = [], []
    for group, block in zip(groups, pilots):
        columns.append(np.zeros((antennas, np.shape(block)[1]), complex))
        columns[-1][group] = block
        hears.append(np.ones(columns[-1].shape, bool))
        hears[-1][group] = False
    return np.hstack(columns), np.hstack(hears)


class Array:
    """Chains t and r, (rows, antennas), around a coupling (rows, antennas, antennas)."""

    def __init__(self, t, r, coupling, frequencies=None):
        self.t, self.r, self.coupling = t, r, coupling
        self.H = r[:, :, None] * coupling * r[:, None, :]
        self.f = t / r / (t / r)[:, :1]
        self.H = self.H * (t / r)[:, :1, None]
        self.frequencies = frequencies
        self.antennas = t.shape[1]
        links = abs(self.H * self.f[:, None, :]) ** 2
        self.link_power = links.mean() * self.antennas / (self.antennas - 1)

    @classmethod
    def unrelated(cls, rng, antennas, rows, coupling=rayleigh):
        """Other chains in every row. The coupling is a matrix, or a function that draws them."""
        matrix = coupling(rng, antennas, rows) if callable(coupling) else coupling
        return cls(front_ends(rng, rows, antennas), front_ends(rng, rows, antennas), matrix)

    @classmethod
    def band(cls, rng, antennas, rows=600, coupling=rayleigh, echo=2, skew=2, level=0.2,
             fading=False, fft_size=None, bins=None):
        """Subcarriers around a DC gap, and a coupling with three taps."""
        if bins is None:
            bins = np.r_[-(rows // 2):0, 1:rows - rows // 2 + 1]
        cycles = bins / (fft_size or 2 ** np.ceil(np.log2(rows * 1.2)))
        taps = np.exp(-2j * np.pi * cycles[:, None] * np.arange(3)) * [0.8, 0.5, 0.33]
        matrix = np.tensordot(taps, coupling(rng, antennas, 3), 1)
        (t, r), slopes = zip(*(echoing(rng, cycles, antennas, echo, skew, level, fading)
                               for _ in range(2)))
        array = cls(t, r, matrix, cycles * 1e7)
        array.echo_slopes = slopes
        return array

    def moved(self, rng, turn=1):
        """The same band in new surroundings, with the transmit chains multiplied by `turn`."""
        phases = np.exp(2j * np.pi * symmetric(rng.random((self.antennas,) * 2)))
        return Array(self.t * turn, self.r, self.coupling * phases, self.frequencies)

    def noise_var(self, snr_db):
        return self.link_power / 10 ** (snr_db / 10)

    def observe(self, rng, noise_var, groups=None, pilots=None, dtype=complex):
        Y = self.H * self.f[:, None, :]
        if groups is not None:
            Y = Y @ pilot_matrix(groups, pilots)[0]
        deviation = np.sqrt(np.reshape(noise_var, (-1, 1)))
        return (Y + deviation * gaussian(rng, *Y.shape)).astype(dtype)


def db(power):
    return 10 * np.log10(power)


def misalignments(estimated, true):
    """Per row, the relative error power that the best common factor leaves."""
    factor = (estimated.conj() * true).sum(-1) / (abs(estimated) ** 2).sum(-1)
    return (abs(estimated * factor[..., None] - true) ** 2).sum(-1) / (abs(true) ** 2).sum(-1)


def misalignment_db(estimated, true):
    return db(np.mean(misalignments(estimated, true)))


def distance(estimated, true):
    return np.linalg.norm(estimated - true, axis=-1) / np.linalg.norm(true, axis=-1)


def link_bound_db(array, noise_var):
    """The closed-form CRB on misalignment for one antenna per slot, as a mean over rows."""
    f, power = array.f, abs(array.f) ** 2
    w = abs(array.H) ** 2 / (power[:, :, None] + power[:, None, :]) / noise_var
    J = -w * f[:, :, None] * f.conj()[:, None, :]
    J += np.eye(array.antennas) * (w * power[:, None, :]).sum(-1)[:, :, None]
    return db(np.mean((1 / np.linalg.eigvalsh(J)[:, 1:]).sum(-1) / power.sum(-1)))


def vectors():
    def decode(value):
        if set(value) == {"re", "im"}:
            return np.array(value["re"]) + 1j * np.array(value["im"])
        return value
    path = Path(__file__).parents[1] / "data" / "vectors.json"
    return json.loads(path.read_text(), object_hook=decode)
