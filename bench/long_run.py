# SPDX-License-Identifier: GPL-3.0-or-later
"""Memory over a long run of the whole receive chain."""
import os
import tempfile
import time
from pathlib import Path

import numpy as np

from common import row
from gnuradio import blocks, gr, tddcal


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def memory_over(rounds, live):
    """Resident MB after a tenth of the rounds and after all. One round in five is damaged, and
    they come faster than they are solved."""
    plan = tddcal.Schedule(4, fft_size=128, guard=64)
    array = tddcal.Simulator(tddcal.Coupling("rayleigh", 4), schedule=plan)
    samples = np.delete(array.transmit(np.tile(plan.waveform(), 5)), np.s_[1000:1007], axis=1)
    with tempfile.TemporaryDirectory() as folder:
        graph, stacker, merge = gr.top_block(), tddcal.signal_stacker(plan), tddcal.merge(plan, 1)
        calibrator, monitor = tddcal.calibrator(live=live, threads=1), tddcal.crb_monitor()
        sink = tddcal.calibration_sink(Path(folder, "cal.json"))
        sources = [blocks.vector_source_c(channel, True) for channel in samples]
        for port, source in enumerate(sources):
            graph.connect(source, (stacker, port))
        graph.msg_connect(stacker, "observation", merge, "observation")
        graph.msg_connect(merge, "observation", calibrator, "observation")
        graph.msg_connect(calibrator, "estimate", monitor, "estimate")
        graph.msg_connect(monitor, "report", sink, "estimate")
        graph.start()
        sizes = []
        for goal in (rounds // 10, rounds):
            while sum(stacker.counts().values()) < goal:
                time.sleep(0.05)
            sizes.append(resident_megabytes())
        graph.stop()
        graph.wait()
    assert calibrator.counts()["solved"] and sink.counts()["saved"]
    assert live or "skipped" not in calibrator.counts()
    return sizes


def run() -> list[dict]:
    return [row(f"resident memory after 10,000 and 100,000 rounds (live={live})",
                "{:.1f} and {:.1f} MB".format(*memory_over(100_000, live)), "flat")
            for live in (True, False)]


if __name__ == "__main__":
    for result in run():
        print(" | ".join(result.values()))
