# SPDX-License-Identifier: GPL-3.0-or-later
"""The transmit side, the simulator and Apply Calibration. A block's time is the thread CPU time
inside its work(), from GNU Radio's performance counters."""
import ctypes
import ctypes.util
import os
from functools import partial
from typing import Any, Callable
from unittest import mock

import numpy as np

from common import fastest, least_in_turn, row
from gnuradio import blocks, gr, tddcal

ITEM = gr.sizeof_gr_complex
CHUNK = 4096  # samples per port in a call of work()
SAMPLES = 1 << 25  # over all antennas
LONG_RUN = 1 << 29  # for a block so quick that the first touch of its buffers would count
best = partial(fastest, cpu=True)


def seconds_in(make: Callable[[], list], ports: int, length: int = 1, fed: bool = True,
               samples: int = SAMPLES) -> float:
    """Per sample, the best of three runs of one block with all the ports, or of one per port."""
    def once() -> float:
        graph, made = gr.top_block(), make()
        source, sink = blocks.null_source(ITEM * length), blocks.null_sink(ITEM * length)
        for port in range(ports):
            end = (made[0], port) if len(made) == 1 else made[port]
            limit = [blocks.head(ITEM * length, samples // ports // length)] * (port == 0)
            graph.connect(*[(source, port)] * fed, end, *limit, (sink, port))
        graph.run()
        return sum(block.pc_work_time_total() for block in made) / gr.high_res_timer_tps() / samples
    return min(once() for _ in range(3))


def on_one_core(action: Callable[[], float]) -> float:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})  # the threads that it starts inherit this
    result = action()
    os.sched_setaffinity(0, cores)
    return result


def calibration(antennas: int) -> Any:
    schedule = tddcal.Schedule(antennas)
    array = tddcal.Simulator(tddcal.Coupling("rayleigh", antennas), schedule=schedule)
    return tddcal.solve(array.observe(schedule.frequencies))


def applying(estimate: Any, *arguments: Any) -> list:
    block = tddcal.apply_calibration(len(estimate.usable), "transmit", *arguments)
    block.set_calibration(estimate)
    return [block]


def volk_seconds(samples: int) -> float:
    """Per sample: one bare multiply of two arrays into a third, all aligned and of this size."""
    volk = ctypes.CDLL(ctypes.util.find_library("volk"))
    multiply = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3, ctypes.c_uint)(
        ctypes.c_void_p.in_dll(volk, "volk_32fc_x2_multiply_32fc").value)
    arrays = [np.full(samples + 8, 0.5, np.complex64) for _ in range(3)]
    starts = [array.ctypes.data + -array.ctypes.data % 64 for array in arrays]
    calls = SAMPLES // samples
    return best(lambda: [multiply(*starts, samples) for _ in range(calls)]) / (calls * samples)


def apply_rows(antennas: int) -> list[dict]:
    """The bare loop goes through as much memory as the block: its input and output buffers, and
    its weights. On one core they share a cache, as the bare loop's do; on all cores the block's
    samples come from another's."""
    estimate, rows = calibration(antennas), []
    for size in 64, 1024, 4096:
        grid = tddcal.fft_frequencies(size, 10e6)
        made = applying(estimate, "vectors", grid)
        timed = partial(seconds_in, lambda: made, antennas, size, samples=LONG_RUN)
        timed()  # the buffers get their size in the first run
        held = antennas * size * (2 * made[0].max_output_buffer(0) + 1)
        ours, spread, bare = least_in_turn(
            [partial(on_one_core, timed), timed, partial(volk_seconds, held // 3)], 2)
        rows.append(row(f"Apply Calibration, {antennas} antennas, vectors of {size}",
                        f"{ours / bare:.1f} bare VOLK multiplies over {held * ITEM / 1e6:.1f} MB; "
                        f"{spread / bare:.1f} across cores", "1.5"))
    ours, bare = seconds_in(lambda: applying(estimate), antennas), volk_seconds(antennas * CHUNK)
    filters = tddcal.StreamCorrector(antennas, "transmit")
    return rows + [row(f"Apply Calibration, {antennas} antennas, samples",
                       f"{ours / bare:.0f} bare VOLK multiplies ({1e-6 / ours:.0f} MS/s in all); "
                       f"new filters in {1e3 * best(lambda: filters.load(estimate)):.1f} ms")]


def transmit_rows(antennas: int) -> list[dict]:
    schedule, bare = tddcal.Schedule(antennas), volk_seconds(antennas * CHUNK)
    scheduler = seconds_in(lambda: [tddcal.pilot_scheduler(schedule)], antennas, fed=False)
    array = tddcal.Simulator(tddcal.Coupling("panel", antennas), schedule=schedule)
    pilots = schedule.waveform(0, min(schedule.round_length, 30000))
    simulator = best(lambda: array.transmit(pilots)) / pilots.size
    traffic = np.full((antennas, 10000), 0.1, np.complex64)
    busy = best(lambda: array.transmit(traffic)) / traffic.size
    return [row(f"{name}, {antennas} antennas",
                f"{seconds / bare:.1f} bare VOLK multiplies ({1e-6 / seconds:.0f} MS/s in all)")
            for name, seconds in [("Pilot Scheduler", scheduler), ("Simulator, pilots", simulator),
                                  ("Simulator, every antenna sending", busy)]]


def timed_row(antennas: int = 8, rounds: int = 200) -> dict:
    """Back-to-back timed bursts into a simulated USRP, as shares of the airtime."""
    schedule, graph = tddcal.Schedule(antennas), gr.top_block()
    rack = tddcal.SimulatedUsrp(schedule, dsp_offset=1e4)
    scheduler = tddcal.pilot_scheduler(schedule, rounds=rounds, timed=True, dsp_offset=1e4)
    source, clock = tddcal.simulated_usrp_source(rack), tddcal.device_clock(schedule.sample_rate)
    sinks = [tddcal.simulated_usrp_sink(rack, [antenna]) for antenna in range(antennas)]
    ignored = blocks.null_sink(ITEM)
    for antenna, sink in enumerate(sinks):
        graph.connect((scheduler, antenna), sink)
        graph.connect((source, antenna), (ignored, antenna))
    graph.connect(source, clock)
    graph.msg_connect(clock, "time", scheduler, "time")
    graph.run()
    ticks = gr.high_res_timer_tps() * rounds * schedule.airtime
    shares = {"scheduler": [scheduler], "clock": [clock], "simulated USRP": [source, *sinks]}
    return row(f"Timed bursts, {antennas} antennas at 10 MS/s: share of one core",
               ", ".join(f"{name} {sum(block.pc_work_time_total() for block in own) / ticks:.1%}"
                         for name, own in shares.items()))


def run() -> list[dict]:
    with mock.patch.dict(os.environ, GR_CONF_PERFCOUNTERS_ON="1",
                         GR_CONF_PERFCOUNTERS_CLOCK="thread"):
        return [*(found for rows in (apply_rows, transmit_rows) for antennas in (4, 16, 64)
                  for found in rows(antennas)), timed_row()]


if __name__ == "__main__":
    for found in run():
        print(*found.values(), sep=" | ")
