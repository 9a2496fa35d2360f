# SPDX-License-Identifier: GPL-3.0-or-later
"""tddcal live and tddcal doctor through the real gr-uhd and gr-soapy, on the virtual radio."""
import json
import re
import signal
import tarfile
import time

import numpy as np
import pytest
from gnuradio import tddcal

from radio_helpers import wait_for
from virtual_radio import (compute_error_db, read_events, run_isolated, start_isolated,
                           wait_for_exit)

MAX_ERROR_DB = -35
OFF_GRID_HZ = 3.5001e9  # 2.3 kHz from a step of the X310 model's LO
PAIRED = ["--grouping", "orthogonal", "--group-size", 2]
SAVE = ["-o", "cal.json"]
UHD, SOAPY = ("uhd", "channels=4"), ("soapy", "channels=4,duplexed=1")
LIME = ["--antennas", 2, "--port", "LNAH"]


@pytest.fixture
def start(tmp_path):
    def start_command(radio, devices, *words, command="live"):
        """`devices` holds the arguments of each. Later options override the defaults."""
        names = [f"{'type=soapy,' * (radio == 'uhd')}driver=tddcal,serial={serial},{arguments}"
                 for serial, arguments in enumerate(devices.split())]
        names[0] += ",truth=truth.json,events=events.txt"
        return start_isolated(
            tmp_path, "tddcal", command, "--radio", radio,
            *(word for name in names for word in ("--device", name)), "--antennas", 4,
            "--frequency", 3.5e9, "--tx-gain", 10, "--rx-gain", 20, "--sample-rate", 1e6, *words,
            needs_uhd=radio == "uhd")
    return start_command


@pytest.fixture
def run(start):
    return lambda *arguments, **options: wait_for_exit(start(*arguments, **options))


def read_diagnostics(path):
    with tarfile.open(path) as archive:
        metadata = json.load(archive.extractfile("diagnostics/diagnostics.sigmf-meta"))
    return metadata["global"]["tddcal:diagnostics"]


@pytest.mark.parametrize("radio, device", [UHD, SOAPY])
def test_both_drivers_calibrate_the_array(run, tmp_path, radio, device):
    status, output = run(radio, device, "--rounds", 3, "--tx-gain", 10.6, *SAVE)
    assert status == 0 and "Rounds: 3 used, 0 dropped" in output, output
    assert compute_error_db(tmp_path) < MAX_ERROR_DB
    saved = tddcal.load(tmp_path / "cal.json")
    assert (saved.setup.carrier, saved.setup.tx_gain_db) == (3.5e9, [10.5] * 4)
    # The truth file against the simulator that the radio's documentation names.
    array = tddcal.Simulator(tddcal.Coupling("rayleigh", 4, 1e6), schedule=tddcal.Schedule(4, 1e6))
    np.testing.assert_allclose(tddcal.load(tmp_path / "truth.json").f,
                               array.true_f(saved.frequencies), rtol=1e-5)


@pytest.mark.parametrize("model", ["x310", "x410", "b210", "b200", "limesdr", "bladerf"])
def test_the_documented_command_calibrates_with_one_round(repository, tmp_path, model):
    page = (repository / "docs" / "hardware.md").read_text().replace("\\\n", "")
    words = re.search(rf"^# {model}\b.*\n(.*)", page, re.MULTILINE)[1].split()
    indices = [index + 1 for index, word in enumerate(words) if word == "--device"]
    channel_count = int(words[words.index("--antennas") + 1]) // len(indices)
    for serial, index in enumerate(indices):
        words[index] = (f"type=soapy,driver=tddcal,model={model},serial={serial},snr=50,"
                        f"channels={channel_count},truth=truth.json")
    status, output = run_isolated(tmp_path, *words, "--rounds", 1, needs_uhd="uhd" in words)
    assert status == 0 and "Rounds: 1 used, 0 dropped" in output, output
    assert compute_error_db(tmp_path) < MAX_ERROR_DB


