# SPDX-License-Identifier: GPL-3.0-or-later
"""Every example compiles with grcc, and runs from another directory."""
import os
import subprocess
import sys
from pathlib import Path

import pytest
from gnuradio import tddcal
from radio_helpers import misalignment_db
from virtual_radio import compute_error_db, run_isolated

NEED_HARDWARE = ["usrp_timed_bursts", "soapy_duplexed", "two_hosts_radio", "tdd_link_usrp"]
HAVE_A_WINDOW = ["simulated_array", "first_flowgraph", "tdd_link", "process_recording",
                 "simulated_usrps", "two_hosts_merge"]


@pytest.fixture(scope="module")
def compiled(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    sources = sorted((repository / "examples").glob("*.grc"))
    assert {source.stem for source in sources} == {*NEED_HARDWARE, *HAVE_A_WINDOW, "headless"}
    done = subprocess.run(["grcc", "-o", folder, *sources], capture_output=True, text=True,
                          timeout=300)
    assert done.returncode == 0 and "Error" not in done.stdout, done.stdout + done.stderr
    for source in sources:  # GRC 3.10.12 leaves out the blocks that it cannot find, and succeeds
        assert "tddcal." in (folder / f"{source.stem}.py").read_text()
    return folder


def run(folder, *words):
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen", "XDG_CONFIG_HOME": str(folder)}
    done = subprocess.run([sys.executable, *words], cwd=folder, env=environment, timeout=150,
                          capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("name, model", [
    ("usrp_timed_bursts", "x310"), ("two_hosts_radio", "x310"), ("soapy_duplexed", "limesdr"),
    ("soapy_duplexed", "bladerf")])
def test_hardware_examples_calibrate_the_virtual_radio(compiled, tmp_path, name, model):
    program = (compiled / f"{name}.py").read_text()
    assert program.index("snippets_main_after_init(tb)\n") < program.index("tb.start(")
    frequency = 3.5001e9  # between two steps of the X310's LO
    status, output = run_isolated(
        tmp_path, sys.executable, Path(__file__).with_name("drive_hardware_example.py"), compiled,
        name, frequency, model, needs_uhd=model == "x310")
    assert status == 0, output
    assert compute_error_db(tmp_path) < -30
    assert not tddcal.setup_mismatch(tddcal.load(tmp_path / "cal.json").setup,
                                     tddcal.RadioSetup(frequency))


def test_usrp_link_decodes_its_users_on_the_virtual_radio(compiled, tmp_path):
    status, output = run_isolated(tmp_path, sys.executable, Path(__file__).with_name(
        "drive_example.py"), "tdd_link_usrp", compiled, needs_uhd=True)
    assert status == 0, output


def test_the_headless_example_ends_by_itself_with_its_last_round(compiled, tmp_path):
    assert "Saved calibration.json" in run(tmp_path, compiled / "headless.py")
    saved = tddcal.load(tmp_path / "calibration.json")
    truth = tddcal.array_simulator(tddcal.Schedule(8, 1e6), "panel").true_f(saved.frequencies)
    assert saved.stamp.index == 4 and misalignment_db(saved.f, truth) < -40


@pytest.mark.parametrize("name", HAVE_A_WINDOW)
def test_windows_show_a_calibration(compiled, tmp_path, name):
    run(tmp_path, Path(__file__).with_name("drive_example.py"), name, compiled)
