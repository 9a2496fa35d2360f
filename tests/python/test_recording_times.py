# SPDX-License-Identifier: GPL-3.0-or-later
"""Files that start apart, by whole samples and fractions, against a NumPy array model."""
from pathlib import Path

import numpy as np
import pytest
from gnuradio import tddcal
from gnuradio.tddcal.live.recorder import CaptureWriter, round_recorder
from gnuradio.tddcal.recordings import open_recording
from gnuradio.tddcal.recordings.writer import write_sigmf

import recording_forms as forms
from message_rig import Rig
from numpy_array import Array
from radio_helpers import misalignment_db, tag, uhd_time

SCHEDULE = tddcal.Schedule(4, forms.RATE)
MAX_ERROR_DB = -35  # half a sample of timing error gives about -5 dB


def receive(start_offset, round_count=3):
    """Returns the true f, and the samples of two devices; the second starts `start_offset` late."""
    array = Array(SCHEDULE, snr_db=40)
    expected_f = array.f
    array.rx_delay[2:] -= start_offset
    samples = array.add_noise(array.propagate(array.send(round_count, before=5000)))
    return expected_f, samples


def make_time_tag(offset, sample, seconds=1_700_000_000):
    return tag(offset, "rx_time", uhd_time(seconds, sample / forms.RATE))


def calibrate_files(cli, *files):
    SCHEDULE.save("schedule.json")
    done = cli("calibrate", *files, "--schedule", "schedule.json", "-o", "cal.json")
    assert done.status == 0, done
    return tddcal.load("cal.json").f, " ".join(done.out.split())


def calibrate_in_flowgraph(files, **options):
    graph, stacker, calibrator = Rig(), tddcal.signal_stacker(SCHEDULE), tddcal.calibrator()
    source = tddcal.recording_source(files, 4, forms.RATE, **options)
    for port in range(4):
        graph.connect((source, port), (stacker, port))
    graph.link(stacker, "observation", calibrator)
    graph.run_to_end()
    return calibrator.latest().f


def write_meta_sinks(samples, first_tags, second_tags):
    return (forms.meta_sink(Path(), samples[:2], "a", tags=first_tags)
            + forms.meta_sink(Path(), samples[2:], "b", tags=second_tags))


def write_dated_pairs(samples, nanoseconds):
    return [forms.pair(Path(), rows, name=name, captures=[
        {"sample_start": 0, "datetime": f"2026-05-04T10:00:00.{decimals:09d}Z"}])[0]
        for name, rows, decimals in [("a", samples[:2], 0), ("b", samples[2:], nanoseconds)]]


@pytest.mark.parametrize("start_offset", [0.4, 0.5, 300.7])
def test_meta_sink_fractions_reach_the_command_and_the_source_block(cli, start_offset):
    expected_f, samples = receive(start_offset)
    files = write_meta_sinks(samples, [], [make_time_tag(0, start_offset)])
    fractions = open_recording(files).captures[0][0].fractions
    assert (fractions[2] - fractions[0]) % 1 == pytest.approx(start_offset % 1, abs=1e-5)
    assert misalignment_db(calibrate_files(cli, *files)[0], expected_f) < MAX_ERROR_DB
    assert misalignment_db(calibrate_in_flowgraph(files), expected_f) < MAX_ERROR_DB


def test_a_fraction_that_changes_at_an_overflow_is_applied(cli):
    expected_f, before = receive(0.2, round_count=1)
    _, after = receive(-0.1)
    count = before.shape[1]
    files = write_meta_sinks(np.hstack([before, after]), [make_time_tag(count, count + 500)],
                             [make_time_tag(0, 0.2), make_time_tag(count, count + 499.9)])
    f, text = calibrate_files(cli, *files)
    assert "4 used" in text and misalignment_db(f, expected_f) < MAX_ERROR_DB


