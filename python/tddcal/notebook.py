# SPDX-License-Identifier: GPL-3.0-or-later
"""Gives the compiled classes what an interactive session needs: a repr, plots and HTML."""
from copy import deepcopy
from functools import partialmethod
from typing import Any, Callable
from weakref import WeakKeyDictionary

import numpy as np

from . import _core

MAX_LISTED_VALUES = 8

# The attributes that the repr of each class shows.
SHOWN_ATTRIBUTES = {
    "Grouping": "antennas slots groups",
    "RadioSetup": "carrier sample_rate antenna_map tx_gain_db rx_gain_db",
    "RoundStamp": "index epoch seconds unix_time",
    "ObservationInfo": "layout frequencies stamp",
    "Observation": "Y frequencies stamp",
    "Report": "alarm error_db bound_db misfit_db reasons",
    "Segment": "kind slot group start level",
    "DeviceTime": "seconds fraction",
    "Levels": "peak noise_rms clipped",
    "RoundPart": "receivers start",
    "Stacker": "counts",
    "Merger": "counts",
    "Touchstone": "ports frequencies",
    "Coupling": "antennas",
    "Fault": "kind antenna value source frequency",
    "Simulator": "antennas link_power noise_var",
    "StreamCorrector": "delay gain limited",
    "Link": "antennas users fft_size cyclic_prefix carriers data_symbols",
    "Precoder": "antennas users subcarriers",
}


def describe_value(value: Any) -> str:
    if isinstance(value, (list, np.ndarray)) and len(value) > MAX_LISTED_VALUES or (
            isinstance(value, np.ndarray) and value.ndim > 1):
        shape = value.shape if isinstance(value, np.ndarray) else [len(value)]
        return f"[{' x '.join(map(str, shape))} values]"
    if isinstance(value, (list, np.ndarray)):
        return f"[{', '.join(map(describe_value, value))}]"
    return f"{value:.10g}" if isinstance(value, (float, np.floating)) else repr(value)


def describe_attributes(self: Any, names: str) -> str:
    members = (f"{name}={describe_value(getattr(self, name))}" for name in names.split())
    return f"<{type(self).__name__}: {', '.join(members)}>"


def describe_estimate(self: _core.Estimate) -> str:
    row_count, antenna_count = self.f.shape
    try:
        reason = _core.get_unusable_reason(self)
        report = None if reason else _core.assess(self)
    except ValueError as error:  # its members were assigned by hand, and disagree
        reason, report = str(error), None
    state = f"unusable: {reason}" if report is None else (
        f"{self.usable.sum()} usable, NMSE {report.error_db:.1f} dB" + ", ALARM" * report.alarm)
    return (f"<Estimate: {antenna_count} antennas x {row_count} rows, "
            f"{_core.describe_setup(self.setup)}, {state}>")


def describe_table(self: _core.CalibrationTable) -> str:
    setups = "; ".join(_core.describe_setup(entry.setup) for entry in self.entries)
    return f"<CalibrationTable: {setups or 'empty'}>"


def plot_estimate(self: _core.Estimate, figure: Any = None) -> Any:
    """Draws each usable antenna's gain and phase over frequency, with 95% error bands, in `figure`
    or in a new pyplot figure. Returns the figure."""
    from .results.plots import draw_overview  # Matplotlib is slow to load

    _core.require_applicable(self)
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=(9, 5.5), layout="constrained")
    draw_overview(figure, self)
    return figure


def render_estimate(self: _core.Estimate) -> str | None:
    """None makes a notebook show the repr, which gives the cause."""
    from .results.report import render_table
    from .results.summary import Outcome

    try:
        _core.require_applicable(self)
    except ValueError:
        return None
    return render_table(Outcome("", self, rounds_used=self.rounds))


# A Coupling holds a C++ function, so it is pickled as the call that made it.
COUPLING_CALLS: WeakKeyDictionary[Any, tuple[str, tuple, dict]] = WeakKeyDictionary()


def make_coupling(name: str, arguments: tuple, keywords: dict[str, Any]) -> _core.Coupling:
    factory = _core.Coupling if name == "__init__" else getattr(_core.Coupling, name)
    return factory(*arguments, **keywords)


def record_coupling_calls(name: str) -> None:
    original = getattr(_core.Coupling, name)

    def call(*arguments: Any, **keywords: Any) -> Any:
        result = original(*arguments, **keywords)
        coupling, *others = arguments if name == "__init__" else (result, *arguments)
        COUPLING_CALLS[coupling] = name, deepcopy(tuple(others)), deepcopy(keywords)
        return result

    call.__doc__ = original.__doc__
    setattr(_core.Coupling, name, call if name == "__init__" else staticmethod(call))


def extend_core_classes() -> None:
    for class_name, names in SHOWN_ATTRIBUTES.items():
        setattr(getattr(_core, class_name), "__repr__", partialmethod(describe_attributes, names))
    methods: list[tuple[type, str, Callable[..., Any]]] = [
        (_core.Estimate, "__repr__", describe_estimate),
        (_core.Estimate, "plot", plot_estimate),
        (_core.Estimate, "_repr_html_", render_estimate),
        (_core.CalibrationTable, "__repr__", describe_table),
        (_core.CalibrationSession, "__repr__",
         lambda self: f"<CalibrationSession: {self.get_calibration() or 'no calibration yet'}>"),
        (_core.Tracker, "__repr__", lambda self: "<Tracker: update() combines estimates>"),
        (_core.FileReplacement, "__repr__", lambda self: f"<FileReplacement: {self.__enter__()}>"),
        (_core.Coupling, "__reduce__", lambda self: (make_coupling, COUPLING_CALLS[self]))]
    for owner, name, method in methods:
        setattr(owner, name, method)
    for name in "__init__", "rayleigh", "panel", "measured", "flat":
        record_coupling_calls(name)
