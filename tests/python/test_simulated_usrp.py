# SPDX-License-Identifier: GPL-3.0-or-later
"""The Array Simulator block, and the simulated USRP's obedience to gr-uhd's rules."""
import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, tddcal
from radio_helpers import (db, feed, record, running, samples_in, tag, tags_in, uhd_time, wait_for,
                           white)

RATE = 10 ** 6
PLAN = tddcal.Schedule(4, RATE, fft_size=64)
QUIET = {"snr_db": np.inf, "skew": 0, "echoes": 0,
         "coupling": tddcal.Coupling.rayleigh(4, RATE, taps=1)}
START = 200000  # a fifth of a second, which the sinks need to get going on a busy machine


@pytest.mark.parametrize("chunk", [97, 10 ** 6])
def test_block_equals_the_core_and_keeps_the_tail(chunk):
    graph, array = gr.top_block(), tddcal.array_simulator(PLAN, "panel", seed=4, snr_db=20)
    feed(graph, array, PLAN.waveform())
    sinks = record(graph, array, 4)
    graph.run(chunk)
    core = tddcal.Simulator(tddcal.Coupling("panel", 4, RATE, seed=4), schedule=PLAN, seed=4,
                            snr_db=20)
    np.testing.assert_array_equal(samples_in(sinks), core.transmit(PLAN.waveform()))
    np.testing.assert_array_equal(array.true_f([1e5]), core.true_f([1e5]))


def burst(offset, sample, length):
    return [tag(offset, "tx_time", uhd_time(1, sample / RATE)),
            tag(offset, "packet_len", pmt.from_long(length))]


class Bench:
    """Antennas 0 and 1 share a sink, which plays the given samples; antenna 3 has a second one."""

    def __init__(self, samples, tags, length_tag="packet_len", other=None, **options):
        self.rack = tddcal.SimulatedUsrp(PLAN, **{"latency": 0, "settling": 0, **QUIET, **options})
        self.graph = gr.top_block()
        sink = tddcal.simulated_usrp_sink(self.rack, [0, 1], length_tag)
        feed(self.graph, sink, [samples, np.zeros(len(samples))], tags)
        if other:
            feed(self.graph, tddcal.simulated_usrp_sink(self.rack, [3]), *other)
        self.sinks = record(self.graph, tddcal.simulated_usrp_source(self.rack), 4)
        self.link = tddcal.Simulator(QUIET["coupling"], skew=0, echoes=0,
                                     snr_db=np.inf).observe([0]).Y[0]

    def run(self):
        """What antenna 2 heard of antenna 0."""
        self.graph.run()
        self.rx = samples_in(self.sinks)
        return self.rx[2] / self.link[2, 0]


def placed(length, *pieces):
    result = np.zeros(length, complex)
    for at, samples in pieces:
        result[at:at + len(samples)] = samples
    return result


def test_bursts_go_out_at_their_times_and_late_or_untagged_ones_do_not():
    x = white((4000,))
    tags = [*burst(0, START, 1000), *burst(1100, START + 5000, 2500), *burst(3600, START, 400)]
    bench = Bench(x, tags)
    heard = bench.run()
    expected = placed(len(heard), (START, x[:1000]), (START + 5000, x[1100:3600]))
    np.testing.assert_allclose(heard, expected, atol=1e-3)
    assert bench.rack.late_packets() == 1


def test_a_late_packet_leaves_a_partial_burst():
    x = white((3000,))
    bench = Bench(x, burst(0, START, 3000))
    bench.rack.make_late(0)
    heard = bench.run()
    np.testing.assert_allclose(heard, placed(len(heard), (START + 2000, x[2000:])), atol=1e-3)


def test_samples_between_sob_eob_bursts_are_sent():
    x = white((900,))
    tags = [tag(0, "tx_time", uhd_time(1, START / RATE)), tag(0, "tx_sob", pmt.PMT_T),
            tag(499, "tx_eob", pmt.PMT_T)]
    heard = Bench(x, tags, length_tag="").run()
    np.testing.assert_allclose(heard, placed(len(heard), (START, x)), atol=1e-3)


@pytest.mark.parametrize("time, length", [
    (pmt.cons(pmt.from_uint64(1), pmt.from_double(0.2)), pmt.from_long(500)),
    (uhd_time(1, 0.2), pmt.from_double(500)),
])
def test_tags_of_the_wrong_type_send_nothing(time, length):
    tags = [tag(0, "tx_time", time), tag(0, "packet_len", length)]
    bench = Bench(white((500,)), tags, other=([np.zeros(9)], burst(0, START + 600, 9)))
    assert not bench.run().any()


def test_zeros_deafen_every_antenna_of_the_sink():
    bench = Bench(np.zeros(1000), burst(0, START + 500, 1000),
                  other=([np.ones(2000)], burst(0, START, 2000)))
    bench.run()
    hears = abs(bench.rx[:3, START:START + 2000]) > 1e-4
    outside = abs(np.arange(2000) - 999.5) > 500
    np.testing.assert_array_equal(hears, [outside, outside, np.ones(2000)])


def test_the_oscillator_restarts_and_the_transmitter_settles():
    hz, second = 12345.0, START + 3001
    bench = Bench(np.ones(400), [*burst(0, START, 200), *burst(200, second, 200)], dsp_offset=hz,
                  settling=20)
    heard = bench.run()
    ramp = np.minimum(np.arange(200) / 20, 1)
    pieces = [(at, ramp * np.exp(-2j * np.pi * hz * (1 + at / RATE))) for at in (START, second)]
    assert db(heard - placed(len(heard), *pieces)) < -100


def test_an_overflow_is_tagged_on_every_channel():
    x = white((500,))
    bench = Bench(x, burst(0, START, 500), latency=24, carrier=2e9)
    bench.rack.overflow(7001)
    heard = bench.run()
    np.testing.assert_allclose(heard, placed(len(heard), (START - 7001, x)), atol=1e-3)
    for sink in bench.sinks:
        found = [[(at, pmt.to_python(value)) for at, value in tags_in(sink, key)]
                 for key in ("rx_time", "rx_rate", "rx_freq")]
        assert found == [[(0, (1, 7025 / RATE))], [(0, RATE)], [(0, 2e9)]]


def test_async_messages_have_gr_uhd_s_form():
    rack = tddcal.SimulatedUsrp(PLAN)
    graph, sink, log = gr.top_block(), tddcal.simulated_usrp_sink(rack, [0]), blocks.message_debug()
    # The sink stays alive, because its source repeats: each repeat of the burst is late.
    graph.connect(blocks.vector_source_c([1] * 100, True, 1, burst(0, START, 100)), sink)
    graph.msg_connect(sink, "async_msgs", log, "store")
    record(graph, tddcal.simulated_usrp_source(rack), 4)
    with running(graph):
        wait_for(lambda: log.num_messages() > 1)
    for index, event in enumerate(["burst_ack", "time_error"]):
        message = log.get_message(index)
        assert str(pmt.car(message)) == "uhd_async_msg"
        field = {key: pmt.dict_ref(pmt.cdr(message), pmt.intern(key), pmt.PMT_NIL)
                 for key in ("event_code", "time_spec")}
        assert str(field["event_code"]) == f"({event})"
        assert pmt.to_double(pmt.cdr(field["time_spec"])) == (START + 100) / RATE