def test_the_recorder_stores_fractions(cli):
    expected_f, samples = receive(20.4)
    graph, stacker = Rig(), tddcal.signal_stacker(SCHEDULE)
    with write_sigmf("rounds", 4, forms.RATE, "", {}) as writer:
        recorder = round_recorder(SCHEDULE, [CaptureWriter(writer, None).write_capture], True)
        for block in stacker, recorder:
            graph.feed(block, samples, [[make_time_tag(0, start, 3)]
                                        for start in (0, 0, 20.4, 20.4)])
        statuses = graph.watch(stacker, "status", lambda message: message)
        graph.run_to_end()
        for message in statuses():
            recorder.handle_status(message)
        recorder.finish()
    assert misalignment_db(calibrate_files(cli, "rounds")[0], expected_f) < MAX_ERROR_DB


def test_a_recorded_restart_discards_the_earlier_rounds(cli):
    expected_f, samples = receive(0)
    with write_sigmf("rounds", 4, forms.RATE, "", {}) as writer:
        writer.write(samples * np.exp([[0], [0], [0.02j], [0.02j]]))
        writer.start_capture(10**6, is_restart=True)
        writer.write(samples)
    f, text = calibrate_files(cli, "rounds")
    assert "restart" in text and misalignment_db(f, expected_f) < -45
    assert misalignment_db(calibrate_in_flowgraph("rounds"), expected_f) < -45


@pytest.mark.parametrize("start_offset", [0.25, 300, 3000.5])
def test_a_datetime_that_the_pilots_confirm_is_used(cli, start_offset):
    expected_f, samples = receive(start_offset)
    files = write_dated_pairs(samples, round(start_offset / forms.RATE * 1e9))
    f, text = calibrate_files(cli, *files)
    assert "offset was used" in text and misalignment_db(f, expected_f) < MAX_ERROR_DB
    assert misalignment_db(calibrate_in_flowgraph(files, schedule=SCHEDULE), f) < -60
    assert "Without a schedule" in open_recording(files).notes[0]


@pytest.mark.parametrize("error_samples", [20, 512, SCHEDULE.period_length, 4_000_000])
def test_a_host_clock_datetime_that_the_pilots_contradict_is_ignored(cli, error_samples):
    expected_f, samples = receive(0)
    f, text = calibrate_files(cli, *write_dated_pairs(samples, error_samples * 100))
    assert "datetime was ignored" in text and misalignment_db(f, expected_f) < MAX_ERROR_DB


def test_an_offset_that_no_datetime_explains_is_reported(cli):
    _, text = calibrate_files(cli, *write_dated_pairs(receive(40)[1], 90_000))
    assert "confirm neither" in text


@pytest.mark.parametrize("seconds", [0, 1_700_000_011])
def test_a_file_with_no_time_or_an_unrelated_one_starts_with_the_first(cli, seconds):
    expected_f, samples = receive(0)
    f, text = calibrate_files(cli, *write_meta_sinks(samples, [], [make_time_tag(0, 0, seconds)]))
    assert "taken to start with" in text and misalignment_db(f, expected_f) < MAX_ERROR_DB


@pytest.mark.parametrize("step", [-777, 777])
def test_times_that_keep_jumping_are_ignored(cli, step):
    expected_f, samples = receive(0)
    tags = [make_time_tag(offset, 10**6 + step * offset / 400)
            for offset in range(400, samples.shape[1], 400)]
    f, text = calibrate_files(cli, *write_meta_sinks(samples, [], tags))
    assert "keep jumping" in text and "3 used" in text
    assert misalignment_db(f, expected_f) < MAX_ERROR_DB


@pytest.mark.parametrize("rate", [1e7, 200e6 / 7])
def test_device_time_keeps_a_fraction_at_unix_times(rate):
    time = tddcal.DeviceTime.of_sample(17 * 10**15 + 3, rate, -0.3)
    index, fraction = time.to_position(rate)
    assert (index, fraction) == (17 * 10**15 + 3, pytest.approx(-0.3, abs=2e-3))
    assert tddcal.DeviceTime(2**63, 0).to_position(rate) is None
