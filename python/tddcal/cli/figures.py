# SPDX-License-Identifier: GPL-3.0-or-later
"""tddcal figures: the paper's Figures 2 and 3, and the estimators on a band, as PNG and CSV."""
import argparse
import csv
import io
from pathlib import Path
from typing import Any, Callable, Iterator, NamedTuple

from matplotlib.figure import Figure

from .. import _core
from ..studies import experiments
from ..studies.experiments import Point
from . import options
from .progress import Progress

MAX_TRIALS = 10000
STYLES: dict[str, dict[str, Any]] = {
    "Argos": {"color": "tab:gray", "marker": "v"},
    "Rogalin": {"color": "tab:brown", "marker": "^"},
    "AML": {"color": "tab:blue", "marker": "s"},
    "AMAP": {"color": "tab:green", "marker": "d"},
    "EM": {"color": "tab:cyan", "marker": "x"},
    "EC-VB": {"color": "tab:orange", "marker": "+"},
    "VB": {"color": "tab:red", "marker": "o"},
    "VB, Newton steps": {"color": "tab:pink", "marker": "o"},
    "sbl": {"color": "tab:purple", "marker": "o", "linewidth": 2.5},
    "CRB": {"color": "black", "linestyle": "--"},
    "CRB, known channel": {"color": "black", "linestyle": ":"},
    "mCRB": {"color": "darkred", "linestyle": "--"},
    "mCRB, block diagonal": {"color": "darkred", "linestyle": ":"},
}


class Chart(NamedTuple):
    experiment: Callable[[int, int], Iterator[list[Point]]]
    steps: int
    title: str
    x_name: str
    y_name: str


LABELS = {"iteration": "Iteration (count)", "snr_db": "SNR (dB)",
          "mse_db": "MSE of f, with f[0] = 1 (dB)", "misalignment_db": "Misalignment (dB)"}
CHARTS = {
    "figure2": Chart(experiments.convergence, 7,
                     f"Convergence at {experiments.CONVERGENCE_SNR_DB} dB SNR, M = G = 16",
                     "iteration", "mse_db"),
    "figure3": Chart(experiments.against_snr, len(experiments.PAPER_SNRS_DB),
                     "One antenna per slot, M = G = 16, δ = 0.5", "snr_db", "mse_db"),
    "band": Chart(experiments.whole_band, len(experiments.BAND_SNRS_DB),
                  "16 antennas, 600 subcarriers; the CRB is per subcarrier", "snr_db",
                  "misalignment_db"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", default="figures", metavar="FOLDER",
                        help="(default figures)")
    parser.add_argument("--seed", type=options.whole, default=0, metavar="N")
    parser.add_argument("--trials", type=options.whole, default=1000, metavar="N",
                        help="noise draws per point (default 1000)")


def draw(chart: Chart, points: list[Point]) -> bytes:
    figure = Figure(figsize=(8, 4.8), layout="constrained")
    axes = figure.subplots()
    for curve in dict.fromkeys(point.curve for point in points):
        own = [point for point in points if point.curve == curve]
        style = STYLES[curve] | ({"marker": ""} if chart.x_name == "iteration" else {})
        axes.plot([point.x for point in own], [getattr(point, chart.y_name) for point in own],
                  label=curve, markersize=4, **style)
    if chart.x_name == "iteration":
        axes.set_xscale("symlog", linthresh=1, linscale=0.3)
        axes.set_xlim(0, experiments.SWEEPS)
        axes.xaxis.set_major_formatter("{x:g}")
    axes.set(title=chart.title, xlabel=LABELS[chart.x_name], ylabel=LABELS[chart.y_name])
    axes.grid(alpha=0.3)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    return picture.getvalue()


def tabulate(chart: Chart, points: list[Point]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["curve", chart.x_name, *Point._fields[2:]])
    writer.writerows([point.curve, *("" if value != value else f"{value:.5g}"
                                     for value in point[1:])] for point in points)
    return text.getvalue()


def run(args: argparse.Namespace) -> int:
    if not 1 <= args.trials <= MAX_TRIALS:
        raise ValueError(f"--trials is {args.trials}; give 1 to {MAX_TRIALS}")
    folder = Path(args.output)
    folder.mkdir(parents=True, exist_ok=True)
    with Progress("Drawing", sum(chart.steps for chart in CHARTS.values()), 0) as progress:
        for name, chart in CHARTS.items():
            points: list[Point] = []
            for batch in chart.experiment(args.seed, args.trials):
                points += batch
                progress.advance()
            _core.replace_file(folder / f"{name}.png", draw(chart, points))
            _core.replace_file(folder / f"{name}.csv", tabulate(chart, points))
    print(f"Wrote {', '.join(CHARTS)} as .png and .csv in {folder}.")
    return 0
