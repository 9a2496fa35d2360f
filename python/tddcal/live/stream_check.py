# SPDX-License-Identifier: GPL-3.0-or-later
"""Receives for a while, without any sink in the flowgraph, and counts overflows."""
import time

from gnuradio import blocks, gr

from .radios import Radios
from .settings import POLL_INTERVAL_S, SetupError
from .supervisor import Supervisor

DURATION_S = 2


def check_streaming(radios: Radios, sample_rate: float, supervisor: Supervisor) -> str:
    graph = gr.top_block("tddcal doctor")
    supervisor.retain([graph])
    counters = []
    for source, channel in radios.get_rx_ports():
        # Both drivers' sources tag rx_rate at the start, and again after each overflow.
        counter = blocks.tag_debug(gr.sizeof_gr_complex, "", "rx_rate")
        counter.set_display(False)
        counter.set_save_all(True)
        graph.connect((source, channel), counter)
        counters.append(counter)
    sample_count = DURATION_S * sample_rate
    try:
        with supervisor.run_flowgraph(graph):
            while (count := min(each.nitems_read(0) for each in counters)) < sample_count:
                supervisor.check_progress(count)
                time.sleep(POLL_INTERVAL_S)
    except ValueError as error:
        problem, _, fix = str(error).partition("; ")
        raise SetupError(problem, fix or "check the radio's connection") from None
    overflow_counts = [len(counter.current_tags()) - 1 for counter in counters]
    if max(overflow_counts) > 0:
        raise SetupError(
            f"antenna {overflow_counts.index(max(overflow_counts))} had {max(overflow_counts)} "
            f"overflow(s) in {DURATION_S} s", "lower --sample-rate, give each radio a USB 3 "
            "controller or network link of its own, or enlarge the driver's receive buffers")
    return f"{DURATION_S} s on {len(counters)} channels without an overflow"
