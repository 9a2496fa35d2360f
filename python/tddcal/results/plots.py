# SPDX-License-Identifier: GPL-3.0-or-later
"""The report's pictures. Users' names never enter them; antennas appear by number."""
from typing import Any, Iterator

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..text import choose_time_unit
from .band import DB_PER_NEPER, Band, decibels
from .drift import History

WIDTH = 11  # inches
COLOUR = "#1f5fa8"
SIGMAS = 1.96  # a 95% band
APERTURE = 1 / 16  # of the band: the group delay is a phase difference across this much
Curve = tuple[str, np.ndarray, np.ndarray, np.ndarray]  # label, x, y and rms error


def frequency_axis(positions: np.ndarray, has_frequencies: bool) -> tuple[np.ndarray, str]:
    return (positions / 1e6, "Baseband frequency (MHz)") if has_frequencies else (positions,
                                                                                  "Row (index)")


def scale_time_axis(seconds: list[float]) -> tuple[np.ndarray, str]:
    unit, length = choose_time_unit(max(seconds))
    return np.divide(seconds, length), f"Time ({unit})"


def get_antenna_colours(antenna_count: int) -> ListedColormap:
    return ListedColormap(colormaps["turbo"](np.linspace(0.05, 0.95, antenna_count)))


def side_by_side(height: float) -> tuple[Figure, Any]:
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    return figure, figure.subplots(1, 2, gridspec_kw={"wspace": 0.08})


def whole_numbers(*axes: Any) -> None:
    for axis in axes:
        axis.set_major_locator(MaxNLocator(integer=True))


def response_curves(band: Band) -> list[Curve]:
    x, _ = frequency_axis(band.positions, band.has_frequencies)
    offset, delay, left = band.line()
    gain = ("Gain (dB)", x, band.gain_db(), band.error * DB_PER_NEPER)
    if not band.has_delay:
        return [gain, ("Phase (deg)", x, np.degrees(left), np.degrees(band.error))]
    step = max(1, round(len(x) * APERTURE))
    span = 2 * np.pi * (band.positions[step:] - band.positions[:-step])[:, None]
    span = np.where(span > 0, span, np.nan)
    return [gain, ("Phase less\ndelay (deg)", x, np.degrees(offset + left), np.degrees(band.error)),
            ("Delay (ns)", (x[step:] + x[:-step]) / 2,
             1e9 * (delay - (left[step:] - left[:-step]) / span),
             1e9 * np.hypot(band.error[step:], band.error[:-step]) / span)]


def responses(band: Band, antennas: list[int]) -> Iterator[Figure]:
    """One figure, redrawn for each antenna, since making axes is what takes the time."""
    curves = response_curves(band)
    figure = Figure(figsize=(WIDTH, 1.9))
    figure.subplots_adjust(left=0.075, right=0.99, bottom=0.25, top=0.95, wspace=0.42)
    panels = figure.subplots(1, len(curves))
    for panel, (label, *_) in zip(panels, curves):
        panel.set(xlabel=frequency_axis(band.positions, band.has_frequencies)[1], ylabel=label)
        panel.ticklabel_format(useOffset=False)
        panel.locator_params(nbins=4)
        panel.grid(alpha=0.3)
        if not band.has_frequencies:
            whole_numbers(panel.xaxis)
    for antenna in antennas:
        drawn = []
        for panel, (_, x, values, errors) in zip(panels, curves):
            y, margin = values[:, antenna], SIGMAS * errors[:, antenna]
            if band.has_delay:
                drawn += [*panel.plot(x, y, color=COLOUR, linewidth=1),
                          panel.fill_between(x, y - margin, y + margin, color=COLOUR, alpha=0.25,
                                             linewidth=0)]
            else:
                drawn.append(panel.errorbar(x, y, margin, fmt=".", color=COLOUR))
            # A flat response would otherwise be magnified until its ticks are unreadable.
            known = np.concatenate([y, y - margin, y + margin])
            known = known[np.isfinite(known)]
            padding = max(0.05, 0.08 * np.ptp(known))
            panel.set_ylim(known.min() - padding, known.max() + padding)
        yield figure
        for artist in drawn:
            artist.remove()


