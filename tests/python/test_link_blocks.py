# SPDX-License-Identifier: GPL-3.0-or-later
"""The blocks of a TDD link, with GNU Radio's own OFDM blocks and with NumPy."""
import numpy as np
import pmt
import pytest
from gnuradio import blocks, digital, fft, gr, tddcal
from numpy_link import compute_weights
from radio_helpers import (RATE, calibration_of, chains, feed, post, record, running, samples_in,
                           tag, tags_in, uhd_time, wait_for, white)

SCHEDULE = tddcal.Schedule(4, RATE, period=0.004)
LINK = tddcal.Link(SCHEDULE, 2, fft_size=64, pilot_symbols=8, data_symbols=5)
COMPUTE_F = chains([0, 1, -1, 2])
COLUMNS = 32 + np.array(LINK.carriers)


def make_channel_pdu(uplink, metadata=pmt.make_dict()):
    return pmt.cons(metadata, pmt.init_c32vector(uplink.size, uplink.ravel().tolist()))


def test_stock_ofdm_transmitter_and_receiver_decode_both_users():
    """ofdm_tx -> FFT -> Precoder -> stock inverse FFT and prefixer -> channel -> ofdm_rx."""
    link = tddcal.Link(tddcal.Schedule(4, RATE / 2), 2, fft_size=64, carriers=range(-27, 28))
    f = np.exp(1j * np.arange(4))
    calibration = calibration_of(lambda hz: np.tile(f, (len(hz), 1)))
    calibration.setup.sample_rate = RATE / 2
    uplink, payloads = white((2, 4)), np.random.default_rng(0).integers(0, 256, (2, 150)).tolist()
    graph, precoder = gr.top_block(), tddcal.precoder(link, length_tag="")
    post(precoder, "estimate", tddcal.to_message(calibration))
    post(precoder, "channel", make_channel_pdu(np.repeat(uplink[:, None], 55, axis=1)))
    air = blocks.multiply_matrix_cc((uplink * f).tolist(), gr.TPP_DONT)
    for antenna in range(4):
        graph.connect((precoder, antenna), fft.fft_vcc(64, False, [], True),
                      digital.ofdm_cyclic_prefixer(64, 80), (air, antenna))
    sinks = [blocks.vector_sink_b() for _ in payloads]
    for user, payload in enumerate(payloads):
        graph.connect(blocks.vector_source_b(payload + [0] * 300),
                      blocks.stream_to_tagged_stream(1, 1, 50, "packet_length"),
                      digital.ofdm_tx(bps_payload=2), blocks.keep_m_in_n(8, 64, 80, 16),
                      blocks.stream_to_vector(8, 64), fft.fft_vcc(64, True, [1 / 64] * 64, True),
                      (precoder, user))
        graph.connect((air, user), digital.ofdm_rx(bps_payload=2), sinks[user])
    with running(graph):
        wait_for(lambda: all(len(sink.data()) >= 150 for sink in sinks))
    assert [sink.data()[:150] for sink in sinks] == payloads


def run_precoder(*messages):
    """Two bursts of four vectors, the first of which has no tag."""
    graph, precoder, symbols = gr.top_block(), tddcal.precoder(LINK), white((2, 8, 64))
    feed(graph, precoder, symbols, [tag(4, "packet_len", pmt.from_long(4))], 64)
    sinks = record(graph, precoder, 4, 64)
    for port, message in messages:
        precoder.to_basic_block()._post(pmt.intern(port), message)
    graph.run()
    return precoder.counts(), symbols, samples_in(sinks).reshape(4, 8, 64), sinks


def test_weights_start_with_a_burst_and_tags_reach_every_antenna():
    uplink = white((2, 48, 4), 1)
    _, symbols, output, sinks = run_precoder(
        ("estimate", tddcal.to_message(calibration_of(COMPUTE_F))),
        ("channel", make_channel_pdu(uplink)))
    downlink = uplink.transpose(1, 0, 2) * COMPUTE_F(LINK.frequencies)[:, None]
    weights = compute_weights(downlink, "zf")
    expected = np.zeros_like(output)
    expected[:, 4:, COLUMNS] = np.einsum("kmu,usk->msk", weights, symbols[:, 4:, COLUMNS])
    np.testing.assert_allclose(output, expected, atol=1e-4)
    assert [tags_in(sink, "packet_len")[0][0] for sink in sinks] == [4] * 4


