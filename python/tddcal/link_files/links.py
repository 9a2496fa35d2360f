# SPDX-License-Identifier: GPL-3.0-or-later
"""The contents of a link file, and the names and units that all formats share."""
import re
from dataclasses import dataclass, field

import numpy as np

HZ_PER_UNIT = {"": 1.0, "hz": 1.0, "khz": 1e3, "mhz": 1e6, "ghz": 1e9}
FREQUENCY_NAME = r"(?:baseband|bb|rf|subcarrier)?(?:frequency|frequencies|freqs?|f)(?:axis|vec)?"
CARRIER_NAME = r"carrier|fc|(?:carrier|center|centre)freq(?:uency)?"
PART_NAMES = [("re|real|realpart", "im|imag|imaginary|imaginarypart"), ("r", "i"), ("i", "q")]

MIN_BANDWIDTH_HZ = 1e3  # narrower than any OFDM radio channel, so the unit cannot be Hz
MAX_INDEX_STEP = 16  # integers this close are a comb of subcarrier indices
MIN_RADIO_HZ = 30e6  # the start of VHF
MAX_BASEBAND_HZ = 1e9  # half the rate of the fastest SDRs


@dataclass(repr=False)
class Links:
    """Measured links, as calibrate() takes them: one Y[k, rx, tx] per round."""
    Y: np.ndarray  # (rounds, rows, receivers, slots); NaN or zero where missing
    frequencies: np.ndarray | None = None  # baseband Hz
    carrier: float | None = None
    noise_var: np.ndarray | None = None
    names: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return "<Links: {} round(s), {} rows, {} receivers, {} slots>".format(*self.Y.shape)


def normalize_name(name: str) -> str:
    """ "Frequency (MHz)" and "frequency_mhz" both give "frequencymhz"."""
    return re.sub(r"[\W_]+", "", name.lower().replace("°", "deg"))


def get_hz_per_unit(name: str, pattern: str) -> float | None:
    """The scale that the unit at the end of `name` implies; None if `pattern` does not match."""
    match = re.fullmatch(f"(?:{pattern})(?:in)?([kmg]?hz)?", normalize_name(name))
    return HZ_PER_UNIT[match[1] or ""] if match else None


def convert_to_baseband(frequencies: np.ndarray, carrier: float | None) -> np.ndarray:
    """Subtracts the carrier from radio frequencies. Raises ValueError for other units than Hz."""
    values = np.unique(frequencies)
    described = f"its frequencies, {values[0]:.10g} to {values[-1]:.10g},"
    span = values[-1] - values[0]
    if span and (values % 1 == 0).all() and np.median(np.diff(values)) <= MAX_INDEX_STEP:
        raise ValueError(f"{described} look like subcarrier indices or whole megahertz, not Hz; "
                         "multiply them by the subcarrier spacing in Hz, or by 1e6")
    if 0 < span < MIN_BANDWIDTH_HZ:
        raise ValueError(f"{described} look like megahertz (MHz) or gigahertz, not Hz; convert "
                         "them, or put the unit in the name, as in frequency_mhz")
    if carrier and (abs(values - carrier) < np.minimum(abs(values), carrier)).all():
        return frequencies - carrier
    if values[0] > max(span, MIN_RADIO_HZ) or (values[0] >= 0 and values[-1] > MAX_BASEBAND_HZ):
        if carrier and values[0] <= carrier <= values[-1]:
            return frequencies - carrier
        raise ValueError(f"{described} look like radio frequencies, not baseband Hz"
                         + (f", and the carrier of {carrier:.10g} Hz is not near them" if carrier
                            else "") + "; give the carrier in Hz, with --carrier or in the file")
    return frequencies
