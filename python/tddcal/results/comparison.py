# SPDX-License-Identifier: GPL-3.0-or-later
"""The drift between two calibrations, or over a series of them."""
import os
from pathlib import Path
from typing import Any, Sequence

import numpy as np

from .. import _core
from .band import decibels, mean_known
from .drift import History, change, common_reference
from .summary import COLUMNS, Outcome, antenna_rows, load_usable

SIGMAS = 3  # a change within this many times the rms error is put down to noise
DRIFT_COLUMNS = [*COLUMNS[:3], ("change_percent", "Change (% rms)", ".2f"),
                 ("noise_percent", "Noise (% rms)", ".2f")]
SERIES_COLUMNS = [("phase_range_deg", "Phase range (deg)", ".2f"),
                  ("gain_range_db", "Gain range (dB)", ".3f"),
                  ("phase_rate_deg_per_h", "Phase trend (deg/h)", ".2f")]
SECONDS_PER_HOUR = 3600

Source = _core.Estimate | str | os.PathLike


def load_at_carrier(file: str | os.PathLike, carrier: float | None) -> _core.Estimate:
    """A calibration, or a table's entry for the carrier; without a carrier, its last entry."""
    if carrier is None:
        return load_usable(os.fspath(file))
    table = _core.CalibrationTable.load(file)
    try:
        return table.select(_core.RadioSetup(carrier))
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None


def list_files(source: str | os.PathLike) -> list[Path]:
    return sorted(Path(source).glob("*.json")) if Path(source).is_dir() else [Path(source)]


def load_series(sources: Source | Sequence[Source],
                carrier: float | None = None) -> list[_core.Estimate]:
    """Estimates, files and directories of files. With a carrier, only what was made at it. More
    than two are put in time order, if all have a time."""
    series = []
    for source in [sources] if isinstance(sources, (_core.Estimate, str, os.PathLike)) else sources:
        if isinstance(source, _core.Estimate):
            _core.require_applicable(source)
            series.append(source)
            continue
        for file in list_files(source):
            series += (_core.CalibrationTable.load(file).entries if carrier
                       else [load_usable(str(file))])
    series = [estimate for estimate in series
              if not _core.setup_mismatch(estimate.setup, _core.RadioSetup(carrier))]
    if not series:
        raise ValueError("there is no calibration" + (f" at {carrier:.10g} Hz" if carrier else ""))
    if len(series) > 2 and has_times(series):
        series.sort(key=lambda estimate: estimate.stamp.unix_time)
    return series


def has_times(series: Sequence[_core.Estimate]) -> bool:
    return all(estimate.stamp.unix_time for estimate in series)


def make_outcome(series: Sequence[_core.Estimate], source: str) -> Outcome:
    """The last calibration, with the series as its history."""
    history, is_timed = History(max_point_count=len(series)), has_times(series)
    for index, estimate in enumerate(series):
        if len(estimate.usable) != len(series[0].usable):
            raise ValueError(f"one calibration has {len(series[0].usable)} antennas, and another "
                             f"{len(estimate.usable)}")
        if len(series) > 2 and _core.setup_mismatch(series[0].setup, estimate.setup):
            raise ValueError(f"a series needs one setup, but calibration {index} differs from the "
                             f"first: ({_core.describe_setup(estimate.setup)}) against "
                             f"({_core.describe_setup(series[0].setup)}); select with --carrier")
        history.add(estimate, estimate.stamp.unix_time if is_timed else index)
    return Outcome(source, series[-1], rounds_used=series[-1].rounds, timed=is_timed,
                   history=history)


def compute_series_columns(history: History, is_timed: bool) -> dict[str, np.ndarray]:
    """Per antenna, the peak-to-peak change and the least-squares slope of the phase."""
    phases, gains = history.get_phase_deg(), history.get_gain_db()
    hours = np.where(np.isnan(phases), np.nan, np.c_[history.seconds] / SECONDS_PER_HOUR)
    hours -= mean_known(hours)
    with np.errstate(invalid="ignore"):
        slopes = mean_known(hours * phases) / mean_known(hours ** 2)
    return {"phase_range_deg": np.fmax.reduce(phases) - np.fmin.reduce(phases),
            "gain_range_db": np.fmax.reduce(gains) - np.fmin.reduce(gains),
            "phase_rate_deg_per_h": slopes if is_timed else slopes * np.nan}


def compare(calibrations: Source | Sequence[Source],
            carrier: float | None = None) -> dict[str, Any]:
    """What `tddcal compare --json` prints: the last calibration against the first and, for more
    than two, each antenna's drift over the series. It takes what load_series() does."""
    series = load_series(calibrations, carrier)
    if len(series) < 2:
        raise ValueError("there is one calibration, and a comparison needs two or more")
    before, after = series[0], series[-1]
    ratio, reference = change(before, after), common_reference(before, after)
    moved = np.sqrt(mean_known(np.abs(ratio.f - 1) ** 2))
    noise = np.sqrt(mean_known(2 * ratio.error ** 2))
    status = np.select([~after.usable, ~before.usable, np.arange(len(moved)) == reference,
                        moved > SIGMAS * noise + 1e-12],
                       ["unusable now", "was unusable", "reference", "changed"], "ok")
    columns = {**ratio.averages(), "change_percent": 100 * moved, "noise_percent": 100 * noise,
               "status": status}

    # What a precoder feels: the part of the change that no common factor explains.
    both = ratio.f[:, before.usable & after.usable]
    aligned = np.abs(both.mean(axis=1)) ** 2 / np.mean(np.abs(both) ** 2, axis=1)
    is_timed = has_times(series)
    result = {
        "reference": reference, "rows": len(ratio.f),
        "misalignment_db": decibels(max(0.0, 1 - aligned.mean())),
        "seconds_apart": after.stamp.unix_time - before.stamp.unix_time if is_timed else None,
        "setup_mismatch": _core.setup_mismatch(before.setup, after.setup)}
    if len(series) > 2:
        history = make_outcome(series, "").history
        columns |= compute_series_columns(history, is_timed)
        result["series"] = {"seconds": history.seconds if is_timed else None,
                            "phase_deg": history.get_phase_deg().tolist(),
                            "gain_db": history.get_gain_db().tolist()}
    return result | {"antennas": antenna_rows(after, columns)}
