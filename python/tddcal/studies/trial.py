# SPDX-License-Identifier: GPL-3.0-or-later
"""One simulated array under one grouping."""
from typing import Any

import numpy as np

from ..api import calibrate, crb, misalignment


def decibels(power: Any) -> float:
    return float(10 * np.log10(power))


def band_error(array: Any, layout: Any, frequencies: np.ndarray, method: str) -> float:
    """The misalignment of one simulated round. An unusable antenna counts as wholly wrong."""
    Y = array.observe(frequencies, layout).Y
    found = calibrate(Y, method, array.noise_var, layout, frequencies=frequencies)
    return float(np.mean(misalignment(found.f, array.true_f(frequencies))))


def band_bound(array: Any, layout: Any, frequencies: np.ndarray) -> float:
    """The per-subcarrier CRB on misalignment, as a mean over the frequencies."""
    rows = zip(array.true_f(frequencies), array.channel(frequencies))
    return float(np.mean([np.trace(crb(f, H, array.noise_var, layout, constraint="npc")).real
                          / np.vdot(f, f).real for f, H in rows]))
