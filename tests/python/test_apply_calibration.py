# SPDX-License-Identifier: GPL-3.0-or-later
"""The Apply Calibration block in each of its forms."""
import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, tddcal
from radio_helpers import (RATE, calibration_of, chains, db, feed, post, record, running,
                           samples_in, tag, tags_in, wait_for, white)

F = chains([0, 11.5, -23.3, 0.4])
GRID = tddcal.fft_frequencies(96, RATE)
IN_BAND = abs(GRID) < 3.9e6


def run(block, samples, tags=(), length=1, chunk=1000):
    graph = gr.top_block()
    feed(graph, block, samples, tags, length)
    sinks = record(graph, block, len(samples), length)
    graph.run(chunk)
    return samples_in(sinks).reshape(samples.shape), sinks


def stale(calibration):
    calibration.invalid_reason = "retuned"
    return calibration


def test_a_corrected_array_is_reciprocal():
    array = tddcal.Simulator(tddcal.Coupling("rayleigh", 4), snr_db=np.inf, skew=15, echo_delay=40)
    block = tddcal.apply_calibration(4, "transmit")
    post(block, "estimate", tddcal.to_message(calibration_of(array.true_f)))
    sent, _ = run(block, 0.5 * np.eye(4096)[[0, 1024, 2048, 3072]])
    band = abs(np.fft.fftfreq(1024)) < 0.38
    links = np.empty((band.sum(), 4, 4), complex)
    for tx in range(4):
        alone = np.zeros((4, 1024), complex)
        alone[tx] = sent[tx, 1024 * tx:][:1024]
        links[:, :, tx] = np.fft.fft(array.transmit(alone)).T[band]
        links[:, tx, tx] = 0
    assert db(links - links.transpose(0, 2, 1)) < db(links) - 45


@pytest.mark.parametrize("mute", [False, True])
def test_without_a_calibration_samples_and_tags_are_only_delayed(mute):
    x = white((4, 3000))
    block = tddcal.apply_calibration(4, "receive", delay=40, mute_uncalibrated=mute)
    y, sinks = run(block, x, [tag(7, "mine", pmt.PMT_T)])
    np.testing.assert_array_equal(y, np.pad(x, [(0, 0), (40, 0)])[:, :3000] * (not mute))
    assert [tags_in(sink, "mine") for sink in sinks] == [[(47, pmt.PMT_T)], [], [], []]


@pytest.mark.parametrize("side", ["receive", "transmit"])
def test_vectors_on_the_user_s_grid(side):
    x = white((4, 15, 96))
    block = tddcal.apply_calibration(4, side, "vectors", GRID)
    block.set_calibration(calibration_of(F))
    weights = F(GRID).T if side == "receive" else block.gain() / F(GRID).T
    y, _ = run(block, x, length=96)
    np.testing.assert_allclose(y[..., IN_BAND], (x * weights[:, None])[..., IN_BAND], atol=1e-5)
    assert side == "receive" or 0.99 < abs(y / x).max() <= 1 + 1e-6


def test_a_retune_withdraws_it_on_one_item():
    x = white((4, 50, 96))
    block = tddcal.apply_calibration(4, "receive", "vectors", GRID)
    block.set_calibration(calibration_of(F, carrier=1e9))
    tags = [tag(at, "rx_freq", pmt.from_double(hz)) for at, hz in [(0, 1e9), (23, 2e9), (30, 1e9)]]
    y, sinks = run(block, x, tags, 96)
    np.testing.assert_array_equal((y == x).all(axis=2)[1:], [np.arange(50) >= 23] * 3)
    for sink in sinks:
        assert tags_in(sink, "calibrated") == [(0, pmt.PMT_T), (23, pmt.PMT_F)]


def test_all_antennas_switch_together_while_running():
    block = tddcal.apply_calibration(4, "receive", delay=0)
    graph = gr.top_block()
    source, pace = blocks.vector_source_c([1], True), blocks.throttle(gr.sizeof_gr_complex, 1e6)
    graph.connect(source, pace)
    for port in range(4):
        graph.connect(pace, (block, port))
    sinks = record(graph, block, 4)
    with running(graph):
        for value in range(2, 7):
            flat = calibration_of(lambda hz: np.full((1, 4), value), np.zeros(1))
            post(block, "estimate", tddcal.to_message(flat))
            wait_for(lambda: len(sinks[3].tags()) == value - 1)
    length = min(len(sink.data()) for sink in sinks)
    switches = [offset for offset, _ in tags_in(sinks[0], "calibrated")]
    for sink in sinks:
        np.testing.assert_allclose(sink.data()[:length],
                                   1 + np.searchsorted(switches, range(length), "right"), atol=1e-4)


def test_pdus_and_the_life_of_a_calibration():
    block = tddcal.apply_calibration(4, "receive", "pdus", GRID[IN_BAND],
                                     setup=tddcal.RadioSetup(carrier=1e9))
    graph, log = gr.top_block(), blocks.message_debug()
    graph.msg_connect(block, "pdus", log, "store")
    x = white((3, IN_BAND.sum(), 4))
    pdu = pmt.cons(pmt.to_pmt({"user": 5}), pmt.init_c32vector(x.size, x.ravel()))

    def check(calibrated):
        count = log.num_messages()
        post(block, "pdus", pdu)
        wait_for(lambda: log.num_messages() > count)
        meta, y = pmt.to_python(log.get_message(count))
        assert meta == {"user": 5, "calibrated": calibrated}
        np.testing.assert_allclose(y, (x * F(GRID[IN_BAND]) ** calibrated).ravel(), atol=1e-5)

    def refuse(port, message):
        count = block.refused()
        post(block, port, message)
        wait_for(lambda: block.refused() > count)

    def load():
        post(block, "estimate", tddcal.to_message(calibration_of(F)))
        wait_for(block.calibrated)

    with running(graph):
        check(False)
        load()
        for junk in pmt.PMT_NIL, pmt.make_dict(), pmt.cons(pmt.PMT_NIL, pmt.make_c32vector(7, 0)):
            refuse("estimate", junk)
            refuse("pdus", junk)
        refuse("estimate", tddcal.to_message(calibration_of(chains([0] * 4), carrier=2e9)))
        refuse("estimate", tddcal.to_message(calibration_of(chains([0] * 5))))
        check(True)
        refuse("estimate", tddcal.to_message(stale(calibration_of(F))))
        check(False)
        load()
        post(block, "invalidate", pmt.PMT_NIL)
        wait_for(lambda: not block.calibrated())
        check(False)


@pytest.mark.parametrize("arguments, cause", [
    ((4, "both"), "'transmit' or 'receive'"), ((4, "receive", "vectors"), "0 frequencies"),
    ((4, "receive", "stream", [1.0]), "without frequencies"), ((5000,), "2 to 1024"),
])
def test_bad_options(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        tddcal.apply_calibration(*arguments)
