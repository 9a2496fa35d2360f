# SPDX-License-Identifier: GPL-3.0-or-later
"""Link measurements from other systems: NumPy, MATLAB, Octave, HDF5, CSV and Touchstone files."""
import os
from pathlib import Path

import numpy as np

from .. import _core
from ..text import blaming
from .arrays import read_arrays
from .containers import is_array_file
from .links import Links, convert_to_baseband
from .long_form import read_long_form

__all__ = ["Links", "is_link_file", "read_links"]


def is_touchstone(path: Path) -> bool:
    suffix = path.suffix.lower()
    return suffix == ".ts" or (suffix[:2] + suffix[-1:] == ".sp" and suffix[2:-1].isdecimal())


def is_long_form(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv")


def is_link_file(path: Path) -> bool:
    return is_touchstone(path) or is_long_form(path) or is_array_file(path)


def read_touchstone_links(path: Path, carrier: float | None) -> Links:
    network = _core.read_touchstone(path)
    S, frequencies = network.S, network.frequencies
    if network.ports > 1 and np.array_equal(S, S.transpose(0, 2, 1), equal_nan=True):
        raise ValueError(f"{path} holds a triangular or exactly symmetric matrix, which says "
                         "nothing about reciprocity: every f would be 1. Measure both directions "
                         "of each link, and export with [Matrix Format] Full")
    carrier = carrier or (frequencies[0] + frequencies[-1]) / 2
    return Links(S[None], frequencies - carrier, carrier)


def read_links(file: str | os.PathLike, variable: str | None = None, axes: str | None = None,
               layout: _core.Grouping | None = None, carrier: float | None = None) -> Links:
    """Reads a link file.

    variable  the name of the array of links; by default Y, or the file's only candidate
    axes      its axes, from round, k, rx, tx and iq, such as "rx,tx,k"
    layout    the antenna groups, if the tx axis counts their slots
    carrier   in Hz; radio frequencies are converted to baseband with it
    """
    path = Path(file)
    if is_touchstone(path):
        return read_touchstone_links(path, carrier)
    path.stat()  # a missing file is an OSError, not a damaged file
    with blaming(path):
        try:
            links = (read_long_form(path, layout) if is_long_form(path)
                     else read_arrays(path, variable, axes, layout))
        except (ValueError, ImportError, MemoryError):
            raise
        except Exception as error:  # the libraries raise many exception types for damaged input
            raise ValueError(f"it is damaged or cut off: {error}") from None
        links.carrier = carrier or links.carrier
        if links.frequencies is None:
            if links.Y.shape[1] > 1:
                links.notes.append("The file has no frequencies, so each row was solved alone.")
            return links
        is_measured = (np.isfinite(links.Y) & (links.Y != 0)).any(axis=(0, 2, 3))
        links.frequencies = convert_to_baseband(links.frequencies, links.carrier)
        if is_measured.any():  # guard bands are not failed subcarriers
            links.Y, links.frequencies = links.Y[:, is_measured], links.frequencies[is_measured]
    return links
