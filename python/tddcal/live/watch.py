# SPDX-License-Identifier: GPL-3.0-or-later
"""Calibrates round after round, shows the result and saves it. Whether a calibration holds is the
Calibrator's decision alone."""
from contextlib import suppress
from typing import Any

import pmt
from gnuradio import tddcal
from rich.console import Console, Group
from rich.live import Live

from ..mailbox import mailbox
from ..results.summary import COLUMNS, Outcome, summarise
from ..results.table import antenna_table, print_summary, printable
from .recorder import round_recorder
from .session import Session

MAX_RETRY_COUNT = 5  # times that rounds are sent again after a driver's fault
MAX_ADVICE_LINES = 3


class Watch:
    def __init__(self, session: Session, method: str, reference: int, output: str | None,
                 round_count: int | None, recorder: round_recorder | None) -> None:
        self._session, self._output, self._recorder = session, output, recorder
        self._round_count = round_count
        self._calibrator = tddcal.calibrator(method, reference, live=True,
                                             expire=round_count is None)
        self._estimates = mailbox("estimate")
        session.graph.msg_connect(session.stacker, "observation", self._calibrator, "observation")
        session.graph.msg_connect(self._calibrator, "estimate", self._estimates, "estimate")
        if recorder:
            session.connect_recorder(recorder)
        self._outcome = Outcome("live")  # its estimate is the latest usable one
        wiring = "the wiring" if session.radios.is_timed else "the ports and the duplexers"
        self.problem = f"no round of pilots was found; check {wiring}, and try --levels"
        self._withdrawal = ""  # why the Calibrator's latest estimate is unusable
        self._save_refusal = ""
        self._has_saved = False
        self._last_stamp: Any = None
        self._retry_count = self._retried_fault_count = self._owed_count = 0

    def run(self) -> None:
        """Until a stop signal, or until the requested rounds have been received."""
        console = Console(markup=False, emoji=False, highlight=False)
        is_finished = False
        try:
            with (suppress(KeyboardInterrupt), self._session.run(),
                  Live("Waiting for pilots.", console=console, auto_refresh=False,
                       transient=True) as live):
                while not is_finished:
                    self._session.poll()
                    if self._update():
                        if console.is_terminal:
                            live.update(self._render(), refresh=True)
                        else:
                            print(self._get_headline(), flush=True)
                    is_finished = self._advance_rounds()
                self._end_calibrator()
        finally:
            if self._recorder:
                self._recorder.finish()
        # After a signal, a later estimate could come from a round that the stop cut short.
        if is_finished:
            self._update()
            self._take_estimate()

    def report(self) -> None:
        """Prints the result. Raises ValueError unless a calibration holds now."""
        faults = self._session.describe_driver_faults()
        if not self._outcome.estimate:
            raise ValueError(" ".join([f"no calibration was made: {self.problem.rstrip('.')}.",
                                       *faults]))
        if self._withdrawal:
            earlier = [f"{self._output} still holds it, but it no longer describes the array."]
            raise ValueError(" ".join([f"the calibration was withdrawn: "
                                       f"{self._withdrawal.rstrip('.')}.",
                                       *faults, *earlier * self._has_saved]))
        notes = self._outcome.notes
        notes += faults
        if self.problem:
            notes.append(f"Since this calibration: {self.problem}")
        if skipped_count := self._calibrator.counts().get("skipped"):
            notes.append(f"{skipped_count} round(s) came faster than they were solved.")
        print_summary(self._summarise())
        if self._save_refusal:
            print(printable(f"Did not replace {self._output}: {self._save_refusal}"))
        elif self._output:
            print(f"Wrote {self._output}.")

    def _end_calibrator(self) -> None:
        """Ends its input as the end of a recording does, so that it also judges a dropped last
        round. Stopping the flowgraph lets that handler finish."""
        block, port = self._calibrator.to_basic_block(), pmt.intern("system")
        block._post(port, pmt.cons(pmt.intern("done"), pmt.from_long(1)))
        while block.nmsgs(port):
            self._session.poll()

    def _advance_rounds(self) -> bool:
        """Sends a round again if the transport lost it. Returns whether the run is over."""
        session, outcome = self._session, self._outcome
        if self._round_count is None or not session.has_sent_all():
            return False
        is_good = (outcome.estimate is not None and not self._withdrawal
                   and not tddcal.assess(outcome.estimate).alarm)
        missing_count = self._round_count - outcome.rounds_used
        is_complete = (missing_count <= 0 and is_good and not self._owed_count
                       and (not self._recorder or self._recorder.has_read(self._last_stamp)))
        if not self._is_calibrator_idle():
            return False
        if is_complete:
            return True
        if not self._owed_count and session.is_drained():
            self._owed_count = self._count_retries(missing_count, is_good)
            if not self._owed_count:
                return True
        if self._owed_count:
            self._owed_count -= 1
            session.request_round()
        return False

    def _count_retries(self, missing_count: int, is_good: bool) -> int:
        fault_count = self._session.driver_faults.total()
        has_new_faults = fault_count > self._retried_fault_count
        self._retried_fault_count = fault_count
        self._retry_count += 1
        if has_new_faults and self._retry_count <= MAX_RETRY_COUNT:
            return max(missing_count, int(not is_good))
        # Soapy drivers report nothing, and may cut a round while their streams start.
        dropped = self._outcome.rounds_dropped
        lost_count = missing_count - dropped.total() + dropped["lost_samples"]
        return max(lost_count, 0) if self._retry_count == 1 else 0

    def _is_calibrator_idle(self) -> bool:
        counts = self._calibrator.counts()
        taken_count = sum(count for name, count in counts.items() if name != "stale")
        return bool(taken_count >= self._outcome.rounds_used and self._calibrator.empty_p())

    def _update(self) -> bool:
        """Takes in what has happened, and returns whether the display must change."""
        if self._recorder and self._recorder.error:
            raise self._recorder.error
        has_changed = False
        for event in self._session.take_events():
            self._outcome.rounds_used += event.kind == "accepted"
            if event.kind in ("accepted", "dropped"):
                self._last_stamp = event.stamp
            if event.kind == "dropped":
                self._outcome.rounds_dropped[event.reason] += 1
            if event.kind in ("dropped", "stale"):
                self.problem, has_changed = event.text, True
        if self._estimates.messages:
            self._estimates.messages.pop()
            self._take_estimate()
            self.problem, has_changed = self._withdrawal, True
        return has_changed

    def _take_estimate(self) -> None:
        if not (estimate := self._calibrator.latest()):
            return
        self._withdrawal = tddcal.get_unusable_reason(estimate)
        if self._withdrawal:
            self.problem = self._withdrawal
            return
        self._outcome.estimate = estimate
        if self._output:
            self._save_refusal = tddcal.save_unless_worse(self._output, estimate)
            self._has_saved |= not self._save_refusal

    def _summarise(self) -> dict[str, Any]:
        return summarise(self._outcome, tddcal.assess(self._outcome.estimate))

    def _get_headline(self) -> str:
        outcome = self._outcome
        return printable(f"{outcome.rounds_used} used, {outcome.rounds_dropped.total()} dropped. "
                         + (self._withdrawal or self.problem or self._summarise()["verdict"]))

    def _render(self) -> Any:
        if not self._outcome.estimate or self._withdrawal:
            return self._get_headline()
        summary = self._summarise()
        return Group(self._get_headline(), *map(printable, summary["advice"][:MAX_ADVICE_LINES]),
                     antenna_table(summary["antennas"], COLUMNS))
