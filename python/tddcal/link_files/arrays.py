# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds the links, and what describes them, among the variables of an array file."""
import re
from pathlib import Path
from typing import Callable

import numpy as np

from .. import _core
from .containers import Variables, join_complex_fields, read_variables
from .links import CARRIER_NAME, FREQUENCY_NAME, PART_NAMES, Links, get_hz_per_unit, normalize_name

AXES = ("round", "k", "rx", "tx")
AXIS_ALIASES = {"row": "k", "freq": "k", "frequency": "k", "subcarrier": "k", "slot": "tx"}
NOISE_NAME = "noisevar(?:iance)?"
NAMES_NAME = "(?:antenna)?names|antennamap"


def get_leaf_name(path: str) -> str:
    return path.rpartition("/")[2]


def join_split_parts(variables: Variables) -> Variables:
    """Adds Y for Y_re and Y_im, and for Y/real and Y/imag. Parts with no prefix give Y too."""
    def join(real: str, imaginary: str) -> Callable[[], np.ndarray]:
        def read() -> np.ndarray:
            parts = variables[real](), variables[imaginary]()
            if parts[0].shape != parts[1].shape or {part.dtype.kind for part in parts} - {"f", "i"}:
                raise ValueError(f"{real} and {imaginary} must be signed real arrays of one shape, "
                                 "not " + " and ".join(f"{p.dtype} {p.shape}" for p in parts))
            return parts[0] + 1j * parts[1]
        return read

    def find_parts(pattern: str) -> dict[str, str]:
        matches = (re.fullmatch(f"(.*?)[_/]?(?:{pattern})", name, re.I) for name in variables)
        return {match[1] or "Y": match[0] for match in matches if match}

    joined = dict(variables)
    for real_pattern, imaginary_pattern in PART_NAMES:
        reals, imaginaries = find_parts(real_pattern), find_parts(imaginary_pattern)
        for name in reals.keys() & imaginaries.keys() - variables.keys():
            joined[name] = join(reals[name], imaginaries[name])
            for part in reals[name], imaginaries[name]:
                joined.pop(part, None)
    return joined


def is_description(path: str) -> bool:
    return get_hz_per_unit(get_leaf_name(path), "|".join(
        [FREQUENCY_NAME, CARRIER_NAME, NOISE_NAME, NAMES_NAME])) is not None


def find_link_variable(variables: Variables, variable: str | None) -> str:
    """An exact path, or else the only name that matches without its case and its groups."""
    name = (variable or "Y").lstrip("/")
    for exact in name, name.replace(".", "/"):
        if exact in variables:
            return exact
    matches = [path for path in variables if get_leaf_name(path).lower() == name.lower()]
    if len(matches) > 1:
        raise ValueError(f"{name} could be any of {', '.join(matches)}; choose with --variable")
    if not matches and variable is None:
        matches = [path for path in variables if not is_description(path)]
        if len(matches) > 1:  # scalars, vectors and text cannot be links
            matches = [path for path in matches if sum(size > 1 for size in variables[path]().shape)
                       >= 2]
    if len(matches) != 1:
        raise ValueError(f"it has no array {name}, only {', '.join(variables) or 'nothing'}; "
                         "choose one with --variable")
    return matches[0]


def find_nearest(variables: Variables, pattern: str, link_path: str) -> list[str]:
    """The matching variables in the group nearest to the links. Those of a sibling group that
    holds its own links describe another measurement."""
    leaf, groups = get_leaf_name(link_path), link_path.split("/")
    matches = [path for path in variables if path != link_path
               and get_hz_per_unit(get_leaf_name(path), pattern) is not None]
    for depth in range(len(groups), -1, -1):
        if nearest := [path for path in matches if path.split("/")[:-1] == groups[:depth]]:
            return nearest
    return [path for path in matches if f"{path.rpartition('/')[0]}/{leaf}" not in variables]


def read_numbers(variables: Variables, paths: list[str], pattern: str) -> np.ndarray | None:
    """The real values that `paths` agree on, scaled by the unit in their names."""
    arrays = []
    for path in paths:
        values = variables[path]()
        if values.dtype.kind not in "fiu" or not np.isfinite(values).all():
            raise ValueError(f"its {path} must be real and finite")
        arrays.append(values.astype(float).ravel() * get_hz_per_unit(get_leaf_name(path), pattern))
    if any(other.shape != arrays[0].shape or not np.allclose(other, arrays[0], 1e-9, 0)
           for other in arrays[1:]):
        raise ValueError(f"{' and '.join(paths)} name the same quantity but differ; keep one")
    return arrays[0] if arrays else None


