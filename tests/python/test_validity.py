# SPDX-License-Identifier: GPL-3.0-or-later
"""When a calibration is withdrawn, expires, is refused or is saved, in flowgraphs and commands."""
import os
from pathlib import Path

import numpy as np
import pmt
import pytest
from lab_array import SAMPLE_RATE, LabArray, generate_noise
from lab_campaign import write_recording
from message_rig import Rig
from radio_helpers import post, running, tag, uhd_time, wait_for

from gnuradio import blocks, tddcal
from gnuradio.tddcal.recordings.writer import write_sigmf

PERIOD = 0.002
WIFI_FREQUENCIES = np.r_[-26:0, 1:27] * 312.5e3


def make_array(round_count, **options):
    array = LabArray(4, 0, round_count, "none", "rayleigh", **{"period": PERIOD} | options)
    array.snr_db = 30
    return array


def solve_rounds(array):
    stacker, session = tddcal.Stacker(array.schedule), tddcal.CalibrationSession()
    for event in stacker.push(array.record()) + stacker.flush():
        session.add_round(event.observation)
    return session.get_calibration()


def run_monitor(array, hosts=([0, 1, 2, 3],), **options):
    """The reports of a flowgraph on the array's recording, with a Merge for several hosts."""
    rig, samples = Rig(), array.record()
    calibrator = tddcal.calibrator(**options)
    target = tddcal.merge(array.schedule, len(hosts)) if len(hosts) > 1 else calibrator
    for receivers in hosts:
        stacker = tddcal.signal_stacker(array.schedule, receivers=receivers)
        rig.feed(stacker, samples[receivers])
        rig.link(stacker, "observation", target)
    if target is not calibrator:
        rig.link(target, "observation", calibrator)
    monitor = rig.link(calibrator, "estimate", tddcal.crb_monitor())
    get_reports = rig.watch(monitor, "report", tddcal.read_report)
    rig.run_to_end()
    return get_reports()


@pytest.mark.parametrize("hosts", [[[0, 1, 2, 3]], [[0, 1], [2, 3]]])
@pytest.mark.parametrize("outage, expected", [("silence", "no round was accepted"),
                                              ("clipping", "clipped")])
def test_alarm_follows_within_a_few_periods(outage, expected, hosts):
    array = make_array(10)
    start = array.get_burst_start(4, 0) - 100

    def clip(samples):
        samples[:, start:] = np.clip(samples[:, start:].real, -2e-3, 2e-3) + 1j * np.clip(
            samples[:, start:].imag, -2e-3, 2e-3)
        return samples
    if outage == "silence":
        array.sent[:, start:] = 0
    else:
        array.receiver_faults.append(clip)
    last = run_monitor(array, hosts)[-1]
    assert last.alarm and expected in last.reasons[0]


@pytest.mark.parametrize("sent_rounds, options", [([0], {}), ([0, 1, 7], {}),
                                                  (range(5), dict(expire=False))])
def test_single_and_requested_rounds_never_expire(sent_rounds, options):
    array = make_array(20)
    for index in set(range(20)) - set(sent_rounds):
        array.sent[:, array.get_burst_start(index, 0):][:, :array.schedule.round_length] = 0
    assert [report.alarm for report in run_monitor(array, **options)] == [False] * len(sent_rounds)


def test_one_dropped_round_raises_no_alarm():
    array = make_array(5)
    array.sent[:, array.get_burst_start(2, 1):][:, :2000] = 0
    assert [report.alarm for report in run_monitor(array)] == [False] * 4


@pytest.mark.parametrize("hosts", [[[0, 1, 2, 3]], [[0, 1], [2, 3]]])
def test_step_withdraws_until_the_next_good_round(hosts):
    array = make_array(3)
    array.sent[2, array.get_burst_start(2, 4):] *= 1j
    reports = run_monitor(array, hosts)  # a Merge may withdraw before it has joined any round
    assert "not valid" in reports[-1].reasons[0] if reports else len(hosts) > 1
    array = make_array(5)
    array.sent[2, array.get_burst_start(2, 4):] *= 1j
    assert not run_monitor(array, hosts)[-1].alarm


