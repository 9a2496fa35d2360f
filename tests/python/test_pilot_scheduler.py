# SPDX-License-Identifier: GPL-3.0-or-later
"""The Pilot Scheduler's streams and tags, with the test playing the device's clock."""
from fractions import Fraction

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, tddcal
from radio_helpers import (feed, post, record, running, samples_in, tag, tags_in, uhd_time,
                           wait_for, white)

RATE = 10 ** 6
PLAN = tddcal.Schedule(4, RATE, fft_size=64, period=0.01)
ROUND, PERIOD = PLAN.round_length, PLAN.period_length
GPS = 1_700_000_000


def test_continuous_rounds_keep_the_period():
    graph, scheduler = gr.top_block(), tddcal.pilot_scheduler(PLAN, rounds=3)
    scheduler.set_scale(0.5)
    sinks = record(graph, scheduler, 4)
    graph.run(777)
    expected = np.tile(PLAN.waveform(0, PERIOD), 3)[:, :2 * PERIOD + ROUND] / 2
    np.testing.assert_array_equal(samples_in(sinks), expected)


def test_traffic_fills_the_gaps_and_keeps_its_tags():
    gap = PERIOD - ROUND
    traffic = white((4, gap + 500))
    graph, scheduler = gr.top_block(), tddcal.pilot_scheduler(PLAN)
    feed(graph, scheduler, traffic, [tag(gap + 9, "mine", pmt.PMT_T)])
    sinks = record(graph, scheduler, 4)
    graph.run()
    expected = np.hstack([PLAN.waveform(), traffic[:, :gap], PLAN.waveform(), traffic[:, gap:]])
    np.testing.assert_array_equal(samples_in(sinks), expected)
    assert [offset for offset, _ in tags_in(sinks[0], "mine")] == [PERIOD + ROUND + 9]


@pytest.mark.parametrize("repeat, at_start", [("once", 1), ("message", 0)])
def test_rounds_on_request(repeat, at_start):
    graph, scheduler = gr.top_block(), tddcal.pilot_scheduler(PLAN, repeat)
    for port in range(4):
        graph.connect((scheduler, port), blocks.null_sink(gr.sizeof_gr_complex))
    with running(graph):
        wait_for(lambda: scheduler.nitems_written(0) > 10 * PERIOD)
        assert scheduler.rounds_sent() == at_start
        post(scheduler, "trigger", pmt.PMT_NIL)
        wait_for(lambda: scheduler.rounds_sent() == at_start + 1)


def bursts_in(sink):
    """(device sample, samples) of each burst, after checking the types that gr-uhd demands."""
    data, bursts = np.array(sink.data()), []
    starts = [offset for offset, _ in tags_in(sink, "tx_time")]
    for (offset, time), end in zip(tags_in(sink, "tx_time"), [*starts[1:], len(data)]):
        assert pmt.is_tuple(time) and pmt.is_uint64(pmt.tuple_ref(time, 0))
        seconds, fraction = pmt.to_python(time)
        bursts.append((int(seconds) * RATE + round(fraction * RATE), data[offset:end]))
    lengths = [(start, len(samples)) for start, (_, samples) in zip(starts, bursts)]
    if tags_in(sink, "tx_sob"):
        assert tags_in(sink, "tx_sob") == [(start, pmt.PMT_T) for start in starts]
        assert tags_in(sink, "tx_eob") == [(start + n - 1, pmt.PMT_T) for start, n in lengths]
        assert not tags_in(sink, "packet_len")
    else:
        assert [(at, pmt.to_long(n)) for at, n in tags_in(sink, "packet_len")] == lengths
    return bursts


def restart_phase(hz, sample):
    return np.exp(2j * np.pi * float(Fraction(hz) * Fraction(sample, RATE) % 1))


