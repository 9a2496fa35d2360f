# SPDX-License-Identifier: GPL-3.0-or-later
"""From files to one tracked calibration, through the same core as a live run."""
from collections import Counter
from typing import Any, Callable, Iterable

import numpy as np

from . import _core, calibrate
from .link_files import Links
from .recordings.recording import Recording, Span
from .recordings.replay import WallClock, stream_events
from .results.drift import History
from .results.summary import Outcome
from .text import blaming

MAX_CAUSE_COUNT = 3  # in the one line of a failure


class RoundLog:
    """Records what a CalibrationSession did with each round, for the summary."""

    def __init__(self, source: str, notes: list[str], session: Any) -> None:
        self.outcome = Outcome(source, notes=list(notes))
        self._session = session
        self._first_texts: dict[str, str] = {}  # by reason, so that repeats are summarised
        self._note_counts: Counter[str] = Counter()
        self._epoch: int | None = None

    def record_round(self, estimate: Any) -> None:
        """`estimate` is that of the round alone, which the session has just been given."""
        outcome = self.outcome
        if reason := _core.get_unusable_reason(estimate):
            self._record_drop("no usable solution", reason)
            return
        if self._epoch not in (None, estimate.stamp.epoch):
            self._add_note("epoch", "The calibration comes from the rounds after the last retune "
                                    "or restart.")
            outcome.history, outcome.rounds_used = History(), 0
        self._epoch = estimate.stamp.epoch
        outcome.history.add(estimate)
        outcome.rounds_used += 1
        for finding in self._session.get_calibration().findings:  # later rounds would not show it
            if finding.cause == "phase_jump":
                self._add_note(f"jump {finding.antenna}",
                               f"At {estimate.stamp.seconds:.6g} s: {finding.text}")

    def add_event(self, event: Any) -> None:
        if event.kind == "accepted":
            self.record_round(self._session.add_round(event.observation))
            return
        self._session.add_status(event)
        if event.kind == "dropped":
            self._record_drop(event.reason, event.text)
        elif event.reason != "rounds_dropped":  # which the drops themselves say
            self._add_note(event.reason, event.text)

    def _record_drop(self, reason: str, text: str) -> None:
        self.outcome.rounds_dropped[self._first_texts.setdefault(reason, text)] += 1

    def _add_note(self, reason: str, text: str) -> None:
        self._note_counts[self._first_texts.setdefault(reason, text)] += 1

    def finish(self, text_if_empty: str) -> Outcome:
        """Raises ValueError, with the causes, unless the session holds a usable calibration."""
        self._session.finish()
        outcome = self.outcome
        outcome.notes += [text + f" (and {count - 1} more like it)" * (count > 1)
                          for text, count in self._note_counts.items()]
        outcome.estimate = self._session.get_calibration()
        if outcome.rounds_used and outcome.estimate.valid:
            return outcome
        withdrawal = (outcome.estimate.invalid_reason.removeprefix("stale: ")
                      if outcome.rounds_used else "")
        causes = [f"{count} round(s) dropped: {text}"
                  for text, count in outcome.rounds_dropped.most_common(MAX_CAUSE_COUNT)
                  if text != withdrawal]
        if withdrawal:
            causes.insert(0, f"the result of {outcome.rounds_used} round(s) was withdrawn: "
                             f"{withdrawal}")
        raise ValueError(f"{outcome.source}: no calibration: {'; '.join(causes) or text_if_empty}")


def calibrate_recording(recording: Recording, schedule: Any, stacker: Any,
                        read: Callable[[list[Span]], Iterable[np.ndarray]], method: str,
                        reference: int) -> Outcome:
    """`read` gives a capture's chunks, as Recording.chunks() does."""
    rounds = RoundLog(recording.label, recording.notes, _core.CalibrationSession(method, reference))
    wall_clock = WallClock(recording, schedule.sample_rate)
    for event in stream_events(recording, stacker, read):
        if event.observation:
            event.observation.stamp.unix_time = wall_clock.at(event.stamp.seconds)
        rounds.add_event(event)
    if not rounds.outcome.rounds_used and recording.length < schedule.round_length:
        raise ValueError(f"{recording.label} holds {recording.length} samples per channel, and one "
                         f"round of pilots takes {schedule.round_length}; record for longer"
                         + ", and without lost samples" * (len(recording.captures) > 1))
    return rounds.finish("no whole round of pilots was found; check that this schedule was sent, "
                         "and the datatype and channel count of raw files")


def calibrate_links(source: str, links: Links, layout: Any, names: list[str], method: str,
                    reference: int) -> Outcome:
    session = _core.CalibrationSession(method, reference)
    rounds = RoundLog(source, links.notes, session)
    rounds.outcome.timed = False
    if links.noise_var is None:
        rounds.outcome.notes.append(
            "The noise is not stated, so it was taken from the residual. The residual "
            "therefore says little about whether the model fits.")
    for index, Y in enumerate(links.Y):
        with blaming(source):
            estimate = calibrate(np.where(Y == 0, np.nan, Y), method, links.noise_var, layout,
                                 frequencies=links.frequencies, reference=reference)
        estimate.setup = _core.RadioSetup(links.carrier, antenna_map=names)
        estimate.stamp.index = estimate.stamp.seconds = index
        session.add_estimate(estimate)
        rounds.record_round(estimate)
    return rounds.finish("it holds no links")