@pytest.mark.parametrize("order", [[1, 0, 3, 2], [2, 3, 0, 1]])
@pytest.mark.parametrize("hosts", [[[0, 1, 2, 3]], [[0, 1], [2, 3]]])
def test_cause_reaches_the_monitor_before_any_calibration(hosts, order):
    array = make_array(4)
    array.receiver_faults.append(lambda samples: samples[order])
    reports = run_monitor(array, hosts)
    assert reports and all("order" in report.reasons[0] for report in reports)


def make_estimate(frequencies=WIFI_FREQUENCIES, noise_rms=0.01, seed=0, f=(1, 1j, -1, 0.5)):
    links = np.array(f) + noise_rms * generate_noise(np.random.default_rng(seed), 52, 4, 4)
    return tddcal.calibrate(links, noise_var=noise_rms ** 2, frequencies=frequencies)


def test_sink_replaces_a_good_file_only_with_a_good_estimate(tmp_path):
    good, alarmed, unusable = make_estimate(), make_estimate(seed=1), make_estimate(seed=2)
    alarmed.std = 100 * alarmed.std
    unusable.converged = np.arange(52) < 20
    rig, file = Rig(), tmp_path / "cal.json"
    sink = rig.link(tddcal.crb_monitor(), "report", tddcal.calibration_sink(file), "estimate")
    steps = [(alarmed, alarmed), (good, good), (alarmed, good), (unusable, good)]
    with running(rig):
        for count, (estimate, expected) in enumerate(steps, 1):
            post(sink, "estimate", tddcal.to_message(estimate))
            wait_for(lambda: sum(sink.counts().values()) == count)
            assert np.array_equal(tddcal.load(file).f, expected.f)
    assert "has an alarm" in tddcal.save_unless_worse(file, alarmed)  # as in a later run


@pytest.mark.parametrize("degrees, is_valid", [(0, True), (2, True), (90, False)])
def test_source_checks_its_file_against_the_pilots(tmp_path, degrees, is_valid):
    array = make_array(2)
    tddcal.save(tmp_path / "cal.json", solve_rounds(array))
    array.sent[3] *= np.exp(1j * np.radians(degrees))
    stacker = tddcal.Stacker(array.schedule)
    rig, source = Rig(), tddcal.calibration_source(tmp_path / "cal.json", follow=True)
    get_estimates = rig.watch(source, "estimate", tddcal.read_estimate)
    with running(rig):
        post(source, "observation", tddcal.to_message(stacker.push(array.record())[0].observation))
        wait_for(lambda: "checked" in source.counts() and len(get_estimates()) == 1 + (degrees > 0))
    last = get_estimates()[-1]
    assert last.valid == is_valid
    if degrees == 2:
        assert np.degrees(last.std[:, 3] / abs(last.f[:, 3])).mean() == pytest.approx(2, rel=0.2)


@pytest.mark.parametrize("has_schedule", [True, False])
def test_apply_command_checks_the_pilots_in_its_recording(cli, has_schedule):
    array = make_array(2)
    tddcal.save("cal.json", solve_rounds(array))
    for factor, status, expected in (1, 0, "confirm"), (1j, 1, "pilots contradict"):
        array.sent[1] *= factor
        write_recording(array, Path("rx"))
        array.record().T.copy().tofile("rx.dat")
        done = cli("apply", "cal.json", "rx" if has_schedule else "rx.dat", "--side", "receive",
                   "-o", "corrected")
        assert done.status == status and expected in done.out + done.err


@pytest.mark.parametrize("key", ["rx_gain_db", "tx_gain_db"])
def test_apply_command_refuses_other_gains(cli, key):
    estimate = make_estimate()
    estimate.setup = tddcal.RadioSetup(None, 20e6, [], [10] * 4, [10] * 4)
    tddcal.save("cal.json", estimate)
    with write_sigmf("rx", 4, 20e6, "", {key: [10, 30, 10, 10]}) as writer:
        writer.write(np.ones((4, 100)))
    assert "gains" in cli("apply", "cal.json", "rx", "--side", "receive", "-o", "out").err


