# SPDX-License-Identifier: GPL-3.0-or-later
"""The Device Clock's restart messages, and the Pilot Scheduler's limit on periodic rounds."""
import threading

import numpy as np
from gnuradio import blocks, gr, tddcal

from message_rig import Rig
from radio_helpers import running, tag, uhd_time, wait_for

RATE = 1e6


class gated_sink(gr.sync_block):
    def __init__(self):
        super().__init__("gated_sink", [np.complex64], None)
        self.gate = threading.Event()

    def work(self, input_items, output_items):
        return len(input_items[0]) if self.gate.wait(0.01) else 0


def test_a_restart_is_published_once_every_reader_has_reached_it():
    # The second tag shows 300 lost samples, and the third agrees with it.
    tags = [tag(offset, "rx_time", uhd_time(5, sample / RATE))
            for offset, sample in [(0, 0), (1000, 1300), (100_000, 100_300)]]
    graph, clock, reader = Rig(), tddcal.device_clock(RATE), gated_sink()
    source = blocks.copy(gr.sizeof_gr_complex)  # its buffer is far shorter than the stream
    graph.feed(source, [np.zeros(300_000)], [tags])
    graph.connect(source, clock)
    graph.connect(source, reader)
    get_restarts = graph.watch(clock, "restart", str)
    graph.start()
    try:
        wait_for(lambda: clock.nitems_read(0) > 2000)
        early_restarts = get_restarts()
    finally:
        reader.gate.set()
        graph.wait()
    assert early_restarts == [] and len(get_restarts()) == 1


def test_streams_continue_after_the_limit_on_periodic_rounds():
    schedule = tddcal.Schedule(2, RATE, period=0.02)
    graph, scheduler = gr.top_block(), tddcal.pilot_scheduler(schedule)
    scheduler.limit_periodic_rounds(2)
    for port in range(2):
        graph.connect((scheduler, port), blocks.null_sink(gr.sizeof_gr_complex))
    with running(graph):
        wait_for(lambda: scheduler.nitems_written(0) > 10 * schedule.period_length)
        assert scheduler.rounds_sent() == 2
        scheduler.trigger()
        wait_for(lambda: scheduler.rounds_sent() == 3)
