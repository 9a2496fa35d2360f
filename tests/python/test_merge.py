# SPDX-License-Identifier: GPL-3.0-or-later
"""Stackers that serve some of the antennas, and the merge of their parts."""
import subprocess
import sys
import time

import numpy as np
import pytest
from array_model import misalignment_db
from gnuradio import zeromq
from message_rig import Rig
from numpy_array import Array, reasons, rounds_in, stack
from radio_helpers import SLOWDOWN, running, wait_for

from gnuradio import tddcal

PLAN = tddcal.Schedule(6)
HALVES = [[0, 1, 2], [5, 3, 4]]


def parts_of(samples):
    return [[event.part for event in stack(PLAN, [samples[r] for r in half], receivers=half)
             if event.part] for half in HALVES]


def test_the_merged_round_is_that_of_one_stacker():
    array = Array(PLAN, seed=1, skew=30)
    samples, merger = array.receive(), tddcal.Merger(PLAN)
    (one,), (other,) = parts_of(samples)
    assert {item.antenna for item in one.observation.left_out} == set(HALVES[1])
    assert merger.push(other) == []
    merged, = rounds_in(merger.push(one))
    assert merged.left_out == [] and array.residual_db(merged) < 0.3
    alone, = rounds_in(stack(PLAN, samples))
    assert misalignment_db(tddcal.solve(merged).f, tddcal.solve(alone).f) < -55


def test_late_repeated_and_missing_parts():
    one, other = parts_of(Array(PLAN, seed=2).receive(4))
    merger, events = tddcal.Merger(PLAN, timeout=5), []
    for now, part in [(0, one[0]), (0, one[0]), (1, one[1]), (2, other[0]), (2, other[0]),
                      (9, one[2]), (9, other[1]), (9, other[2]), (9, one[3])]:
        events += merger.push(part, now)
    events += merger.flush()
    assert reasons(events) == ["repeated_part", "accepted", "repeated_part", "missing_part",
                               "late_part", "accepted", "missing_part"]
    assert "receivers 3, 4, 5" in events[3].text


def test_a_whole_host_that_slips_is_realigned():
    array = Array(PLAN, seed=3)
    samples = list(array.receive(3))
    for antenna in HALVES[1]:
        samples[antenna] = np.delete(samples[antenna], 1000 + PLAN.round_length + np.arange(9))
    merger = tddcal.Merger(PLAN)
    events = [event for pair in zip(*parts_of(samples)) for part in pair
              for event in merger.push(part)]
    assert [array.residual_db(merged) < 0.3 for merged in rounds_in(events)] == [True] * 3


def test_a_part_of_another_schedule_is_refused():
    with pytest.raises(ValueError, match="another schedule"):
        tddcal.Merger(PLAN.replace(subcarriers=200)).push(parts_of(Array(PLAN).receive())[0][0])


# One host's channels of a radio that sends `pace` rounds a second, and has run since `began`.
HOST = """
import sys, time
import numpy as np, pmt
from gnuradio import gr, tddcal, zeromq
file, address, began, pace, *receivers = sys.argv[1:]
plan, receivers = tddcal.Schedule(6), list(map(int, receivers))
samples = np.load(file)[receivers]

class Radio(gr.sync_block):
    def __init__(self):
        super().__init__("radio", None, [np.complex64] * len(receivers))
        self.first = self.now() // plan.round_length * plan.round_length

    def now(self):
        return int((time.time() - float(began)) * float(pace) * plan.round_length)

    def work(self, _, outputs):
        done = self.nitems_written(0)
        while self.first + done > self.now():
            time.sleep(0.005)
        outputs = [output[:plan.round_length] for output in outputs]  # or it would run far ahead
        for port, output in enumerate(outputs):
            if done == 0:
                self.add_item_tag(port, 0, pmt.intern("rx_time"), pmt.make_tuple(
                    pmt.from_uint64(0), pmt.from_double(self.first / plan.sample_rate)))
            output[:] = samples[port].take(done + np.arange(output.size), mode="wrap")
        return outputs[0].size

graph, radio = gr.top_block(), Radio()
stacker = tddcal.signal_stacker(plan, receivers=receivers)
sink = zeromq.push_msg_sink(address, bind=False)
for port in range(len(receivers)):
    graph.connect((radio, port), (stacker, port))
graph.msg_connect(stacker, "observation", sink, "in")
graph.run()
"""


def test_two_processes_over_loopback_and_one_is_killed_and_restarted(tmp_path):
    samples = Array(PLAN, seed=4).receive(before=0, after=0)
    np.save(tmp_path / "air.npy", samples)
    rig, source = Rig(), zeromq.pull_msg_source("tcp://127.0.0.1:*", bind=True)
    merge = rig.link(source, "out", tddcal.merge(PLAN, 1, timeout=SLOWDOWN), "observation")
    calibrator = rig.link(merge, "observation", tddcal.calibrator(track=False))
    status = rig.watch(merge, "status", tddcal.read_status)
    expected = tddcal.solve(rounds_in(stack(PLAN, samples))[0]).f
    hosts, began = [], str(time.time())

    def start(half):
        hosts.append(subprocess.Popen([sys.executable, "-c", HOST, tmp_path / "air.npy",
                                       source.last_endpoint(), began, str(5 / SLOWDOWN),
                                       *map(str, half)]))

    def assert_calibrates():
        solved = calibrator.counts().get("solved", 0)
        wait_for(lambda: calibrator.counts().get("solved", 0) > solved + 1)
        assert misalignment_db(calibrator.latest().f, expected) < -55

    try:
        with running(rig):
            for half in HALVES:
                start(half)
            assert_calibrates()
            hosts[1].kill()
            hosts[1].wait()
            seen = len(status())
            wait_for(lambda: any("receivers 3, 4, 5" in event.text for event in status()[seen:]))
            start(HALVES[1])
            wait_for(lambda: "restarted" in merge.counts())
            assert_calibrates()
            assert merge.counts()["restarted"] == 1
    finally:
        for host in hosts:
            host.kill()
            host.wait()
