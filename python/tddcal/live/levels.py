# SPDX-License-Identifier: GPL-3.0-or-later
"""Ramps the pilots' digital amplitude, and recommends settings."""
import math
from dataclasses import dataclass
from typing import Any, Iterator

import numpy as np

from ..results.band import decibels
from .session import Session

STEP_COUNT = 7  # 6 dB apart
TARGET_HEADROOM_DB = 6
TARGET_SNR_DB = 20  # of the best link of every antenna
MAX_AMPLITUDE = 0.7  # amplifiers compress near full scale


@dataclass(frozen=True)
class Step:
    amplitude: float
    headroom_db: float
    median_snr_db: float
    weakest_snr_db: float  # the best link of the antenna that is worst off
    clipped: bool

    @classmethod
    def from_levels(cls, amplitude: float, levels: Any) -> "Step":
        snr = levels.link_snr
        return cls(amplitude, -decibels(levels.peak.max() ** 2),
                   decibels(np.median(snr[snr > 0])) if (snr > 0).any() else -math.inf,
                   decibels(min(snr.max(axis=0).min(), snr.max(axis=1).min())),
                   bool(levels.clipped.any() or levels.peak.max() >= 0.999))


def measure_round(session: Session) -> Any:
    """The levels of one round, or None if it was not found. Only one round is ever under way, so a
    deep transmit queue cannot credit it to another amplitude."""
    list(session.take_events())
    session.request_round()
    while not session.is_drained():
        session.poll()
        for event in session.take_events():
            if len(event.levels.peak):
                return event.levels
    return None


def ramp_amplitude(session: Session) -> Iterator[tuple[float, Step | None]]:
    """Ends at the schedule's amplitude, or before a step that would clip."""
    for scale in 0.5 ** np.arange(STEP_COUNT)[::-1]:
        session.scheduler.set_scale(scale)
        amplitude = scale * session.schedule.amplitude
        levels = measure_round(session)
        step = Step.from_levels(amplitude, levels) if levels else None
        yield amplitude, step
        if step and (step.clipped or step.headroom_db < 6.1):
            return


def recommend_settings(steps: list[Step], repetitions: int) -> list[str]:
    if not steps:
        raise ValueError("no pilots were found at any amplitude; check the antennas, the frequency "
                         "and that transmitters and receivers share a port, then raise the gains")
    clean = [step for step in steps if not step.clipped]
    if not clean:
        raise ValueError(f"a receiver clips even at amplitude {steps[0].amplitude:.3g}; lower the "
                         "transmit or the receive gain by 20 dB, and try again")
    last = clean[-1]
    margin_db = last.headroom_db - TARGET_HEADROOM_DB
    change_db = min(margin_db, 20 * math.log10(MAX_AMPLITUDE / last.amplitude))
    amplitude, snr_db = last.amplitude * 10 ** (change_db / 20), last.weakest_snr_db + change_db
    advice = [f"Use --amplitude {amplitude:.2g}. It leaves {last.headroom_db - change_db:.0f} dB "
              f"of headroom, and the weakest antenna's best link has {snr_db:.0f} dB SNR."]
    if amplitude < 0.1:
        advice.append(f"So small an amplitude wastes the converter's range. Lower --tx-gain by "
                      f"{20 * math.log10(0.5 / amplitude):.0f} dB, and run --levels again.")
    if (deficit_db := TARGET_SNR_DB - snr_db) > 30:
        advice.append("An antenna has hardly any link. Check its cables; the calibration will "
                      "name it.")
    elif deficit_db > 0:
        advice.append(f"For {TARGET_SNR_DB} dB, use --repetitions "
                      f"{min(math.ceil(repetitions * 10 ** (deficit_db / 10)), 1024)}.")
        if (spare_db := min(margin_db - change_db, deficit_db)) >= 1:
            advice.append(f"Or raise --tx-gain by {spare_db:.0f} dB, if that is safe for the "
                          "receivers, and run --levels again.")
    return advice


def set_levels(session: Session) -> None:
    print("Amplitude  Headroom (dB)  Median link SNR (dB)  Weakest antenna's SNR (dB)")
    steps = []
    with session.run():
        for amplitude, step in ramp_amplitude(session):
            if step:
                steps.append(step)
            print(f"{amplitude:9.4f}" + (
                f"{step.headroom_db:15.1f}{step.median_snr_db:22.1f}{step.weakest_snr_db:28.1f}"
                + "  clipped" * step.clipped if step else "  no pilots found"), flush=True)
    print("", *recommend_settings(steps, session.schedule.repetitions), sep="\n")
