# SPDX-License-Identifier: GPL-3.0-or-later
"""The stacker against bare FFTW, and the receive blocks as a flowgraph."""
import ctypes
import ctypes.util
import time
from functools import partial

import numpy as np

from common import fastest, least_in_turn, row
from gnuradio import blocks, gr, tddcal

CHUNK = 8192  # what a flowgraph hands over at a time


def fftw_seconds(size, samples):
    """Per sample, of a measured plan that runs over so many samples, and writes to the
    cache. A few thousand stay in the cache too, while a stream comes from memory."""
    fftw = ctypes.CDLL(ctypes.util.find_library("fftw3f"))
    fftw.fftwf_alloc_complex.restype = fftw.fftwf_plan_many_dft.restype = ctypes.c_void_p
    batch, forward, measure = max(1, 2 * CHUNK // size), -1, 0
    batches = samples // (size * batch)
    source, target = (ctypes.c_void_p(fftw.fftwf_alloc_complex(size * batch * count))
                      for count in (batches, 1))
    plan = ctypes.c_void_p(fftw.fftwf_plan_many_dft(
        1, ctypes.byref(ctypes.c_int(size)), batch, source, None, 1, size, target, None, 1, size,
        forward, measure))
    ctypes.memset(source, 0, 8 * size * batch * batches)
    inputs = [ctypes.c_void_p(source.value + 8 * size * batch * (index % batches))
              for index in range(max(batches, 500))]
    seconds = fastest(lambda: [fftw.fftwf_execute_dft(plan, part, target) for part in inputs],
                      5, cpu=True)
    fftw.fftwf_forget_wisdom()  # or the stacker's plans would profit from it
    fftw.fftwf_free(source)
    return seconds / (len(inputs) * size * batch)


def received(plan, rounds, model="rayleigh", silent=False):
    array = tddcal.Simulator(tddcal.Coupling(model, plan.antennas, plan.sample_rate), schedule=plan)
    return array.transmit(np.tile(plan.waveform(0, plan.period_length), rounds) * (not silent))


def stacker_seconds(plan, samples, rounds, interleaved):
    """Per sample of any channel, once it has locked."""
    stacker = tddcal.Stacker(plan)
    push = stacker.push_interleaved if interleaved else stacker.push
    step = max(CHUNK, 2**19 // plan.antennas)  # enough to hide the calls from Python
    chunks = [samples[:, first:first + step] for first in range(0, samples.shape[1], step)]
    chunks = [np.ascontiguousarray(chunk.T) if interleaved else list(chunk) for chunk in chunks]
    seconds = fastest(lambda: [len(push(chunk)) for chunk in chunks], 6, cpu=True)
    stacker.flush()
    assert stacker.counts == ({"accepted": 6 * rounds} if rounds else {}), stacker.counts
    return seconds / samples.size


def flowgraph_rate(period, live):
    """From looping sources to the monitor: samples per second and channel, the cores that real time
    takes if every round costs what these did, and the share of the rounds that was solved."""
    plan = tddcal.Schedule(8, 30.72e6, period=period)
    graph, stacker = gr.top_block(), tddcal.signal_stacker(plan)
    calibrator, monitor = tddcal.calibrator(live=live, threads=1), tddcal.crb_monitor()
    sources = [blocks.vector_source_c(channel, True) for channel in received(plan, 4)]
    for port, source in enumerate(sources):
        graph.connect(source, (stacker, port))
    graph.msg_connect(stacker, "observation", calibrator, "observation")
    graph.msg_connect(calibrator, "estimate", monitor, "estimate")
    graph.start()
    rates, cores = [], []
    for _ in range(3):
        before = stacker.counts().get("accepted", 0)
        began, spent = time.monotonic(), time.process_time()
        time.sleep(1)
        samples = (stacker.counts()["accepted"] - before) * plan.period_length
        rates.append(samples / (time.monotonic() - began))
        cores.append((time.process_time() - spent) * plan.sample_rate / samples)
    graph.stop()
    graph.wait()
    solved = calibrator.counts()["solved"] / stacker.counts()["accepted"]
    return max(rates), min(cores), solved


def run() -> list[dict]:
    rows = []

    def add(what, plan, samples, rounds, interleaved=False):
        ours, cached, streamed = least_in_turn(
            [partial(stacker_seconds, plan, samples, rounds, interleaved),
             partial(fftw_seconds, plan.fft_size, 2 * CHUNK),
             partial(fftw_seconds, plan.fft_size, samples.size)], 4)
        rows.append(row(f"stacker, {plan.antennas} antennas, {what}",
                        f"{1e-6 / ours:.0f} MS/s: {cached / ours:.2f} of FFTW in the cache, "
                        f"{streamed / ours:.2f} of FFTW on the stream",
                        "at least 0.25" if rounds else "no slower"))

    for antennas, rounds in [(4, 16), (8, 8), (16, 4), (64, 2)]:
        plan = tddcal.Schedule(antennas)
        samples = received(plan, rounds, "panel")
        add("rounds back to back", plan, samples, rounds)
        add("idle", plan, received(plan, rounds, silent=True), 0)
        if antennas == 16:
            add("interleaved", plan, samples, rounds, True)
    for what, options in [("1,200 subcarriers", dict(fft_size=2048, subcarriers=1200)),
                          ("4 repetitions", dict(repetitions=4)),
                          ("orthogonal groups", dict(grouping="orthogonal"))]:
        plan = tddcal.Schedule(16, **options)
        add(what, plan, received(plan, 2), 2)
    for period, live in [(0.01, False), (0, True), (0, False)]:
        rate, cores, solved = flowgraph_rate(period, live)
        spacing = f"every {period * 1e3:.0f} ms" if period else "back to back"
        rows.append(row(f"flowgraph, 8 channels, rounds {spacing}, {solved:.0%} solved",
                        f"{rate / 1e6:.0f} MS/s per channel ({cores:.1f} cores at 30.72)",
                        "30.72 MS/s"))
    return rows


if __name__ == "__main__":
    for result in run():
        print(result["what"], result["figure"], result["target"], sep=" | ")
