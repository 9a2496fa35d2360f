# SPDX-License-Identifier: GPL-3.0-or-later
"""Draws a calibration. It knows nothing of Qt or of messages."""
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator

from ..results.band import Band, decibels
from ..results.drift import History
from ..results.plots import get_antenna_colours, scale_time_axis

BLUE, GREY, RED = "#1f66ad", "#666666", "#c62828"
MIN_DRIFT_RANGE_DEG = 1.0  # so that noise is not magnified into apparent drift


class Panels:
    """Phase, gain and error per antenna, the link map, and drift over time. Updates reuse the
    axes."""

    def __init__(self, figure: Figure) -> None:
        left, right = figure.add_gridspec(1, 2, width_ratios=[3, 2])
        self._axes = {name: figure.add_subplot(cell) for name, cell in
                      [*zip(("phase", "gain", "error"), left.subgridspec(3, 1)),
                       *zip(("links", "drift"), right.subgridspec(2, 1, height_ratios=[3, 2]))]}
        self._drawn: list[Any] = []
        for name, unit in ("phase", "deg"), ("gain", "dB"), ("error", "deg"):
            self._axes[name].set_ylabel(f"{name.title()} ({unit})")
            self._axes[name].grid(alpha=0.3)
            self._axes[name].tick_params(labelbottom=name == "error")
        self._axes["phase"].set(ylim=(-200, 200), yticks=[-180, -90, 0, 90, 180])
        self._axes["phase"].set_title("f = t / r, with rms error bars", fontsize="medium")
        errors = self._axes["error"]
        errors.set(xlabel="Antenna", yscale="log")
        errors.yaxis.set_major_formatter("{x:g}")
        errors.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(0, 0)))
        (self._error,) = errors.plot([], [], "o", color=BLUE, markersize=4, label="estimated")
        (self._bound,) = errors.plot([], [], "_", color=GREY, markersize=9, label="bound")
        errors.legend(loc="upper right", ncols=2, fontsize="small", frameon=False, borderpad=0.1)

        links = self._axes["links"]
        self._map = links.imshow(np.full((4, 4), np.nan), aspect="auto", interpolation="none",
                                 vmin=0, vmax=40)
        links.set(xlabel="Pilot slot", ylabel="Receiving antenna")
        links.set_title("Links", fontsize="medium")
        figure.colorbar(self._map, label="SNR (dB)")
        links.yaxis.set_major_locator(MaxNLocator(integer=True))
        self._axes["drift"].set(xlabel="Time (s)", ylabel="Drift (deg)")
        self._axes["drift"].grid(alpha=0.3)
        for axes in (self._axes[name] for name in ("phase", "gain", "error", "links")):
            axes.set_xlim(-0.5, 3.5)  # until the first calibration
            axes.xaxis.set_major_locator(MaxNLocator(nbins="auto", integer=True))

    def show(self, estimate: Any, report: Any, history: History) -> None:
        for artist in self._drawn:
            artist.remove()
        self._drawn = []
        antennas = np.arange(len(estimate.usable))
        averages = Band.of(estimate).averages()
        for name, values, errors in (("phase", averages["phase_deg"], report.phase_error_deg),
                                     ("gain", averages["gain_db"], report.gain_error_db)):
            self._drawn.append(self._axes[name].errorbar(
                antennas, values, np.where(np.isfinite(errors), errors, np.nan), fmt="o",
                color=BLUE, markersize=4, capsize=2))
        reach = 1 + np.nanmax(abs(np.r_[0, averages["gain_db"]]))
        self._axes["gain"].set_ylim(-3 * np.ceil(reach / 3), 3 * np.ceil(reach / 3))
        self._show_errors(antennas, report)
        for axes in (self._axes[name] for name in ("phase", "gain", "error")):
            axes.set_xlim(-0.5, len(antennas) - 0.5)
            self._drawn += [axes.axvspan(antenna - 0.5, antenna + 0.5, color=RED, alpha=0.2, lw=0)
                            for antenna in antennas[~estimate.usable]]
        self._show_links(estimate.link_snr)
        self._show_drift(history)

    def _show_drift(self, history: History) -> None:
        if not history.changes:
            return
        axes = self._axes["drift"]
        times, label = scale_time_axis(history.seconds)
        phases = history.get_phase_deg()
        axes.set_prop_cycle(color=get_antenna_colours(phases.shape[1]).colors)
        self._drawn += axes.plot(times, phases, ".-", linewidth=0.8, markersize=2)
        peaks = np.nan_to_num(abs(phases)).max(axis=0)
        limit = max(MIN_DRIFT_RANGE_DEG, 1.2 * peaks.max())
        axes.set(xlabel=label, xlim=(0, max(times[-1], 1)), ylim=(-limit, limit))
        axes.set_title(f"Largest drift: antenna {peaks.argmax()}", fontsize="medium")

    def _show_errors(self, antennas: np.ndarray, report: Any) -> None:
        both = np.array([report.phase_error_deg, report.bound_deg])
        both[~(np.isfinite(both) & (both > 0))] = np.nan  # such as the reference's zero
        self._error.set_data(antennas, both[0])
        self._bound.set_data(antennas, both[1])
        if np.isfinite(both).any():  # whole decades hold still, and leave room for the legend
            self._axes["error"].set_ylim(10 ** np.floor(np.log10(np.nanmin(both) / 1.2)),
                                         10 ** np.ceil(np.log10(np.nanmax(both) * 3)))

    def _show_links(self, link_snr: np.ndarray) -> None:
        heard = np.maximum(link_snr, 1e-9) if link_snr.size else [[np.nan]]  # NaN: not listening
        snr = np.ma.masked_invalid(decibels(heard))
        self._map.set_data(snr)
        x_limits, y_limits = (-0.5, snr.shape[1] - 0.5), (snr.shape[0] - 0.5, -0.5)
        self._map.set_extent((*x_limits, *y_limits))
        self._axes["links"].set(xlim=x_limits, ylim=y_limits)
        if snr.count():
            top = 10 * np.ceil(snr.max() / 10)
            self._map.set_clim(min(0, top - 20), top)