BAND_ERRORS = [(WIFI_FREQUENCIES + 2.4e9, "radio frequencies"),
               (WIFI_FREQUENCIES / 1e6, "megahertz"),
               (WIFI_FREQUENCIES / 312.5e3, "subcarrier indices"),
               (WIFI_FREQUENCIES / 8, "covers")]


@pytest.mark.parametrize("frequencies, expected", BAND_ERRORS)
def test_calibration_that_misses_the_band_is_refused(frequencies, expected):
    estimate = make_estimate(frequencies)
    with pytest.raises(ValueError, match=expected):
        tddcal.weights(estimate, WIFI_FREQUENCIES, "receive")
    with pytest.raises(ValueError, match=expected):
        tddcal.StreamCorrector(4, "receive").load(estimate, tddcal.RadioSetup(None, 20e6))
    for mode in "stream", "vectors", "pdus":
        grid = [] if mode == "stream" else WIFI_FREQUENCIES
        block = tddcal.apply_calibration(4, "receive", mode, grid,
                                         setup=tddcal.RadioSetup(None, 20e6))
        block.set_calibration(estimate)
        assert block.refused() == 1 and not block.calibrated()


@pytest.mark.parametrize("frequencies, expected", BAND_ERRORS[:3])
def test_data_frequencies_in_another_unit_are_named(frequencies, expected):
    with pytest.raises(ValueError, match=f"data's frequencies look like {expected}"):
        tddcal.weights(make_estimate(), frequencies, "transmit")


def run_block(block, samples, tags):
    rig, sinks = Rig(), [blocks.vector_sink_c() for _ in samples]
    rig.feed(block, samples, tags)
    for port, sink in enumerate(sinks):
        rig.connect((block, port), sink)
    rig.run_to_end()
    return np.array([sink.data() for sink in sinks])


@pytest.mark.parametrize("key", ["rx_freq", "tx_freq", "rx_rate"])
@pytest.mark.parametrize("port", [0, 3])
def test_tag_on_any_input_withdraws_and_blocks_the_calibration(port, key):
    estimate, block = make_estimate(), tddcal.apply_calibration(4, "receive")
    estimate.setup = tddcal.RadioSetup(3.5e9, 20e6)
    block.set_calibration(estimate)
    run_block(block, np.ones((4, 2000)), [[tag(900, key, pmt.from_double(1e8))] * (index == port)
                                          for index in range(4)])
    assert not block.calibrated()
    with pytest.raises(ValueError, match="was made with"):
        block.set_calibration(estimate)


def test_pdu_metadata_withdraws_the_calibration():
    estimate = make_estimate()
    estimate.setup.carrier = 3.5e9
    rig, block = Rig(), tddcal.apply_calibration(4, "receive", "pdus", WIFI_FREQUENCIES)
    block.set_calibration(estimate)
    get_states = rig.watch(block, "pdus", lambda pdu: pmt.to_python(pmt.car(pdu))["calibrated"])
    with running(rig):
        for carrier in 3.5e9, 2.4e9:
            metadata = pmt.to_pmt({"rx_freq": carrier})
            post(block, "pdus", pmt.cons(metadata, pmt.make_c32vector(208, 1)))
        wait_for(lambda: len(get_states()) == 2)
    assert get_states() == [True, False]


def test_sources_a_fraction_of_a_sample_apart_are_corrected():
    offsets = np.array([0, 0, 0.3, 0.3])
    tone = np.exp(2j * np.pi * 0.2 * (np.arange(3000) + offsets[:, None]))
    block = tddcal.apply_calibration(4, "receive", setup=tddcal.RadioSetup(None, 20e6))
    block.set_calibration(make_estimate(noise_rms=1e-4, f=[1] * 4))
    corrected = run_block(block, tone, [[tag(0, "rx_time", uhd_time(1_800_000_000, offset / 20e6))]
                                        for offset in offsets])
    assert abs(corrected - corrected[0])[:, 1000:].max() < 0.01


