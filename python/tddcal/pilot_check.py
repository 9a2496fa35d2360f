# SPDX-License-Identifier: GPL-3.0-or-later
"""Checks a stored calibration against the pilots in a recording."""
from typing import Any, Iterator

import numpy as np

from . import _core
from .recordings import Recording
from .recordings.replay import stream_events


def infer_schedule(calibration: Any) -> Any:
    """The schedule with the calibration's groups and subcarriers, and defaults for the rest; None
    if there is no such schedule."""
    frequencies, rate = calibration.frequencies, calibration.setup.sample_rate
    if len(frequencies) < 2 or not rate or not calibration.layout:
        return None
    try:
        fft_size = round(rate / float(np.median(np.diff(np.sort(frequencies)))))
        return _core.Schedule(None, rate, grouping=calibration.layout, fft_size=fft_size,
                              subcarriers=len(frequencies))
    except (ValueError, TypeError, ZeroDivisionError):
        return None


def iterate_contradictions(calibration: Any, recording: Recording, schedule: Any) -> Iterator[str]:
    """Yields one text for each round: how it contradicts the calibration, or ''."""
    stacker = _core.Stacker(schedule)
    for event in stream_events(recording, stacker, lambda spans: recording.chunks(spans, False)):
        if event.observation:
            measured = _core.solve(event.observation)
            slips = [item.text for item in measured.findings if item.cause == "sample_slip"]
            checked = _core.check_against_pilots(calibration, measured)
            yield " ".join(slips) or checked.invalid_reason
        elif event.kind == "dropped" and _core.withdraws_calibration(event):
            yield event.text


def check_recording(calibration: Any, recording: Recording, schedule: Any) -> int:
    """Raises ValueError if a round of pilots contradicts the calibration. Returns the number of
    rounds that confirm it."""
    round_count = 0
    for contradiction in iterate_contradictions(calibration, recording, schedule):
        if contradiction:
            raise ValueError(contradiction)
        round_count += 1
    return round_count
