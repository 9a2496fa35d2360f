# SPDX-License-Identifier: GPL-3.0-or-later
"""A calibration's numbers, labelled, in the formats of other tools."""
import csv
import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import _core
from .summary import antenna_names

# Per quantity: its variable, its definition, and its use.
QUANTITIES = {"f": ("f", "f = t / r", "multiply received samples by it"),
              "1/f": ("inverse_f", "1/f = r / t", "multiply transmitted samples by it")}


@dataclass(frozen=True, repr=False)
class Export:
    estimate: Any
    quantity: str
    frequencies: np.ndarray  # empty for unrelated rows
    values: np.ndarray  # (rows, antennas); zero where unknown
    std: np.ndarray  # infinite where not measured

    def __repr__(self) -> str:
        return "<Export: {} on {} rows x {} antennas>".format(self.quantity, *self.values.shape)

    @classmethod
    def of(cls, estimate: Any, quantity: str, grid: np.ndarray | None = None) -> "Export":
        if grid is None:
            known = np.outer(estimate.converged, estimate.usable)
            f, std = np.where(known, estimate.f, 0), np.where(known, estimate.std, np.inf)
        else:
            f, std = _core.interpolate(estimate, grid)
        if quantity == "1/f":
            f = np.divide(1, f, out=np.zeros_like(f), where=f != 0)
            std = np.multiply(std, np.abs(f) ** 2, out=np.full_like(std, np.inf), where=f != 0)
        return cls(estimate, quantity, estimate.frequencies if grid is None else grid, f, std)

    def variables(self) -> dict[str, Any]:
        name, definition, use = QUANTITIES[self.quantity]
        setup = self.estimate.setup
        return {name: self.values, "std": self.std, "measured": np.isfinite(self.std),
                "frequencies": self.frequencies, "usable": self.estimate.usable,
                "names": np.array(antenna_names(self.estimate)),
                "convention": f"{definition}, 1 at the reference, not conjugated; {use}",
                "reference": self.estimate.reference, "carrier": setup.carrier or np.nan,
                "sample_rate": setup.sample_rate or np.nan}


def as_npz(export: Export) -> bytes:
    file = io.BytesIO()
    np.savez(file, **export.variables())
    return file.getvalue()


def as_mat(export: Export) -> bytes:
    from scipy.io import savemat  # slow to load

    file, variables = io.BytesIO(), export.variables()
    variables["names"] = variables["names"].astype(object)  # a cell array
    variables["frequencies"] = variables["frequencies"][:, None]  # a column, as the rows are
    savemat(file, variables)
    return file.getvalue()


def as_text(name: str) -> str:
    """A spreadsheet would run these as formulas."""
    return "'" + name if name.lstrip().startswith(("=", "+", "-", "@")) else name


def as_csv(export: Export) -> bytes:
    """A line per row and antenna. Each carries the convention: CSV has no place for comments."""
    variable, definition, _ = QUANTITIES[export.quantity]
    names = [as_text(name) for name in antenna_names(export.estimate)]
    frequencies = export.frequencies.tolist() or [""] * len(export.values)
    label = f"{definition}; reference {export.estimate.reference}"
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(["row", "frequency_hz", "antenna", "name", f"{variable}_re", f"{variable}_im",
                    "std", "measured", "convention"])
    for row, (values, errors) in enumerate(zip(export.values.tolist(), export.std.tolist())):
        table.writerows([row, frequencies[row], antenna, name, value.real, value.imag,
                         f"{error:.4g}", int(error < np.inf), label]
                        for antenna, (name, value, error) in enumerate(zip(names, values, errors)))
    return text.getvalue().encode()


FORMATS = {".csv": as_csv, ".npz": as_npz, ".mat": as_mat}


def choose_grid(calibration: _core.Estimate, fft_size: int | None, shifted: bool,
                sample_rate: float | None) -> np.ndarray | None:
    if fft_size is None:
        if shifted or sample_rate:
            raise ValueError("--shifted and --sample-rate describe a grid; give its --fft-size")
        return None
    rate = sample_rate or calibration.setup.sample_rate
    if rate is None:
        raise ValueError("the calibration states no sample rate; give --sample-rate")
    return _core.fft_frequencies(fft_size, rate, shifted)


def export(file: str | os.PathLike, calibration: _core.Estimate, quantity: str = "f", *,
           fft_size: int | None = None, shifted: bool = False,
           sample_rate: float | None = None) -> Export:
    """Writes a calibration as .csv, .npz or .mat, and returns what it wrote.

    quantity  "f" multiplies received samples, and "1/f" transmitted ones
    fft_size  interpolates onto the bins of an FFT: DC first, or if `shifted` from the lowest up, at
              `sample_rate` or else the calibration's
    """
    encode = FORMATS.get(Path(file).suffix.lower())
    if encode is None:
        raise ValueError(f"{file} names no format; end it with {', '.join(FORMATS)}")
    if quantity not in QUANTITIES:
        raise ValueError(f"quantity is {quantity!r}; it must be 'f' or '1/f'")
    _core.require_applicable(calibration)
    result = Export.of(calibration, quantity,
                       choose_grid(calibration, fft_size, shifted, sample_rate))
    _core.replace_file(file, encode(result))
    return result