def link_maps(estimate: Any) -> Figure:
    figure, panels = side_by_side(4.4)
    one_each = estimate.layout is None or estimate.layout.groups == [
        [antenna] for antenna in range(len(estimate.usable))]
    misfit = decibels(estimate.link_misfit)
    reach = max(10.0, np.max(misfit, initial=0, where=np.isfinite(misfit)))
    maps = [(decibels(estimate.link_snr), "Link SNR (dB)", {"cmap": "viridis"}),
            (misfit, "Residual over noise (dB)", {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach})]
    for panel, (values, label, colours) in zip(panels, maps):
        image = panel.imshow(np.ma.masked_invalid(values), aspect="auto", interpolation="nearest",
                             **colours)
        figure.colorbar(image, ax=panel, label=label)
        panel.set(xlabel="Transmitter (antenna)" if one_each else "Pilot slot (index)",
                  ylabel="Receiver (antenna)", facecolor="0.75")
        whole_numbers(panel.xaxis, panel.yaxis)
    return figure


def errors(estimate: Any, report: Any) -> Figure:
    figure, (by_antenna, by_row) = side_by_side(3.2)
    shown = np.flatnonzero(estimate.usable)
    by_antenna.bar(shown, report.phase_error_deg[shown], color=COLOUR, alpha=0.6, label="Error")
    shown = shown[np.isfinite(report.bound_deg[shown])]
    by_antenna.hlines(report.bound_deg[shown], shown - 0.4, shown + 0.4, "black", label="Bound")
    by_antenna.set(xlabel="Antenna (index)", ylabel="Phase error (deg rms)",
                   xlim=(-0.7, len(estimate.usable) - 0.3))
    by_antenna.margins(y=0.25)
    by_antenna.legend(ncol=2, loc="upper right")
    whole_numbers(by_antenna.xaxis)

    has_frequencies = len(estimate.frequencies) > 0
    x, label = frequency_axis(estimate.frequencies if has_frequencies
                              else np.arange(len(estimate.f)), has_frequencies)
    if len(estimate.row_misfit):
        by_row.plot(x, decibels(estimate.row_misfit), ".", color=COLOUR, markersize=3)
    by_row.axhline(0, color="black", linewidth=0.8)
    by_row.set(xlabel=label, ylabel="Residual over noise (dB)")
    if not has_frequencies:
        whole_numbers(by_row.xaxis)
    return figure


def drift(history: History, timed: bool) -> Figure:
    figure, panels = side_by_side(3.2)
    antennas = len(history.changes[0])
    colours = get_antenna_colours(antennas)
    times, time_label = scale_time_axis(history.seconds) if timed else (history.seconds, "Index")
    for panel, values, label in zip(panels, (history.get_phase_deg(), history.get_gain_db()),
                                    ("Phase change (deg)", "Gain change (dB)")):
        panel.set_prop_cycle(color=colours.colors)
        panel.plot(times, values, ".-", linewidth=0.8, markersize=3)
        panel.set(xlabel=time_label, ylabel=label)
        panel.set_title(f"Antenna {np.nan_to_num(np.abs(values)).max(axis=0).argmax()} moved most",
                        fontsize="medium")
        panel.locator_params("x", nbins=6, integer=not timed)
        panel.grid(alpha=0.3)
    add_antenna_key(figure, panels, colours)
    return figure


def add_antenna_key(figure: Figure, panels: Any, colours: ListedColormap) -> None:
    key = figure.colorbar(ScalarMappable(Normalize(-0.5, colours.N - 0.5), colours), ax=panels,
                          label="Antenna (index)")
    whole_numbers(key.ax.yaxis)


def draw_overview(figure: Figure, estimate: Any) -> None:
    """The gain and the phase of all usable antennas."""
    band, colours = Band.of(estimate), get_antenna_colours(len(estimate.usable))
    panels = figure.subplots(2, sharex=True)
    for panel, (label, x, values, errors) in zip(panels, response_curves(band)):
        for antenna in np.flatnonzero(estimate.usable):
            y, margin = values[:, antenna], SIGMAS * errors[:, antenna]
            style = {"color": colours(antenna), "label": f"Antenna {antenna}"}
            if band.has_delay:
                panel.plot(x, y, linewidth=1, **style)
                panel.fill_between(x, y - margin, y + margin, color=style["color"], alpha=0.25,
                                   linewidth=0)
            else:
                panel.errorbar(x, y, margin, fmt=".", **style)
        panel.set_ylabel(label)
        panel.grid(alpha=0.3)
    panels[0].set_title(f"f = t / r against antenna {estimate.reference}, with 95% error bands")
    panels[1].set_xlabel(frequency_axis(band.positions, band.has_frequencies)[1])
    add_antenna_key(figure, panels, colours)
