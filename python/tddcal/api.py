# SPDX-License-Identifier: GPL-3.0-or-later
"""Estimators and bounds on NumPy arrays."""
from __future__ import annotations

from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Collection, Sequence, Union

import numpy as np

from . import _core
from .text import checked_names

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    Groups = Union[Sequence[Sequence[int]], _core.Grouping, None]
    Pilots = Sequence[ArrayLike] | None


def _grouping(antennas: int, groups: Groups, pilots: Pilots) -> _core.Grouping:
    if groups is None and pilots is None:
        return _core.Grouping.preset("single", antennas)
    if isinstance(groups, _core.Grouping):
        if pilots is not None:
            raise ValueError("a Grouping holds its own pilots; leave pilots out")
        layout = groups
    else:
        members = [[antenna] for antenna in range(antennas)] if groups is None else groups
        if not (isinstance(members, Collection) and all(
                isinstance(group, Collection) and all(isinstance(item, Integral) for item in group)
                for group in members)):
            raise TypeError(f"groups is {groups!r:.40}; give lists of antenna indices, such as "
                            "[[0, 1], [2, 3]], or a Grouping")
        matrices = [] if pilots is None else [np.asarray(p, dtype=complex) for p in pilots]
        for index, matrix in enumerate(matrices):
            if matrix.ndim != 2:
                raise ValueError(f"pilots[{index}] has shape {matrix.shape}; "
                                 "give a matrix of (antennas in the group, slots)")
        layout = _core.Grouping([list(group) for group in members], matrices)
    if layout.antennas != antennas:
        raise ValueError(f"the groups hold {layout.antennas} antennas, but there are {antennas}")
    return layout


def _values(values: ArrayLike | None, name: str) -> NDArray[np.float64]:
    array = np.asarray([] if values is None else values)
    if array.ndim > 1 or array.dtype.kind not in "fiu":
        raise ValueError(f"{name} must be a real number or a list of them")
    return array.astype(float).ravel()


def _complex_values(values: ArrayLike, name: str) -> NDArray[np.complex128]:
    array = np.asarray(values)
    if array.ndim > 2 or array.dtype.kind not in "cfiu":
        raise ValueError(f"{name} has shape {array.shape} and type {array.dtype}; give a vector or "
                         "a matrix of numbers")
    return array.astype(complex)


def _require_type(description: str, expected_type: Any, **arguments: Any) -> None:
    """pybind11's own error would print every signature and every argument."""
    for name, value in arguments.items():
        if not isinstance(value, expected_type):
            raise TypeError(f"{name} must be {description}, not {type(value).__name__}")
        if expected_type is Integral and abs(value) >= 2**31:
            raise ValueError(f"{name} is {value}, which is out of range")


def _make_setup(antenna_count: int, names: Sequence[str] | None, carrier: float | None,
                sample_rate: float | None) -> _core.RadioSetup:
    for name, value in ("carrier", carrier), ("sample_rate", sample_rate):
        if value is not None:
            _require_type("a number in Hz", Real, **{name: value})
            if not 0 < value < np.inf:
                raise ValueError(f"{name} is {value}; it must be positive, in Hz")
    if names is not None and np.shape(names) != (antenna_count,):
        raise ValueError(f"names is {names!r:.40}; give one for each of {antenna_count} antennas")
    return _core.RadioSetup(carrier, sample_rate,
                            checked_names([] if names is None else list(names), antenna_count))


def _constraint(constraint: str | ArrayLike) -> tuple[str, list[complex]]:
    if isinstance(constraint, str):
        return constraint, []
    return "linear", _complex_values(constraint, "constraint").ravel().tolist()