@pytest.mark.parametrize("fault", ["no calibration", "withdrawn", "other rate", "applied twice",
                                   "wrong size", "nan"])
def test_precoder_is_mute_without_a_good_calibration_and_channel(fault):
    calibration, uplink = calibration_of(COMPUTE_F), white((2, 48, 4), 1)
    messages = [] if fault == "no calibration" else [("estimate", tddcal.to_message(calibration))]
    if fault in ("withdrawn", "other rate"):
        calibration.invalid_reason = "retuned" if fault == "withdrawn" else ""
        calibration.setup.sample_rate = RATE if fault == "withdrawn" else 2 * RATE
        messages.append(("estimate", tddcal.to_message(calibration)))
    metadata = pmt.to_pmt({"calibrated": True} if fault == "applied twice" else {})
    uplink = {"wrong size": uplink[1:], "nan": uplink * np.nan}.get(fault, uplink)
    counts, _, output, _ = run_precoder(*messages, ("channel", make_channel_pdu(uplink, metadata)))
    assert not output.any() and "updated" not in counts


def test_demodulator_follows_time_tags_across_a_gap():
    """Channel 1 is sampled 0.3 samples late, and all lose part of the second slot."""
    period, start = SCHEDULE.period_length, LINK.get_slot_start("uplink") + 256 + 20
    spectra = np.zeros((4, 8, 64), complex)
    spectra[..., COLUMNS] = white((4, 8, 48))
    sampled = spectra * np.exp(2j * np.pi * np.outer([0, 0.3, 0, 0], range(-32, 32)) / 64)[:, None]
    bodies = np.fft.ifft(np.fft.ifftshift(sampled, -1)) * 64
    frame = np.zeros((4, period), complex)
    frame[:, start:start + 8 * 72] = np.concatenate([bodies[..., -8:], bodies], -1).reshape(4, -1)
    gap = period + start + 100
    streams = np.delete(np.tile(frame, 3), np.r_[:500, gap:gap + 50], axis=1)
    graph, demodulator = gr.top_block(), tddcal.slot_demodulator(LINK, "uplink")
    for port, samples in enumerate(streams):
        tags = [tag(offset, "rx_time", uhd_time(4000, (index + 0.3 * (port == 1)) / RATE))
                for offset, index in [(0, 500), (gap - 500, gap + 50)]]
        graph.connect(blocks.vector_source_c(samples, False, 1, tags), (demodulator, port))
    sinks = record(graph, demodulator, 4, 64)
    graph.run()
    np.testing.assert_allclose(samples_in(sinks).reshape(4, -1, 64), np.tile(spectra, (2, 1)),
                               atol=1e-3)
    assert [offset for offset, _ in tags_in(sinks[3], "packet_len")] == [0, 8]


def test_modulator_keeps_the_beam_within_full_scale_and_drops_misframed_vectors():
    vectors = np.zeros((4, 11, 64), complex)
    vectors[..., COLUMNS] = white((4, 11, 48))
    graph, modulator = gr.top_block(), tddcal.slot_modulator(LINK, "downlink")
    feed(graph, modulator, vectors, [tag(3, "packet_len", pmt.from_long(8))], 64)
    sinks = record(graph, modulator, 4)
    graph.run()
    first = LINK.get_slot_start("downlink") - SCHEDULE.round_length + 256
    bodies = samples_in(sinks)[:, first:first + 8 * 72].reshape(4, 8, 72)[..., 8:]
    expected = np.fft.ifft(np.fft.ifftshift(vectors[:, 3:], -1))
    np.testing.assert_allclose(bodies, expected / abs(expected).max(), atol=1e-5)
    assert modulator.counts() == {"limited": 1, "misframed": 1, "sent": 1}


def test_deprecated_stand_ins_still_run():
    array, graph = tddcal.array_simulator(SCHEDULE), gr.top_block()
    precoder = tddcal.simulated_precoder(SCHEDULE, lambda: array, 1)
    user = tddcal.simulated_user(SCHEDULE, lambda: array, 1, 60)
    for antenna in range(4):
        graph.connect((precoder, antenna), (user, antenna))
    sink, = record(graph, user, 1, SCHEDULE.subcarriers)
    with running(graph):
        wait_for(sink.data)
    assert np.median(np.abs(sink.data())) == pytest.approx(1, abs=0.05)
