# SPDX-License-Identifier: GPL-3.0-or-later
"""What the table, the JSON and the report all say about a calibration."""
import json
import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import _core
from .band import Band, decibels, mean_known
from .drift import History

# Key, heading and format of each number in a row of the antenna table.
COLUMNS = [("gain_db", "Gain (dB)", ".2f"), ("phase_deg", "Phase (deg)", ".1f"),
           ("delay_ns", "Delay (ns)", ".1f"), ("gain_error_db", "Error (dB)", ".3f"),
           ("phase_error_deg", "Error (deg)", ".2f"), ("link_snr_db", "Link SNR (dB)", ".1f")]

MAX_OK_PHASE_ERROR_DEG = 5  # the default threshold of the alarm
UNIFORM_PHASE_RMS_DEG = 180 / math.sqrt(3)  # a predicted error above this means "unknown"


@dataclass
class Outcome:
    """A calibration, and what happened on the way to it."""
    source: str
    estimate: Any = None
    notes: list[str] = field(default_factory=list)
    rounds_used: int = 0
    rounds_dropped: Counter[str] = field(default_factory=Counter)  # by reason
    timed: bool = True  # False where the rounds have only numbers
    history: History = field(default_factory=History)


def load_usable(file: str) -> Any:
    estimate = _core.load(file)
    if reason := _core.get_unusable_reason(estimate):
        raise ValueError(f"{file} must not be used: {reason}")
    return estimate


def antenna_names(estimate: Any) -> list[str]:
    return estimate.setup.antenna_map or [""] * len(estimate.usable)


def antenna_rows(estimate: Any, columns: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    return [{"antenna": antenna, "name": name}
            | {key: values[antenna].item() for key, values in columns.items()}
            for antenna, name in enumerate(antenna_names(estimate))]


def antenna_faults(estimate: Any) -> list[Any]:
    """The findings that say why an antenna is unusable."""
    return [finding for finding in estimate.findings
            if finding.antenna >= 0 > finding.slot and not estimate.usable[finding.antenna]]


def antenna_status(estimate: Any, report: Any) -> list[str]:
    is_imprecise = report.alarm & ~(report.phase_error_deg <= MAX_OK_PHASE_ERROR_DEG)
    status = ["unusable" if not usable else "imprecise" if imprecise else "ok"
              for usable, imprecise in zip(estimate.usable, is_imprecise)]
    for finding in reversed(antenna_faults(estimate)):
        status[finding.antenna] = finding.cause.replace("_", " ")
    status[estimate.reference] = "reference"
    return status


def verdict(estimate: Any, report: Any) -> tuple[str, str]:
    """(grade, one sentence)."""
    usable, antennas = estimate.usable.sum(), len(estimate.usable)
    worst = np.max(report.phase_error_deg[estimate.usable])
    share = f"all {antennas}" if usable == antennas else f"{usable} of {antennas}"
    error = (f"a phase error of at most {float(f'{worst:.2g}'):g} deg rms"
             if worst < UNIFORM_PHASE_RMS_DEG else "an unknown phase error")
    facts = f"{share} antennas are usable, with {error}."
    facts = f"{facts} {report.unverified}".strip()
    if not report.alarm:
        return "good", f"Calibrated: {facts}"
    return "warning", f"Calibrated with warnings: {facts}"


def summarise(outcome: Outcome, report: Any) -> dict[str, Any]:
    estimate = outcome.estimate
    grade, sentence = verdict(estimate, report)
    link_snr = estimate.link_snr if estimate.link_snr.size else np.zeros((len(estimate.usable), 1))
    snr = np.where(link_snr > 0, link_snr, np.nan)
    is_known = report.phase_error_deg < UNIFORM_PHASE_RMS_DEG
    columns = {"usable": estimate.usable, "status": np.array(antenna_status(estimate, report)),
               **Band.of(estimate).averages(),
               "gain_error_db": np.where(is_known, report.gain_error_db, np.inf),
               "phase_error_deg": np.where(is_known, report.phase_error_deg, np.inf),
               "bound_deg": report.bound_deg,
               "link_snr_db": decibels(mean_known(snr, axis=1))}
    return {
        "source": outcome.source, "grade": grade, "verdict": sentence,
        "advice": report.reasons + [finding.text for finding in antenna_faults(estimate)],
        "convention": _core.CONVENTION, "method": estimate.method, "reference": estimate.reference,
        "carrier": estimate.setup.carrier, "sample_rate": estimate.setup.sample_rate,
        "rows": len(estimate.f), "rows_converged": int(estimate.converged.sum()),
        "rounds_used": outcome.rounds_used, "rounds_dropped": dict(outcome.rounds_dropped),
        "error_db": report.error_db, "bound_db": report.bound_db, "bound": report.bound_name,
        "misfit_db": report.misfit_db, "model_fits": report.model_fits,
        "findings": [{"cause": finding.cause, "antenna": finding.antenna, "slot": finding.slot,
                      "text": finding.text} for finding in estimate.findings],
        "notes": outcome.notes, "antennas": antenna_rows(estimate, columns)}


def facts(summary: dict[str, Any]) -> dict[str, str]:
    carrier, dropped = summary["carrier"], sum(summary["rounds_dropped"].values())
    return {
        "Error": f"{number(summary['error_db'], '.1f')} dB "
                 f"(bound {number(summary['bound_db'], '.1f')} dB)",
        "Residual": f"{number(summary['misfit_db'], '+.1f')} dB against the noise; the model "
                    + ("fits" if summary["model_fits"] else "does not fit"),
        "Rounds": f"{summary['rounds_used']} used, {dropped} dropped",
        "Solver": f"{summary['method']}, converged on {summary['rows_converged']} of "
                  f"{summary['rows']} rows",
        "Carrier": "unknown" if carrier is None else f"{carrier / 1e6:.9g} MHz",
        "Convention": summary["convention"]}


def summarise_findings(findings: list[dict[str, Any]]) -> list[str]:
    """One line for all the links that were left out for one cause, and one for each other."""
    groups: dict[str, list[str]] = {}
    for finding in findings:
        key = finding["cause"] if finding["slot"] >= 0 else finding["text"]
        groups.setdefault(key, []).append(finding["text"])
    return [first + f" (and {len(others)} more like it)" * bool(others)
            for first, *others in groups.values()]


def left_out(summary: dict[str, Any]) -> list[str]:
    return [*(f"{count} round(s) dropped: {reason}"
              for reason, count in summary["rounds_dropped"].items()),
            *summarise_findings(summary["findings"]), *summary["notes"]]


def number(value: float, spec: str) -> str:
    if not math.isfinite(value):
        return "-"
    return format(float(format(value, spec)) + 0.0, spec)  # adding zero turns -0 into 0


def as_json(value: dict[str, Any]) -> str:
    """Strict JSON: what is unknown or infinite becomes null."""
    return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None), indent=2)
