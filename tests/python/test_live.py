# SPDX-License-Identifier: GPL-3.0-or-later
"""tddcal live on the simulator. test_live_drivers.py has the UHD and Soapy drivers."""
import json
import os
import pty
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from gnuradio import tddcal
from gnuradio.tddcal.cli import radio_options
from gnuradio.tddcal.live.recorder import round_recorder
from radio_helpers import misalignment_db, wait_for

SMALL = ["--antennas", 4, "--sample-rate", 1e6, "--fft-size", 128, "--lead", 0.3]
PLAN = tddcal.Schedule(4, 1e6, fft_size=128)
TUNED = ["--frequency", 2.4e9, "--tx-gain", 10.4, "--rx-gain", 10.2]


@pytest.fixture(autouse=True)
def forbid_devices(monkeypatch):
    """These tests run outside a network namespace."""
    monkeypatch.setattr(radio_options, "open_hardware", lambda *_: pytest.fail("opened a device"))


def test_a_run_saves_and_its_recording_replays(cli):
    done = cli("live", *SMALL, "--rounds", 3, "--names", "a,b,c,d", "-o", "cal.json",
               "--record", "raw")
    assert done.status == 0 and "3 used, 0 dropped" in done.out, done
    live = tddcal.load("cal.json")
    assert live.setup.antenna_map == list("abcd")
    assert misalignment_db(live.f, tddcal.SimulatedUsrp(PLAN).true_f(live.frequencies)) < -38
    assert len(json.loads(Path("raw.sigmf-meta").read_text())["captures"]) == 3
    assert Path("raw.sigmf-data").stat().st_size <= 3 * 2 * PLAN.round_length * 4 * 8
    assert "3 used, 0 dropped" in cli("calibrate", "raw", "-o", "replay.json").out
    assert misalignment_db(tddcal.load("replay.json").f, live.f) < -40


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_it_shows_a_table_and_stops_cleanly(tmp_path, stop):
    screen, terminal = pty.openpty()
    os.set_blocking(screen, False)
    shown = bytearray()

    def has_table():
        try:
            shown.extend(os.read(screen, 1 << 16))
        except BlockingIOError:
            pass
        return b"reference" in shown

    # A background job ignores SIGINT, and its children would inherit that.
    with subprocess.Popen(["env", "--default-signal=INT", "tddcal", "live", *map(str, SMALL),
                           "-o", "cal.json", "--record", "raw"],
                          cwd=tmp_path, stdout=terminal, stderr=subprocess.PIPE,
                          env=os.environ | {"TERM": "xterm"}) as process:
        try:
            wait_for(has_table)
            process.send_signal(stop)
            wait_for(lambda: has_table() and process.poll() is not None)
        finally:
            process.kill()
        assert (process.returncode, process.stderr.read()) == (0, b"")
    os.close(screen)
    os.close(terminal)
    assert tddcal.load(tmp_path / "cal.json").valid
    assert sorted(os.listdir(tmp_path)) == ["cal.json", "raw.sigmf-data", "raw.sigmf-meta"]


def test_a_dead_array_writes_nothing(cli):
    done = cli("live", *SMALL, "--rounds", 1, "--fault", "dead_transmitter", "-o", "cal.json")
    assert done.status == 1 and "no calibration" in done.err and not os.listdir()


def test_the_recommended_amplitude_leaves_the_headroom(cli):
    done = cli("live", *SMALL, "--levels", "--loudness", 20, "--snr", 50)
    assert done.status == 0 and "0.5000" not in done.out and "clipped" not in done.out, done
    amplitude = float(re.search(r"--amplitude ([\d.]*\d)", done.out)[1])
    array = tddcal.Simulator(tddcal.Coupling("rayleigh", 4, 1e6), schedule=PLAN, level_db=20,
                             snr_db=50)
    heard = array.transmit(PLAN.replace(amplitude=amplitude).waveform())
    assert abs(heard.view(np.float32)).max() == pytest.approx(0.5, rel=0.1)


@pytest.mark.parametrize("radio", ["uhd", "soapy"])
@pytest.mark.parametrize("omitted_index", [0, 2, 4])
def test_no_radio_is_opened_without_frequency_and_gains(cli, radio, omitted_index):
    done = cli("live", *SMALL, "--radio", radio, "--device", "driver=tddcal",
               *TUNED[:omitted_index], *TUNED[omitted_index + 2:])
    assert done.status == 1 and f"give {TUNED[omitted_index]};" in done.err


@pytest.mark.parametrize("radio, option", [
    ("simulator", ["--tx-gain", 0]), ("simulator", ["--clock-source", "external"]),
    ("uhd", ["--snr", 10]), ("uhd", ["--fault", "tone"]), ("soapy", ["--pad", 0])])
def test_an_option_that_the_radio_cannot_honour_is_an_error(cli, radio, option):
    hardware = ["--device", "driver=tddcal", *TUNED] * (radio != "simulator")
    done = cli("live", "--antennas", 4, "--radio", radio, *hardware, *option)
    assert done.status == 1 and done.err.startswith(f"tddcal live: {option[0]}: for ")


def test_a_recorder_that_lags_still_gets_the_last_round(cli, monkeypatch):
    def work_slowly(self, inputs, outputs, work=round_recorder.general_work):
        time.sleep(0.005)
        return work(self, [samples[:4096] for samples in inputs], outputs)

    monkeypatch.setattr(round_recorder, "general_work", work_slowly)
    done = cli("live", *SMALL, "--rounds", 2, "--record", "raw")
    assert done.status == 0 and "Recorded 2 round(s) in raw.sigmf-data." in done.out, done
