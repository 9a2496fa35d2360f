# SPDX-License-Identifier: GPL-3.0-or-later
"""The precoder against batched NumPy in single precision, on the wall clock."""
from functools import partial
from typing import Iterator

import numpy as np
from common import fastest, least_in_turn, row
from gnuradio import tddcal
from numpy_link import compute_weights
from radio_helpers import calibration_of, white

ANTENNAS, USERS, SUBCARRIERS, SYMBOLS = 64, 8, 1200, 14


def compute_tuned_weights(uplink: np.ndarray, f: np.ndarray) -> np.ndarray:
    """The fastest NumPy form found, as (subcarriers, users, antennas): it avoids norm(), complex
    division and transposed results."""
    conjugate = (uplink * f[:, None, :]).conj()
    weights = np.linalg.inv(conjugate @ conjugate.conj().transpose(0, 2, 1)) @ conjugate
    power = weights.real ** 2 + weights.imag ** 2
    scale = 1 / power.sum(axis=2)
    scale *= 0.2 ** 2 / (scale.ravel() @ power.reshape(-1, ANTENNAS)).max()
    weights *= np.sqrt(scale)[..., None]
    return weights


def run() -> Iterator[dict]:
    hz = np.linspace(-4e6, 4e6, SUBCARRIERS)
    f = np.tile(np.exp(0.3 * white((ANTENNAS,), 1)), (SUBCARRIERS, 1))
    uplink, symbols = white((USERS, SUBCARRIERS, ANTENNAS)), white((SYMBOLS, USERS, SUBCARRIERS))
    batched_uplink = uplink.transpose(1, 0, 2).copy()  # each side gets the layout that suits it
    batched_symbols = symbols.transpose(2, 0, 1).copy()
    precoders = [tddcal.Precoder(ANTENNAS, USERS, hz, threads=threads) for threads in (1, 0)]
    for precoder in precoders:
        precoder.set_calibration(calibration_of(lambda _: f, hz))
    baselines = [lambda: compute_weights(batched_uplink * f[:, None], "zf").transpose(0, 2, 1),
                 lambda: compute_tuned_weights(batched_uplink, f)]

    def precode(precoder: tddcal.Precoder) -> np.ndarray:
        precoder.update(uplink)
        return precoder.precode(symbols)

    for baseline in baselines:
        np.testing.assert_allclose(precode(precoders[0]).transpose(2, 0, 1),
                                   batched_symbols @ baseline(), atol=1e-6)
    for name, run_module, run_numpy, target in [
            ("Zero-forcing weights", lambda precoder: precoder.update(uplink),
             lambda baseline: baseline(), "10x"),
            (f"Weights and {SYMBOLS} OFDM symbols", precode,
             lambda baseline: batched_symbols @ baseline(), "")]:
        actions = [*(partial(run_module, precoder) for precoder in precoders),
                   *(partial(run_numpy, baseline) for baseline in baselines)]
        *own, plain, tuned = least_in_turn([partial(fastest, action) for action in actions], 20)
        for threads, seconds in zip(("one thread", "all cores"), own):
            yield row(f"{name}, {ANTENNAS} x {USERS} x {SUBCARRIERS}, {threads}",
                      f"{1e3 * seconds:.2f} ms: {plain / seconds:.1f}x plain NumPy, "
                      f"{tuned / seconds:.1f}x tuned NumPy", target)