@pytest.mark.parametrize("length_tag", ["packet_len", ""])
def test_timed_bursts_rebuild_the_round(length_tag):
    plan = tddcal.Schedule(6, RATE, groups=[[0, 3], [1, 2], [4, 5]], fft_size=64, period=0.01)
    sinks_of, offsets = [[0, 3], [1], [2], [4, 5]], [123456.789, 0, -9e4 / 7, 5e4]
    scheduler = tddcal.pilot_scheduler(plan, rounds=2, timed=True, sinks=sinks_of, lead=0.1, pad=50,
                                       length_tag=length_tag, dsp_offset=offsets)
    graph = gr.top_block()
    sinks = record(graph, scheduler, 6)
    for junk in pmt.PMT_NIL, pmt.cons(pmt.from_long(1), pmt.from_double(0)), uhd_time(1, np.nan):
        post(scheduler, "time", junk)
    post(scheduler, "time", uhd_time(GPS, 0.003))
    graph.run(333)

    first = GPS * RATE + 60000  # the first multiple of the period that is half a lead away
    for antennas, hz in zip(sinks_of, offsets):
        for antenna in antennas:
            air = np.zeros(2 * PERIOD, complex)
            for time, samples in bursts_in(sinks[antenna]):
                assert np.flatnonzero(samples)[0] == 50 and not samples[-32:].any()
                air[time - first:][:len(samples)] = samples / restart_phase(hz, time)
            expected = np.tile(plan.waveform(0, PERIOD)[antenna], 2)
            np.testing.assert_allclose(air, expected, atol=1e-6)


def test_bursts_wait_for_the_clock_and_late_rounds_are_skipped():
    graph, scheduler = gr.top_block(), tddcal.pilot_scheduler(PLAN, timed=True, lead=0.02)
    sinks = record(graph, scheduler, 4)
    with running(graph):
        post(scheduler, "time", uhd_time(5, 0.001))  # the round at 5.02 s is due
        wait_for(lambda: all(sink.data() for sink in sinks))
        assert scheduler.rounds_sent() == 1
        post(scheduler, "time", uhd_time(5, 0.051))  # those at 5.03 to 5.06 s are too close
        wait_for(lambda: scheduler.rounds_sent() == 2)
        assert scheduler.rounds_skipped() == 4


def test_timed_traffic_goes_between_rounds():
    start, hz = 5 * RATE + 50000, 31234.5
    on_a_round, late = start + PERIOD + 10, start - PERIOD
    times = [start + ROUND + 100, None, on_a_round, late, start + PERIOD + ROUND]
    traffic = white((4, 100 * len(times) + 30))  # the end has no tag
    tags = [tag(100 * i, "packet_len", pmt.from_long(100)) for i in range(len(times))]
    tags += [tag(100 * i, "tx_time", uhd_time(5, time / RATE - 5))
             for i, time in enumerate(times) if time]
    graph = gr.top_block()
    scheduler = tddcal.pilot_scheduler(PLAN, timed=True, lead=0.1, dsp_offset=hz)
    feed(graph, scheduler, traffic, tags)
    sinks = record(graph, scheduler, 4)
    with running(graph):
        wait_for(lambda: scheduler.nitems_read(0) == 100)
        post(scheduler, "time", uhd_time(5))
        wait_for(lambda: scheduler.rounds_sent() == 6)
        wait_for(lambda: all(len(tags_in(sink, "tx_time")) == 2 * 6 + 3 for sink in sinks))
    assert scheduler.traffic_dropped() == 3
    for antenna, sink in enumerate(sinks):
        sent = [(time, samples) for time, samples in bursts_in(sink) if len(samples) == 100]
        assert [time for time, _ in sent] == [times[0], times[0] + 132, times[4]]
        for (time, samples), index in zip(sent, [0, 1, 4]):
            np.testing.assert_allclose(samples / restart_phase(hz, time),
                                       traffic[antenna, 100 * index:][:100], atol=1e-5)


@pytest.mark.parametrize("options, cause", [
    ({"sinks": [[0, 1], [2], [3]]}, "antennas 0 and 1 share sink 0"),
    ({"sinks": [[0], [0]]}, "two sinks"),
    ({"sinks": [[7]]}, "antenna 7"),
    ({"pad": 250}, "lengthen the guard"),
    ({"lead": 0}, "lead"),
    ({"dsp_offset": [1, 2]}, "one per sink"),
    ({"repeat": "often"}, "periodic"),
])
def test_bad_options(options, cause):
    with pytest.raises(ValueError, match=cause):
        tddcal.pilot_scheduler(PLAN, timed=True, **options)