def read_frequencies(variables: Variables, link_path: str,
                     row_count: int) -> tuple[np.ndarray | None, float | None]:
    """(frequencies, carrier). Beside several rows, a scalar such as FREQ is the carrier."""
    paths = find_nearest(variables, FREQUENCY_NAME, link_path)
    documented = [path for path in paths if get_leaf_name(path).lower() == "frequencies"]
    paths = documented or [  # "f" may also be the coefficients
        path for path in paths if normalize_name(get_leaf_name(path)) != "f"
        or (variables[path]().size == row_count and np.isrealobj(variables[path]()))]
    frequencies = read_numbers(variables, paths, FREQUENCY_NAME)
    carrier = read_numbers(variables, find_nearest(variables, CARRIER_NAME, link_path),
                           CARRIER_NAME)
    if frequencies is not None and not documented and len(frequencies) == 1 < row_count:
        frequencies, carrier = None, frequencies if carrier is None else carrier
    if frequencies is not None and len(frequencies) != row_count:
        raise ValueError(f"it has {len(frequencies)} frequencies for {row_count} rows; see --axes")
    if carrier is not None and carrier.size != 1:
        raise ValueError(f"its carrier has {carrier.size} values; it must be one number in Hz")
    return frequencies, None if carrier is None else carrier.item() or None


def read_names(values: np.ndarray) -> list[str]:
    """MATLAB nests each name in a cell, or pads it with spaces; HDF5 gives bytes."""
    if values.ndim == 2 and min(values.shape) > 1 and values.dtype.kind in "SU":  # a char matrix
        values = np.array([row[0][:0].join(row) for row in values.tolist()])
    items = [np.ravel(item)[0] if np.size(item) else "" for item in values.ravel()]
    return [(item.decode(errors="replace") if isinstance(item, bytes) else str(item)).strip()
            for item in items]


def join_iq_axis(Y: np.ndarray, order: list[str]) -> np.ndarray:
    """Real samples need an axis of (I, Q): the one that `order` names iq, or else the last."""
    if Y.dtype.kind == "c":
        return Y
    axis = order.index("iq") if "iq" in order and len(order) == Y.ndim else -1
    if Y.dtype.kind == "u":
        raise ValueError(f"its array is unsigned ({Y.dtype}), so the zero level of I and Q is "
                         "unknown; save signed or complex values")
    if Y.dtype.kind not in "fi" or Y.ndim < 3 or Y.shape[axis] != 2:
        raise ValueError(f"its {Y.shape} array is real-valued or not numeric ({Y.dtype}); "
                         "calibration needs complex links, arrays Y_re and Y_im, or an axis of "
                         "length 2 for I and Q, which is the last one or is named iq in --axes")
    if "iq" in order:
        order.remove("iq")
    return Y.take(0, axis) + 1j * Y.take(1, axis)


def arrange_axes(Y: np.ndarray, axes: str | None,
                 layout: _core.Grouping | None) -> tuple[np.ndarray, list[str]]:
    """Complex Y with all of AXES, and the names of the axes that it had."""
    def is_link_shape(shape: tuple[int, ...]) -> bool:
        return shape == (layout.antennas, layout.slots) if layout else shape[0] == shape[1] > 1

    order = [AXIS_ALIASES.get(word, word) for word in re.findall(r"[^\s,]+", (axes or "").lower())]
    Y = join_iq_axis(Y, order)
    if axes:
        is_known = {"rx", "tx"} <= set(order) <= set(AXES)
        if not (is_known and len(set(order)) == len(order) == Y.ndim):
            raise ValueError(f"--axes {axes} must name each axis of the {Y.shape} array once, from "
                             f"{', '.join(AXES)}, with rx and tx among them")
    elif Y.ndim == 2:
        order = ["rx", "tx"]
    elif Y.ndim == 3 and is_link_shape(Y.shape[1:]) != is_link_shape(Y.shape[:2]):
        order = ["k", "rx", "tx"] if is_link_shape(Y.shape[1:]) else ["rx", "tx", "k"]
    else:
        raise ValueError(f"the order of the axes of its {Y.shape} array is not clear; give it, "
                         "such as --axes k,rx,tx, where k counts subcarriers or captures")
    full = order + [axis for axis in AXES if axis not in order]
    Y = Y.reshape(Y.shape + (1,) * (len(AXES) - Y.ndim)).transpose([*map(full.index, AXES)])
    if not is_link_shape(Y.shape[2:]) or not Y.size:
        expected = f"{layout.antennas} x {layout.slots}" if layout else "square, from 2 x 2 up"
        raise ValueError(f"as {','.join(order)} its links are {Y.shape[2]} x {Y.shape[3]} in "
                         f"{Y.shape[1]} row(s), but they must be {expected}; see --axes, and "
                         "--schedule for antenna groups")
    return Y, order


def read_arrays(path: Path, variable: str | None, axes: str | None,
                layout: _core.Grouping | None) -> Links:
    stored = read_variables(path)
    variables = stored if variable in stored else join_split_parts(stored)
    link_path = find_link_variable(variables, variable)
    Y, order = arrange_axes(join_complex_fields(variables[link_path]()), axes, layout)
    noise_var = read_numbers(variables, find_nearest(variables, NOISE_NAME, link_path), NOISE_NAME)
    name_paths = find_nearest(variables, NAMES_NAME, link_path)
    return Links(Y, *read_frequencies(variables, link_path, Y.shape[1]), noise_var,
                 read_names(variables[name_paths[0]]()) if name_paths else [],
                 [] if axes else [f"The array was read as [{', '.join(order)}]. With rx and tx "
                                  "swapped the result would be 1/f; --axes sets the order."])