def calibrate(Y: ArrayLike, method: str = "sbl", noise_var: ArrayLike | None = None,
              groups: Groups = None, pilots: Pilots = None, frequencies: ArrayLike | None = None,
              reference: int = 0, *, constraint: str | ArrayLike = "fcc", sweeps: bool = False,
              history: bool = False, tolerance: float = 0.0, max_iterations: int = 0,
              penalty: float = 1.0, initial: ArrayLike | None = None,
              threads: int = 0, names: Sequence[str] | None = None, carrier: float | None = None,
              sample_rate: float | None = None) -> _core.Estimate:
    """Estimates f = t / r from Y[row, receiver, slot], or from one Y[receiver, slot].

    method       one of method_names()
    noise_var    a number, or one per receiver; by default it is taken from the residual
    groups       lists of antennas that transmit together, or a Grouping; by default one per slot
    pilots       each group's (antennas, slots) matrix; by default orthogonal
    frequencies  baseband Hz per row, with which "sbl" treats the rows as one band
    constraint   "fcc": f[reference] = 1; "npc": |f|^2 = antennas; a vector g: g^H f = 1
    sweeps       iterate as the paper prints it, not by Newton steps
    history      keep f after every iteration, in Estimate.history
    initial      the f to start from, (rows, antennas); by default the solver finds its own
    threads      0 uses every core; the result does not depend on it
    names        one per antenna; saved with the calibration, as carrier and sample_rate (Hz) are
    carrier      with it, frequencies may be radio frequencies

    NaN marks a link that was not measured. An unusable antenna has f = 0 and an infinite std.
    """
    _require_type("a name such as 'sbl'", str, method=method)
    _require_type("an integer", Integral, reference=reference, threads=threads,
                  max_iterations=max_iterations)
    _require_type("True or False", (bool, np.bool_, Integral), sweeps=sweeps, history=history)
    _require_type("a real number", Real, tolerance=tolerance, penalty=penalty)
    samples: NDArray[Any] = np.asarray(Y)
    if samples.ndim not in (2, 3) or samples.dtype.kind not in "cfiu":
        raise ValueError(f"Y has shape {samples.shape} and type {samples.dtype}; give complex "
                         "numbers as (rows, antennas, slots) or (antennas, slots)")
    layout = _grouping(samples.shape[-2], groups, pilots)
    if samples.shape[-1] != layout.slots:
        raise ValueError(f"Y has {samples.shape[-1]} slots, but the grouping of its "
                         f"{layout.antennas} antennas has {layout.slots}; give groups and pilots, "
                         "and order the axes as (rows, antennas, slots)")
    info = _core.ObservationInfo(layout)
    info.noise_var = _values(noise_var, "noise_var")
    info.frequencies = _values(frequencies, "frequencies")
    info.setup = _make_setup(layout.antennas, names, carrier, sample_rate)
    if carrier and len(info.frequencies):
        from .link_files.links import convert_to_baseband

        info.frequencies = convert_to_baseband(info.frequencies, carrier)
    precision = np.complex64 if samples.dtype in (np.complex64, np.float32) else np.complex128
    samples = np.require(samples if samples.ndim == 3 else samples[None], precision, ["C", "A"])
    options = _core._SolverOptions(method, reference, threads, *_constraint(constraint), sweeps,
                                   history, tolerance, max_iterations, penalty,
                                   np.atleast_2d(_complex_values([] if initial is None else initial,
                                                                 "initial")))
    return _core._calibrate(samples, info, options)


def _operating_point(f: ArrayLike, H: ArrayLike, noise_var: ArrayLike, groups: Groups,
                     pilots: Pilots) -> Any:
    coefficients, channel = np.asarray(f, dtype=complex), np.asarray(H, dtype=complex)
    if coefficients.ndim != 1 or channel.ndim != 2:
        raise ValueError(f"f has shape {coefficients.shape} and H {channel.shape}; a bound takes "
                         "one row: (antennas,) and (antennas, antennas)")
    return _core._OperatingPoint(_grouping(len(coefficients), groups, pilots),
                                 coefficients.tolist(), channel,
                                 _values(noise_var, "noise_var").tolist())


def crb(f: ArrayLike, H: ArrayLike, noise_var: ArrayLike, groups: Groups = None,
        pilots: Pilots = None, constraint: str | ArrayLike = "fcc", *, reference: int = 0,
        known_channel: bool = False) -> NDArray[np.complex128]:
    """The constrained Cramér-Rao bound on the covariance of f, (antennas, antennas).

    The constraint is "fcc" (f[reference] is known), "npc" (its norm and phase are) or a vector g
    (g^H f is). With known_channel, H is not a nuisance parameter.
    """
    point = _operating_point(f, H, noise_var, groups, pilots)
    name, vector = _constraint(constraint)
    if isinstance(constraint, str):
        vector = point.constraint_vector(name, reference)
    return point.crb_known_channel(vector) if known_channel else point.crb(vector)


def mcrb(f: ArrayLike, H: ArrayLike, noise_var: ArrayLike, groups: Groups = None,
         pilots: Pilots = None, *, reference: int = 0) -> NDArray[np.complex128]:
    """The mismatched bound on VB's error E (f_vb - f)(f_vb - f)^H, with f[reference] known."""
    return _operating_point(f, H, noise_var, groups, pilots).mcrb(reference)


def mcrb_block_diagonal(f: ArrayLike, H: ArrayLike, noise_var: ArrayLike, groups: Groups = None,
                        pilots: Pilots = None, *, reference: int = 0) -> NDArray[np.complex128]:
    """The mCRB without the cross terms of f and h. It is no error bar: it lies dB too low."""
    return _operating_point(f, H, noise_var, groups, pilots).mcrb_block_diagonal(reference)


def asymptotic_estimate(f: ArrayLike, H: ArrayLike, noise_var: ArrayLike, groups: Groups = None,
                        pilots: Pilots = None, *, reference: int = 0) -> NDArray[np.complex128]:
    """Algorithm 2: where AMAP settles on noise-free samples, scaled to the true f[reference]."""
    point = _operating_point(f, H, noise_var, groups, pilots)
    return np.array(point.asymptotic_estimate(reference))


def misalignment(f: ArrayLike, truth: ArrayLike) -> NDArray[np.float64]:
    """Per row, the relative error power left after the best common factor: what a beam feels."""
    found, true = np.asarray(f, dtype=complex), np.asarray(truth, dtype=complex)
    energy = np.sum(abs(found) ** 2, axis=-1, keepdims=True)
    factor = np.sum(found.conj() * true, axis=-1, keepdims=True) / np.where(energy > 0, energy, 1)
    return np.sum(abs(factor * found - true) ** 2, axis=-1) / np.sum(abs(true) ** 2, axis=-1)
