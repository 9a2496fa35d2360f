# SPDX-License-Identifier: GPL-3.0-or-later
"""What the tests of the simulator, the transmit side and Apply Calibration share."""
import os
import time
from contextlib import contextmanager

import numpy as np
import pmt
from gnuradio import blocks, gr, tddcal

SLOWDOWN = int(os.environ.get("TDDCAL_SLOWDOWN", 1))  # of a build under a sanitizer
RATE = 10e6
SUBCARRIERS = np.r_[-200:0, 1:201] * RATE / 512


def db(x):
    return 10 * np.log10(np.mean(np.abs(x) ** 2))


def chains(delays, echo_delay=2):
    """f(hz) of chains with these delays in samples and one echo each; antenna 0 has f = 1."""
    def f(hz):
        turns = np.asarray(hz)[:, None] / RATE
        index = np.arange(len(delays))
        echo = 0.2 * (index > 0) * np.exp(2j * (index - np.pi * turns * echo_delay))
        return 0.8 ** index * np.exp(1j * (index - 2 * np.pi * turns * delays)) * (1 + echo)
    return f


def calibration_of(f, hz=SUBCARRIERS, **setup):
    result = tddcal.Estimate()
    result.f = f(hz)
    result.std = np.full(result.f.shape, 1e-4)
    result.frequencies = hz
    result.converged = np.ones(len(hz), bool)
    result.usable = np.ones(result.f.shape[1], bool)
    result.setup = tddcal.RadioSetup(sample_rate=RATE, **setup)
    return result


def white(shape, seed=0):
    pairs = np.random.default_rng(seed).standard_normal((*shape, 2))
    return (pairs @ [1, 1j] / np.sqrt(2)).astype(np.complex64)


def tag(offset, key, value):
    return gr.tag_utils.python_to_tag((offset, pmt.intern(key), value, pmt.PMT_F))


def uhd_time(seconds, fraction=0.0):
    return pmt.make_tuple(pmt.from_uint64(seconds), pmt.from_double(fraction))


def feed(graph, block, samples, tags=(), length=1):
    """Connects one finite source per row of samples; the tags go on the first."""
    for port, row in enumerate(samples):
        source = blocks.vector_source_c(np.ravel(row), False, length, [] if port else list(tags))
        graph.connect(source, (block, port))


def record(graph, block, ports, length=1):
    sinks = [blocks.vector_sink_c(length) for _ in range(ports)]
    for port, sink in enumerate(sinks):
        graph.connect((block, port), sink)
    return sinks


def samples_in(sinks):
    return np.array([sink.data() for sink in sinks], np.complex64)


def tags_in(sink, key):
    return [(found.offset, found.value) for found in sink.tags() if str(found.key) == key]


def post(block, port, message):
    block.to_basic_block()._post(pmt.intern(port), message)


def wait_for(condition, seconds=20):
    deadline = time.monotonic() + seconds * SLOWDOWN
    while not condition():
        assert time.monotonic() < deadline, "the flowgraph did not get there in time"
        time.sleep(0.002)


@contextmanager
def running(graph):
    graph.start()
    try:
        yield
    finally:
        graph.stop()
        graph.wait()


def misalignment_db(f, truth):
    """The error that is left after the best common factor on each row."""
    common = np.sum(f.conj() * truth, axis=1) / np.sum(abs(f) ** 2, axis=1)
    return db(f * common[:, None] - truth) - db(truth)
