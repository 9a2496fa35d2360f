# SPDX-License-Identifier: GPL-3.0-or-later
"""The report: one HTML page with its pictures inside."""
import base64
import html
import io
import os
from pathlib import Path
from typing import Any, Sequence

from mako.lookup import TemplateLookup
from matplotlib.figure import Figure

from .. import _core
from ..workflows import CalibrationResult
from . import plots
from .band import Band
from .comparison import SERIES_COLUMNS, Source, compute_series_columns, load_series, make_outcome
from .summary import COLUMNS, Outcome, facts, left_out, number, summarise

MIN_TREND_SECONDS = 60  # over less, a trend per hour would magnify noise


def embed(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    return "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()


def render_template(name: str, **values: Any) -> str:
    # The filter escapes every value, so that names stay text.
    templates = TemplateLookup([str(Path(__file__).parent)], default_filters=["h"])
    return str(templates.get_template(name).render(number=number, **values))


def render_table(outcome: Outcome) -> str:
    """The verdict and the table of antennas, as a fragment of HTML."""
    summary = summarise(outcome, _core.assess(outcome.estimate))
    lines = [_core.describe_setup(outcome.estimate.setup), summary["verdict"], *summary["advice"]]
    return (f"<p>{'<br>'.join(map(html.escape, lines))}</p>"
            + render_template("antenna_table.html", rows=summary["antennas"], columns=COLUMNS))


def render(outcome: Outcome) -> bytes:
    estimate, history = outcome.estimate, outcome.history
    report = _core.assess(estimate)
    summary = summarise(outcome, report)
    drawn = [row for row in summary["antennas"] if row["status"] in ("ok", "imprecise")]
    pictures = map(embed, plots.responses(Band.of(estimate), [row["antenna"] for row in drawn]))
    has_drift = len(history.changes) > 1
    drift = compute_series_columns(history, outcome.timed) if has_drift else {}
    return render_template(
        "report.html", summary=summary, facts=facts(summary), left_out=left_out(summary),
        columns=COLUMNS, responses=zip(drawn, pictures),
        links=estimate.link_snr.size and estimate.link_misfit.size
        and embed(plots.link_maps(estimate)),
        errors=embed(plots.errors(estimate, report)),
        drift=has_drift and embed(plots.drift(history, outcome.timed)),
        drift_rows=[row | {key: values[row["antenna"]] for key, values in drift.items()}
                    for row in summary["antennas"]],
        drift_columns=SERIES_COLUMNS if history.get_duration() >= MIN_TREND_SECONDS
        else SERIES_COLUMNS[:-1]).encode(errors="replace")


def write_report(file: str | os.PathLike, source: CalibrationResult | Source | Sequence[Source],
                 title: str = "the array") -> None:
    """Writes the HTML report of a result, of a calibration, or of the last of a series of
    calibrations with the drift over all of them."""
    outcome = (source.outcomes[-1] if isinstance(source, CalibrationResult)
               else make_outcome(load_series(source), title))
    _core.replace_file(file, render(outcome))