def test_b210s_keep_one_time_because_their_master_clocks_are_set_first(run, tmp_path):
    status, output = run("uhd", "model=b210 " * 3, "--antennas", 6, *PAIRED, "--rounds", 3, *SAVE)
    assert status == 0, output
    assert compute_error_db(tmp_path) < MAX_ERROR_DB


@pytest.mark.parametrize("radio, devices, options, cause", [
    ("soapy", "model=limesdr", [*LIME, "--tx-gain", -30], "give -12 to 64 dB"),
    ("uhd", "model=x310,channels=4", ["--rx-gain", 40], "give 0 to 31.5 dB"),
    ("soapy", "model=limesdr,fail=gain", LIME, "reads back as 55 dB"),
    ("uhd", "model=x310,channels=4", ["--sample-rate", 3e6], "runs at 2985074"),
    ("uhd", "model=x310,channels=4", ["--frequency", 7e9], "not 7000000000"),
    ("uhd", "model=x310,channels=4", ["--port", "RX2"], "only TX/RX"),
    ("uhd", "model=b210 model=b210", [], "must be in one group"),
    ("uhd", "model=b200mini model=b200mini", ["--antennas", 2], "either 10 MHz or PPS"),
    ("uhd", "model=x310 model=x310,reference=0", [], "board 1 is not locked"),
    ("uhd", "model=x310 model=x310,pps=0", [], "board 1 had no PPS"),
    ("uhd", "model=limesdr", ["--antennas", 2], "cannot send timed bursts"),
    ("uhd", "channels=4", ["--subdev", "A:0"], "--subdev is 'A:0', but it reads back"),
    ("soapy", "model=limesdr", [*LIME, "--subdev", "A:0"], "leave out --subdev"),
    ("soapy", "model=limesdr", [*LIME, "--time-source", "external"], "leave out --time-source"),
    ("soapy", "model=pluto model=pluto", ["--antennas", 2, "--clock-source", "external"],
     "leave out --clock-source"),
    ("soapy", "chanels=4", [], "no argument 'chanels'")])
def test_a_setting_that_does_not_hold_is_named_and_nothing_is_sent(
        run, tmp_path, radio, devices, options, cause):
    status, output = run(radio, devices, "--rounds", 1, *options, *SAVE)
    assert status == 1 and cause in output and "Traceback" not in output, output
    assert not read_events(tmp_path, "transmit") and not (tmp_path / "cal.json").exists()


def test_one_round_is_received_before_the_transmit_queue_is_dropped(run, tmp_path):
    status, output = run("soapy", "model=limesdr", "--rounds", 1, *LIME, *SAVE)
    assert status == 0 and "Rounds: 1 used, 0 dropped" in output, output
    assert compute_error_db(tmp_path) < MAX_ERROR_DB


def test_the_transmit_port_is_selected_too(run, tmp_path):
    status, output = run("soapy", "model=limesdr", "--antennas", 2, "--rounds", 1, "--port",
                         "BAND2", "--diagnostics", "report")
    assert status == 1 and "give --rx-port (NONE, LNAH" in output, output
    settings = read_diagnostics(tmp_path / "report")["settings"]
    assert [chain["port"] for chain in settings["tx"]] == ["BAND2"] * 2


def test_levels_are_credited_to_their_amplitude_behind_a_deep_queue(run):
    status, output = run("soapy", "channels=4,duplexed=1,queue=900000,loudness=25,snr=50",
                         "--levels")
    steps = np.array(re.findall(r"(0\.\d{4}) (\d+\.\d) ", output), float)
    assert status == 0 and len(steps) > 2 and "no pilots" not in output, output
    schedule = tddcal.Schedule(4, 1e6)
    array = tddcal.Simulator(tddcal.Coupling("rayleigh", 4, 1e6), schedule=schedule, level_db=25)
    peak = abs(array.transmit(schedule.waveform()).view(np.float32)).max() / schedule.amplitude
    np.testing.assert_allclose(steps[:, 1], -20 * np.log10(peak * steps[:, 0]), atol=3)


