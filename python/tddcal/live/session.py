# SPDX-License-Identifier: GPL-3.0-or-later
"""The flowgraph of a live run."""
import time
from collections import Counter
from contextlib import AbstractContextManager
from typing import Any, Iterator

import pmt
from gnuradio import gr, tddcal

from ..mailbox import mailbox
from .radios import LENGTH_TAG, Radios
from .settings import POLL_INTERVAL_S
from .supervisor import Supervisor

MAILBOX_SIZE = 1000
# Received seconds by which a round may follow its place in the transmit stream. It covers streams
# that start apart, the stacker's search and gr-uhd's polling for events.
ARRIVAL_MARGIN_S = 1.0
DRIVER_FAULTS = {
    "time_error": "late packet(s); raise --lead",
    "underflow": "underflow(s); lower --sample-rate",
    "seq_error": "lost transmit packet(s); check the link to the radio",
    "overflow": "overflow(s); lower --sample-rate"}


class Session:
    """Pilot Scheduler, radios and Signal Stacker. Nothing is sent until run() begins.

    `round_count` periodic rounds are sent: None for no limit, 0 for triggered rounds only. The
    streams continue after them, because a sink that stops may discard its queue."""

    def __init__(self, schedule: Any, radios: Radios, supervisor: Supervisor, names: list[str],
                 lead: float, pad: int, round_count: int | None) -> None:
        self.schedule, self.radios, self.supervisor = schedule, radios, supervisor
        self.setup = tddcal.RadioSetup(radios.carrier, schedule.sample_rate, names,
                                       radios.get_gains("tx"), radios.get_gains("rx"))
        self.driver_faults: Counter[str] = Counter()
        self.graph = gr.top_block("tddcal live")
        self.scheduler = tddcal.pilot_scheduler(
            schedule, "message" if round_count == 0 else "periodic", timed=radios.is_timed,
            sinks=[antennas for _, antennas in radios.sinks], lead=lead, pad=pad,
            length_tag=LENGTH_TAG, dsp_offset=radios.tx_dsp_offsets)
        self.scheduler.limit_periodic_rounds(round_count or 0)
        self.stacker = tddcal.signal_stacker(schedule, setup=self.setup, use_time=radios.is_timed)
        self.stacker.set_log_level("error")  # take_events() has what it would warn of
        self._lead_s, self._expected_count = lead, round_count
        self._sent_count = 0
        self._last_sent_s = self._deadline_s = 0.0  # on the received stream's clock
        self._status = mailbox("status", MAILBOX_SIZE)
        self._driver_messages = mailbox("driver", MAILBOX_SIZE)
        for sink, antennas in radios.sinks:
            for channel, antenna in enumerate(antennas):
                self.graph.connect((self.scheduler, antenna), (sink, channel))
        self.connect_receivers(self.stacker)
        self.graph.msg_connect(self.stacker, "status", self._status, "status")
        if radios.is_timed:
            self._connect_timing()
        supervisor.retain([self.graph])

    def connect_receivers(self, block: Any) -> None:
        for antenna, port in enumerate(self.radios.get_rx_ports()):
            self.graph.connect(port, (block, antenna))

    def connect_recorder(self, recorder: Any) -> None:
        self.connect_receivers(recorder)
        self.graph.msg_connect(self.stacker, "status", recorder, "status")

    def run(self) -> AbstractContextManager[None]:
        return self.supervisor.run_flowgraph(self.graph)

    def request_round(self) -> None:
        """Call it only when no round is waiting to be sent, because triggers do not queue."""
        self._expected_count = self._sent_count + 1
        self._last_sent_s = self._get_received_s()
        self.scheduler.trigger()

    def has_sent_all(self) -> bool:
        return self._expected_count is not None and self._sent_count >= self._expected_count

    def is_drained(self) -> bool:
        """Whether every round has been sent, and has had the time to be received."""
        return self.has_sent_all() and self._get_received_s() > self._deadline_s

    def poll(self) -> None:
        """Sleeps briefly and updates the counts. Raises ValueError if the radio has failed."""
        time.sleep(POLL_INTERVAL_S)
        self.supervisor.check_progress(self.stacker.nitems_read(0))
        while self._driver_messages.messages:
            self._count_driver_faults(self._driver_messages.messages.popleft())
        received_s = self._get_received_s()
        period_s = self.schedule.period_length / self.schedule.sample_rate
        if (sent_count := self.scheduler.rounds_sent()) != self._sent_count:
            self._sent_count, self._last_sent_s = sent_count, received_s
            # A continuous stream reaches the air only after whatever the driver has queued.
            on_air_s = (received_s + self._lead_s if self.radios.is_timed
                        else self.scheduler.nitems_written(0) / self.schedule.sample_rate)
            self._deadline_s = (max(on_air_s, received_s) + 2 * self.schedule.airtime
                                + ARRIVAL_MARGIN_S)
        elif not self.has_sent_all() and (
                received_s > max(self._last_sent_s, self._deadline_s) + period_s
                + self.supervisor.timeout_s):
            raise ValueError(f"timeout: the radio accepted no round of pilots for "
                             f"{self.supervisor.timeout_s:g} s; check its connection")

    def take_events(self) -> Iterator[Any]:
        """What the stacker has reported since the last call."""
        while self._status.messages:
            event = tddcal.read_status(self._status.messages.popleft())
            if event.kind != "accepted":
                self.supervisor.log_event("stacker", f"{event.kind}, {event.reason}: {event.text}")
            yield event

    def describe_driver_faults(self) -> list[str]:
        return [f"The driver reported {count} {DRIVER_FAULTS[name]}."
                for name, count in self.driver_faults.items()]

    def _get_received_s(self) -> float:
        return float(self.stacker.nitems_read(0) / self.schedule.sample_rate)

    def _connect_timing(self) -> None:
        for index, source in enumerate(self.radios.sources):
            clock = tddcal.device_clock(self.schedule.sample_rate)
            self.graph.connect(source, clock)
            self.graph.msg_connect(clock, "restart", self._driver_messages, "driver")
            if self.radios.is_restart_sensitive:
                self.graph.msg_connect(clock, "restart", self.stacker, "invalidate")
            if index == 0:
                self.graph.msg_connect(clock, "time", self.scheduler, "time")
        for sink, _ in self.radios.sinks:
            self.graph.msg_connect(sink, "async_msgs", self._driver_messages, "driver")

    def _count_driver_faults(self, message: Any) -> None:
        """Takes a Device Clock's restart, or a sink's (uhd_async_msg . dict)."""
        if pmt.is_symbol(message):
            names = ["overflow"]
        else:
            codes = pmt.dict_ref(pmt.cdr(message), pmt.intern("event_code"), pmt.PMT_NIL)
            names = [str(pmt.nth(index, codes)) for index in range(pmt.length(codes))]
        for fault in DRIVER_FAULTS:
            if any(name.startswith(fault) for name in names):  # as in underflow_in_packet
                self.driver_faults[fault] += 1
                self.supervisor.log_event("driver", fault)
