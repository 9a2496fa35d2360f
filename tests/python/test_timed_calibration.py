# SPDX-License-Identifier: GPL-3.0-or-later
"""Whole flowgraphs on the simulated USRP, and honest errors on imperfect radios."""
import numpy as np
import pytest
from gnuradio import blocks, gr, tddcal
from radio_helpers import db, misalignment_db, running, wait_for

DSP_OFFSET = 54321.9
PLAN = tddcal.Schedule(8, 2e6, period=0.02)


class Flowgraph:
    """Calibrates each round alone: on a simulated USRP, or with timed=False on ideal streams."""

    def __init__(self, plan=PLAN, timed=True, correction=DSP_OFFSET, length_tag="packet_len",
                 **options):
        self.graph, self.stacker = gr.top_block(), tddcal.signal_stacker(plan)
        self.scheduler = tddcal.pilot_scheduler(plan, timed=timed, lead=0.3, dsp_offset=correction,
                                                length_tag=length_tag, **options)
        if timed:
            self.array = tddcal.SimulatedUsrp(plan, dsp_offset=DSP_OFFSET, start_time=1.7e9)
            source, clock = tddcal.simulated_usrp_source(self.array), tddcal.device_clock(2e6)
            self.graph.connect(source, clock)
            self.graph.msg_connect(clock, "time", self.scheduler, "time")
            for group in plan.groups:
                sink = tddcal.simulated_usrp_sink(self.array, group, length_tag)
                for port, antenna in enumerate(group):
                    self.graph.connect((self.scheduler, antenna), (sink, port))
        else:
            source = self.array = tddcal.array_simulator(plan)
            for antenna in range(plan.antennas):
                self.graph.connect((self.scheduler, antenna), (source, antenna))
        for antenna in range(plan.antennas):
            self.graph.connect((source, antenna), (self.stacker, antenna))
        self.calibrator, self.log = tddcal.calibrator(track=False), blocks.message_debug()
        self.graph.msg_connect(self.stacker, "observation", self.calibrator, "observation")
        self.graph.msg_connect(self.calibrator, "estimate", self.log, "store")

    def estimates(self):
        return [tddcal.read_estimate(self.log.get_message(i))
                for i in range(self.log.num_messages())]

    def errors_db(self):
        """Of those that were published as good."""
        return np.array([misalignment_db(each.f, self.array.true_f(each.frequencies))
                         for each in self.estimates() if not tddcal.assess(each).alarm])


@pytest.mark.parametrize("grouping, length_tag", [("single", "packet_len"), ("orthogonal", "")])
def test_a_usrp_calibrates_within_1_db_of_ideal_streams(grouping, length_tag):
    mean_db = []
    for timed in True, False:
        run = Flowgraph(tddcal.Schedule(8, 2e6, grouping=grouping, period=0.02), timed,
                        length_tag=length_tag, rounds=20)
        run.graph.run()
        assert len(run.errors_db()) == 20
        mean_db.append(db(10 ** (run.errors_db() / 20)))
    assert mean_db[0] < min(mean_db[1] + 1, -40)


def test_late_bursts_and_overflows_cost_only_their_rounds():
    run = Flowgraph(PLAN.replace(period=0))
    with running(run.graph):
        for damage in (lambda: run.array.make_late(5), lambda: run.array.overflow(3001),
                       lambda: run.array.make_late(0, 3), lambda: run.array.overflow(70),
                       lambda: None):
            goal = run.log.num_messages() + 6
            wait_for(lambda: run.log.num_messages() >= goal)
            damage()
    assert run.array.late_packets() == 4
    assert sum(run.stacker.counts().values()) > run.stacker.counts()["accepted"]
    assert len(run.errors_db()) >= 24 and run.errors_db().max() < -38


def test_an_uncorrected_oscillator_gives_no_calibration():
    run = Flowgraph(correction=0, rounds=3)
    run.graph.run()
    assert len(run.errors_db()) == 0 and sum(run.stacker.counts().values()) >= 3


def test_an_alarm_asks_for_rounds_until_it_clears():
    run, monitor = Flowgraph(repeat="once"), tddcal.crb_monitor(holdoff=0)
    run.graph.msg_connect(run.calibrator, "estimate", monitor, "estimate")
    run.graph.msg_connect(monitor, "alarm", run.scheduler, "trigger")
    run.array.set_faults([tddcal.Fault("deaf_receiver", 2)])
    with running(run.graph):
        wait_for(lambda: run.log.num_messages() >= 2)
        run.array.set_faults([])
        wait_for(lambda: not monitor.latest().alarm)


@pytest.mark.parametrize("kind, value, hz", [
    ("iq_image", -30, None), ("compression", 1, None), ("compression", 0.4, None),
    ("phase_noise", 0.5, 1e3), ("phase_noise", 0.5, 1e5), ("dc_offset", 0.2, None)])
def test_std_is_honest_or_the_alarm_fires(kind, value, hz):
    run = Flowgraph(PLAN.replace(period=0), timed=False, rounds=12)
    run.array.set_faults([tddcal.Fault(kind, value=value, frequency=hz)])
    run.graph.run()
    quiet = [each for each in run.estimates() if not tddcal.assess(each).alarm]
    if value != 0.4:  # only heavy compression may cost rounds
        assert len(quiet) >= 8
    truth = run.array.true_f(PLAN.frequencies)
    assert not quiet or (db([each.f - truth for each in quiet])
                         < db([each.std for each in quiet]) + 3)