def test_no_burst_is_late_when_a_multi_channel_source_starts(run, tmp_path):
    status, output = run("uhd", "model=x310,channels=4", "--rounds", 1, "--period", 0.05, *SAVE)
    assert status == 0 and not read_events(tmp_path, "time_error"), output
    assert compute_error_db(tmp_path) < MAX_ERROR_DB


def test_a_round_with_a_late_burst_is_named_and_sent_again(run, tmp_path):
    status, output = run("uhd", "channels=4,fail=late", "--rounds", 1, *SAVE)
    assert status == 0 and "raise --lead" in output, output
    assert compute_error_db(tmp_path) < MAX_ERROR_DB


def test_the_time_is_set_before_streaming_with_an_internal_clock_source(run, tmp_path):
    status, output = run("uhd", "channels=2 channels=2", "--clock-source", "internal",
                         "--time-source", "sfp0", "--rounds", 3, "--period", 0.5, "--record", "raw",
                         *SAVE)
    assert status == 0 and compute_error_db(tmp_path) < MAX_ERROR_DB, output
    captures = json.loads((tmp_path / "raw.sigmf-meta").read_text())["captures"]
    assert list(np.diff([capture["core:global_index"] for capture in captures])) == [500_000] * 2


def test_an_overflow_withdraws_the_calibration_of_two_sources_with_a_dsp_offset(run, cli, tmp_path):
    # The first round ends within 0.5 s of streaming, and the third begins after 0.7 s.
    status, output = run("uhd", "model=x310 model=x310,fail=overflow,fail_at=0.55", "--frequency",
                         OFF_GRID_HZ, "--rounds", 3, "--period", 0.3, "--record", "raw", *SAVE)
    assert status == 0 and "restarted a receiver's digital oscillator" in output, output
    assert compute_error_db(tmp_path) < MAX_ERROR_DB
    assert cli("calibrate", "raw", "-o", "replay.json").status == 0
    assert compute_error_db(tmp_path, "replay.json") < MAX_ERROR_DB


@pytest.mark.parametrize("fault, expected_status, expected_texts", [
    ("frequency_offset:3:300", 1, ["the calibration was withdrawn", "no longer describes"]),
    ("dead_transmitter:2", 0, ["with warnings", "Did not replace cal.json"]),
    ("clipping:-1:0.01", 0, ["with warnings", "Did not replace cal.json"])])
def test_a_fault_after_a_good_round_is_reported_and_leaves_the_good_file(
        run, tmp_path, fault, expected_status, expected_texts):
    # A continuous stream has its first round at the start, and the second a period later.
    status, output = run("soapy", f"channels=4,duplexed=1,faults={fault},faults_at=0.4",
                         "--rounds", 2, "--period", 0.5, *SAVE)
    assert status == expected_status and all(text in output for text in expected_texts), output
    saved = tddcal.load(tmp_path / "cal.json")
    assert saved.stamp.index == 0 and not tddcal.assess(saved).alarm


def test_a_replay_agrees_with_its_run_when_sources_start_a_fraction_apart(run, cli, tmp_path):
    status, output = run("uhd", "model=x310 model=x310,start_fraction=0.4", "--frequency",
                         OFF_GRID_HZ, "--rounds", 3, "--record", "raw", *SAVE)
    assert status == 0 and compute_error_db(tmp_path) < MAX_ERROR_DB, output
    assert cli("calibrate", "raw", "-o", "replay.json").status == 0
    live, replay = tddcal.load("cal.json"), tddcal.load("replay.json")
    assert np.linalg.norm(live.f - replay.f) < np.linalg.norm(live.std)
    assert replay.setup.rx_gain_db == [20] * 4


@pytest.mark.parametrize("radio, device, failure, options, cause", [
    (*UHD, "start", [], "(fail=start)"), (*SOAPY, "start", [], "(fail=start)"),
    (*SOAPY, "read,fail_at=0.2", [], "(fail=read)"), (*UHD, "write", [], "(fail=write)"),
    (*SOAPY, "hang_open", ["--timeout", 0.2], "timeout: the driver took"),
    (*UHD, "hang_start", ["--timeout", 1], "timeout: the driver took"),
    (*SOAPY, "hang_read,fail_at=0.2", ["--timeout", 1], "timeout: "),
    (*UHD, "hang_write", ["--timeout", 1], "timeout: "),
    (*UHD, "stall,fail_at=0.2", ["--timeout", 1], "timeout: "),
    (*SOAPY, "hang_stop", ["--timeout", 1, "--rounds", 1], "timeout: ")])
