# SPDX-License-Identifier: GPL-3.0-or-later
"""Signal Stacker, Merge, Calibrator, CRB Monitor, Calibration Sink and Source, in flowgraphs."""
import os
from importlib import import_module
from pathlib import Path

import numpy as np
import pmt
import pytest
from array_model import misalignment_db
from message_rig import Rig
from numpy_array import Array, reasons, rounds_in, stack
from radio_helpers import post, running, tag, uhd_time, wait_for

from gnuradio import tddcal

PLAN = tddcal.Schedule(4)


@pytest.fixture(scope="module")
def array():
    return Array(PLAN, seed=1, snr_db=40)


@pytest.fixture(scope="module")
def event(array):
    return stack(PLAN, array.receive(), setup=tddcal.RadioSetup(carrier=2.4e9))[0]


@pytest.fixture
def estimate(event):
    return tddcal.solve(event.observation, "aml")


def chain(rig, samples, tags=None, **options):
    stacker = tddcal.signal_stacker(PLAN, **options)
    rig.feed(stacker, samples, tags)
    calibrator = rig.link(stacker, "observation", tddcal.calibrator("aml"))
    return (calibrator, rig.watch(stacker, "status", tddcal.read_status),
            rig.watch(calibrator, "estimate", tddcal.read_estimate))


@pytest.mark.parametrize("rounds", [1, 12])
def test_a_finite_stream_ends_with_its_last_round_saved(array, tmp_path, rounds):
    rig = Rig()
    calibrator, _, estimates = chain(rig, array.receive(rounds, before=0, after=0)[:, :-250])
    monitor = rig.link(calibrator, "estimate", tddcal.crb_monitor())
    rig.link(monitor, "report", tddcal.calibration_sink(tmp_path / "cal.json"), "estimate")
    rig.run_to_end()
    assert [item.stamp.index for item in estimates()] == list(range(rounds))
    saved = tddcal.load(tmp_path / "cal.json")
    assert saved.rounds == rounds and misalignment_db(saved.f, array.f) < -30
    assert monitor.counts() == {"good": rounds}


def test_the_block_gives_what_the_core_gives(array):
    samples = array.receive(3)
    rig, stacker = Rig(), tddcal.signal_stacker(PLAN)
    rig.feed(stacker, [row[:row.size - 100 * index] for index, row in enumerate(samples)])
    seen = rig.watch(stacker, "observation", tddcal.read_observation)
    rig.run_to_end()
    assert len(seen()) == 3
    for one, other in zip(seen(), rounds_in(stack(PLAN, samples))):
        assert np.array_equal(one.Y, other.Y)


@pytest.mark.parametrize("late", [40_001, 6_000_000])
def test_time_tags_line_up_sources_that_start_apart(array, late):
    samples, start = array.receive(2), 1_800_000_000
    early = np.pad(samples[:2], ((0, 0), (late, 0)))
    tags = [[tag(0, "rx_time", uhd_time(start, offset / PLAN.sample_rate))]
            for offset in (0, 0, late, late)]
    rig = Rig()
    _, status, estimates = chain(rig, [*early, *samples[2:]], tags)
    rig.run_to_end()
    assert reasons(status()) == ["accepted"] * 2
    assert misalignment_db(estimates()[-1].f, array.f) < -30


def test_a_retune_withdraws_the_calibration_and_restarts_tracking(array):
    change = 1000 + 2 * PLAN.round_length
    tags = [[tag(0, "rx_freq", pmt.from_double(1e9)), tag(change, "rx_freq", pmt.from_double(2e9)),
             tag(5, "rx_time", pmt.intern("junk"))]] * 4
    rig = Rig()
    _, status, estimates = chain(rig, array.receive(3), tags)
    rig.run_to_end()
    assert reasons(status()) == ["accepted", "accepted", "retuned", "accepted"]
    assert [(item.valid, item.rounds, item.setup.carrier) for item in estimates()] == [
        (True, 1, 1e9), (True, 2, 1e9), (False, 2, 1e9), (True, 1, 2e9)]
    assert "retuned" in estimates()[2].invalid_reason


def test_a_merge_waits_for_every_stacker(array):
    samples = array.receive(6)
    rig, merge = Rig(), tddcal.merge(PLAN)
    for receivers in ([3, 0], [1, 2]):
        stacker = tddcal.signal_stacker(PLAN, receivers=receivers)
        rig.feed(stacker, samples[receivers])
        rig.link(stacker, "observation", merge)
    calibrator = rig.link(merge, "observation", tddcal.calibrator("aml"))
    rig.run_to_end()
    assert merge.counts() == {"accepted": 6}
    assert misalignment_db(calibrator.latest().f, array.f) < -38