@pytest.mark.parametrize("carrier, rate", [(3.5e9 + 20, SAMPLE_RATE), (3.5e9, SAMPLE_RATE + 300)])
def test_stream_accepts_its_own_calibration(carrier, rate):
    array = make_array(1)
    stacker, session = tddcal.Stacker(array.schedule), tddcal.CalibrationSession()
    for tagged_carrier in 3.5e9, carrier:
        events = stacker.tag(carrier=tagged_carrier, rate=rate) + stacker.push(array.record())
        session.add_round((events + stacker.flush())[0].observation)
    assert session.get_calibration().rounds == 2
    tddcal.require_applicable(session.get_calibration(), tddcal.RadioSetup(3.5e9, rate))


@pytest.mark.parametrize("side", ["transmit", "receive"])
def test_pilots_through_apply_calibration_do_not_oscillate(side):
    schedule = tddcal.Schedule(4)
    radio = tddcal.array_simulator(schedule)
    scheduler = tddcal.pilot_scheduler(schedule, "periodic", 80)
    stacker = tddcal.signal_stacker(schedule)
    rig, block = Rig(), tddcal.apply_calibration(4, side)
    for port in range(4):
        middle = [block, radio] if side == "transmit" else [radio, block]
        rig.connect(*[(item, port) for item in (scheduler, *middle, stacker)])
    calibrator = rig.link(stacker, "observation", tddcal.calibrator())
    rig.link(calibrator, "estimate", block)
    get_estimates = rig.watch(calibrator, "estimate", tddcal.read_estimate)
    rig.run_to_end()
    truth = radio.true_f(schedule.frequencies)
    assert block.calibrated()
    assert all(item.valid and np.linalg.norm(item.f - truth) < 3 * np.linalg.norm(item.std)
               for item in get_estimates())
    assert ("corrected_pilots" in stacker.counts()) == (side == "receive")


def test_untagged_pilots_through_apply_calibration_are_named():
    rig, calibrator = Rig(), tddcal.calibrator()
    get_estimates = rig.watch(calibrator, "estimate", tddcal.read_estimate)
    rng = np.random.default_rng(0)
    for f in [1, 1j, -1, 0.5], [1] * 4:
        observation = tddcal.Observation(tddcal.Grouping.preset("single", 4),
                                         np.array(f) + 0.01 * generate_noise(rng, 52, 4, 4))
        post(calibrator, "observation", tddcal.to_message(observation))
    with running(rig):
        wait_for(lambda: len(get_estimates()) == 2)
    assert "Apply Calibration" in get_estimates()[1].invalid_reason


def test_truth_file_can_be_assessed_and_tracked(cli):
    cli("pilots", "--antennas", 4, "-o", "tx")
    cli("simulate", "tx", "-o", "rx", "--truth", "truth.json")
    truth, tracker = tddcal.load("truth.json"), tddcal.Tracker()
    assert not tddcal.assess(truth).alarm and not tddcal.assess(truth).phase_error_deg.any()
    tracker.update(truth)
    np.testing.assert_allclose(tracker.update(truth).f, truth.f, rtol=1e-5)


@pytest.mark.parametrize("failure", ["read-only", "symlink loop", "strict"])
def test_failed_command_leaves_its_files(cli, failure):
    array = make_array(1)
    array.sent[2] = 0
    write_recording(array, Path("rx"))
    Path("report.html").write_text("old report")
    if failure == "symlink loop":
        os.symlink("cal.json", "cal.json")
    else:
        Path("cal.json").write_text("old calibration")
        os.chmod("cal.json", 0o444 if failure == "read-only" else 0o644)
    before = set(os.listdir())
    done = cli("calibrate", "rx", "-o", "cal.json", "--report", "report.html",
               *["--strict"] * (failure == "strict"))
    assert done.status == 1 and done.err.count("\n") == 1
    assert Path("report.html").read_text() == "old report" and set(os.listdir()) == before
    assert failure == "symlink loop" or Path("cal.json").read_text() == "old calibration"


def test_symlink_loop_as_input_gets_one_line(cli):
    os.symlink("loop", "loop")
    cli("pilots", "--antennas", 4, "-o", "tx")
    for words in (["calibrate", "loop", "--schedule", "tx"], ["export", "loop", "-o", "x.csv"]):
        done = cli(*words)
        assert done.status == 1 and "symbolic links" in done.err and done.err.count("\n") == 1