def test_a_driver_failure_ends_the_process_with_its_cause(
        run, radio, device, failure, options, cause):
    status, output = run(radio, f"{device},fail={failure}", *options)
    assert status == 1 and cause in output.partition("tddcal live: ")[2], output


@pytest.mark.parametrize("radio, device, stop_signal", [
    (*UHD, signal.SIGINT), ("soapy", "channels=4,duplexed=1,queue=4000000", signal.SIGTERM)])
def test_a_signal_stops_transmission(start, tmp_path, radio, device, stop_signal):
    """The virtual clock waits for a host that is short of a core, so this counts air time."""
    process = start(radio, device, "--period", 0.1, *SAVE)
    try:
        wait_for((tmp_path / "cal.json").exists)
    finally:
        process.send_signal(stop_signal)
        signal_time = time.time()
        status, output = wait_for_exit(process)
    assert status == 0 and compute_error_db(tmp_path) < MAX_ERROR_DB, output
    late_count = sum(float(event[0]) > signal_time for event in read_events(tmp_path, "transmit"))
    assert late_count < 30  # a round makes 7 events or more, and a second has 10 rounds


def test_diagnostics_hold_the_settings_and_events_and_replay(run, cli, tmp_path):
    status, output = run("uhd", "channels=4,fail=overflow,fail_at=0.25", "--rounds", 6,
                         "--diagnostics", "report.bin")
    report = read_diagnostics(tmp_path / "report.bin")
    assert status == 0 and report["result"] == "success", output
    assert report["settings"]["rx"][3] == {"sample_rate": 1e6, "frequency": 3.5e9, "gain_db": 20,
                                           "port": "TX/RX"}
    assert "overflow" in [event["text"] for event in report["events"]]
    assert cli("calibrate", "report.bin", *SAVE).status == 0
    assert compute_error_db(tmp_path) < MAX_ERROR_DB


@pytest.mark.parametrize("device, has_samples", [("faults=dead_transmitter", True),
                                                 ("fail=start", False), ("fail=gain", False)])
def test_diagnostics_are_saved_when_the_run_fails(run, tmp_path, device, has_samples):
    status, output = run("uhd", f"channels=4,{device}", "--rounds", 1, "--diagnostics", "report")
    assert status == 1 and read_diagnostics(tmp_path / "report")["result"] in output
    with tarfile.open(tmp_path / "report") as archive:
        assert bool(archive.getmember("diagnostics/diagnostics.sigmf-data").size) == has_samples


@pytest.mark.parametrize("radio, devices, options", [
    ("uhd", "model=b210 model=b210", PAIRED), ("soapy", "model=limesdr", LIME)])
def test_doctor_passes_a_good_setup_without_transmitting(run, tmp_path, radio, devices, options):
    status, output = run(radio, devices, *options, command="doctor")
    assert status == 0 and "ok Streaming" in output and "FAIL" not in output, output
    assert not read_events(tmp_path, "transmit")


@pytest.mark.parametrize("devices, options, failures", [
    ("model=x310,reference=0 model=x310,pps=0,fail=overflow,fail_at=0.5", ["--tx-gain", 50],
     ["Reference", "Gains", "PPS", "Streaming"]),
    ("model=x310 model=x310", ["--time-source", "internal", "--sample-rate", 3e6, "--port", "RX2"],
     ["Sample", "Ports", "Device"])])
def test_doctor_names_each_fault_with_a_fix(run, devices, options, failures):
    status, output = run("uhd", devices, *options, command="doctor")
    assert status == 1 and re.findall(r"FAIL (\w+)", output) == failures, output
    assert output.count("fix: ") == len(failures)