@pytest.mark.parametrize("live, expected", [(True, {"skipped": 9, "solved": 1}),
                                            (False, {"solved": 10})])
def test_backlog(event, live, expected):
    rig, calibrator = Rig(), tddcal.calibrator("aml", live=live, track=False)
    estimates = rig.watch(calibrator, "estimate", tddcal.read_estimate)
    observation = tddcal.read_observation(tddcal.to_message(event.observation))
    for observation.stamp.index in range(10):
        post(calibrator, "observation", tddcal.to_message(observation))
    with running(rig):
        wait_for(lambda: any(item.stamp.index == 9 for item in estimates()))
    assert calibrator.counts() == expected


def test_invalidation_does_not_wait_behind_a_busy_port(event):
    rig, calibrator = Rig(), tddcal.calibrator(track=False)
    rig.watch(calibrator, "estimate", tddcal.read_estimate)
    message = tddcal.to_message(event.observation)
    for _ in range(5000):
        post(calibrator, "observation", message)
    with running(rig):
        wait_for(calibrator.latest)
        post(calibrator, "invalidate", pmt.PMT_T)
        wait_for(lambda: not calibrator.latest().valid)
    assert calibrator.counts().get("skipped", 0) > 0


@pytest.mark.parametrize("live", [True, False])
def test_only_a_live_calibrator_gives_way_to_other_threads(event, live):
    rig, calibrator = Rig(), tddcal.calibrator("aml", live=live)
    estimates = rig.watch(calibrator, "estimate", tddcal.read_estimate)
    usual = os.getpriority(os.PRIO_PROCESS, 0)
    post(calibrator, "observation", tddcal.to_message(event.observation))
    with running(rig):
        wait_for(estimates)
        name = f"calibrator{calibrator.unique_id()}"[:15]
        thread = min(int(file.parent.name) for file in Path("/proc/self/task").glob("*/comm")
                     if file.read_text().strip() == name)  # its workers inherit the name
        assert os.getpriority(os.PRIO_PROCESS, thread) == min(usual + 10 * live, 19)
    assert os.getpriority(os.PRIO_PROCESS, 0) == usual


def test_invalidation_raises_the_alarm_and_spares_the_file(event, tmp_path):
    rig, calibrator = Rig(), tddcal.calibrator("aml")
    monitor = rig.link(calibrator, "estimate", tddcal.crb_monitor(holdoff=100))
    sink = rig.link(calibrator, "estimate", tddcal.calibration_sink(tmp_path / "cal.json"))
    alarms = rig.watch(monitor, "alarm", tddcal.read_status)
    with running(rig):
        post(calibrator, "observation", tddcal.to_message(event.observation))
        wait_for(lambda: sink.counts() == {"saved": 1})
        for _ in range(3):
            post(calibrator, "invalidate", pmt.intern("gain changed"))
        wait_for(lambda: monitor.counts().get("alarm") == sink.counts().get("invalid") == 3)
        wait_for(alarms)
    assert len(alarms()) == 1 and "gain changed" in alarms()[0].text
    assert tddcal.load(tmp_path / "cal.json").valid


def test_the_source_publishes_once_and_refuses_another_setup(estimate, tmp_path):
    file = tmp_path / "cal.json"
    tddcal.save(file, estimate)
    rig, source = Rig(), tddcal.calibration_source(file, tddcal.RadioSetup(2.4e9, 10e6))
    seen = rig.watch(source, "estimate", tddcal.read_estimate)
    rig.run_to_end()
    assert len(seen()) == 1 and np.array_equal(seen()[0].f, estimate.f)
    with pytest.raises(ValueError, match="carrier"):
        tddcal.calibration_source(file, tddcal.RadioSetup(carrier=915e6))
    with pytest.raises(OSError):
        tddcal.calibration_source(tmp_path / "absent.json")
    with pytest.raises(OSError):
        tddcal.calibration_sink(tmp_path / "absent" / "cal.json")


def test_a_following_source_withdraws_and_reloads(event, estimate, tmp_path):
    estimate.setup.carrier = 915e6
    tddcal.save(tmp_path / "cal.json", estimate)
    rig, source = Rig(), tddcal.calibration_source(tmp_path / "cal.json", follow=True)
    seen = rig.watch(source, "estimate", tddcal.read_estimate)
    with running(rig):
        post(source, "observation", tddcal.to_message(event.observation))
        wait_for(lambda: len(seen()) == 2)
        post(source, "reload", pmt.PMT_T)
        wait_for(lambda: len(seen()) == 3)
    assert [item.valid for item in seen()] == [True, False, True]


def test_messages_survive_serialisation(event, estimate):
    def sent(*values):
        return pmt.deserialize_str(pmt.serialize_str(tddcal.to_message(*values)))

    part = tddcal.read_part(sent(event.part))
    assert np.array_equal(part.observation.Y, event.observation.Y)
    assert (part.start, part.receivers) == (event.part.start, [0, 1, 2, 3])
    report = tddcal.assess(estimate)
    message = sent(estimate, report)
    assert pmt.is_pdu(message) and tddcal.message_type(message) == "report"
    for name in ["f", "std", "bound", "link_snr", "channel", "usable", "frequencies"]:
        assert np.array_equal(getattr(tddcal.read_estimate(message), name), getattr(estimate, name),
                              equal_nan=True)
    assert np.array_equal(tddcal.read_report(message).phase_error_deg, report.phase_error_deg)
    assert np.array_equal(tddcal.read_status(sent(event)).levels.link_snr, event.levels.link_snr)


def test_an_observation_can_be_built_by_hand():
    y = np.arange(18, dtype=np.complex64).reshape(2, 3, 3)
    message = pmt.cons(pmt.to_pmt({"type": "observation", "version": 1, "antennas": 3}),
                       pmt.to_pmt(y.ravel()))
    assert np.array_equal(tddcal.read_observation(message).Y, y)


def malformed(*messages):
    empty = pmt.make_u8vector(0, 0)
    junk = [pmt.PMT_NIL, pmt.PMT_T, pmt.from_long(-1), pmt.intern("x"), empty, pmt.from_long(2**40),
            pmt.cons(pmt.PMT_T, pmt.PMT_T), pmt.cons(pmt.list1(pmt.PMT_T), empty),
            pmt.make_f64vector(7, np.nan), pmt.make_c32vector(7, 1), pmt.make_s32vector(2, -5),
            pmt.make_u8vector(3, 255), pmt.make_c64vector(400, 1)]
    yield from junk
    for message in messages:
        entries, data = pmt.car(message), pmt.cdr(message)
        for value in junk:
            yield pmt.cons(entries, value)
            for index in range(pmt.length(entries)):
                yield pmt.cons(pmt.dict_add(entries, pmt.car(pmt.nth(index, entries)), value), data)


def test_malformed_messages_neither_stop_nor_hang_a_flowgraph(array, event, estimate, tmp_path):
    tddcal.save(tmp_path / "in.json", estimate)
    rig, stacker, merge = Rig(), tddcal.signal_stacker(PLAN), tddcal.merge(PLAN, 1)
    rig.feed(stacker, array.receive(), repeat=True)
    rig.link(stacker, "observation", merge)
    calibrator = rig.link(merge, "observation", tddcal.calibrator("aml", live=True))
    monitor = rig.link(calibrator, "estimate", tddcal.crb_monitor())
    sink = rig.link(monitor, "report", tddcal.calibration_sink(tmp_path / "out.json"), "estimate")
    source = tddcal.calibration_source(tmp_path / "in.json", follow=True)
    rig.link(source, "estimate", monitor)
    bad = list(malformed(tddcal.to_message(event.part), tddcal.to_message(event),
                         tddcal.to_message(estimate, tddcal.assess(estimate))))
    with running(rig):
        for block, port in [(stacker, "invalidate"), (merge, "observation"), (monitor, "estimate"),
                            (calibrator, "observation"), (calibrator, "invalidate"),
                            (sink, "estimate"), (source, "observation"), (source, "invalidate"),
                            (source, "reload")]:
            for message in bad[::20] if port == "reload" else bad:
                post(block, port, message)
            wait_for(lambda: block.empty_handled_p())
        saved = sink.counts().get("saved", 0)
        wait_for(lambda: sink.counts().get("saved", 0) > saved + 3)
    assert all(block.counts()["bad_message"] for block in (merge, calibrator, monitor, source))


@pytest.mark.parametrize("live", [True, False])
def test_memory_is_flat(repository, monkeypatch, live):
    monkeypatch.syspath_prepend(repository / "bench")
    early, late = import_module("long_run").memory_over(2000, live)
    assert late - early < 5
