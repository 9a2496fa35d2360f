# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs programs that open devices. They run only in an empty network namespace, so that no
discovery packet leaves the machine."""
import os
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from gnuradio import tddcal
from gnuradio.tddcal import build_info

from radio_helpers import SLOWDOWN

TIMEOUT_S = 120 * SLOWDOWN  # only a hung process reaches it
FIND_THROUGH_UHD = ("from gnuradio import uhd; "
                    "assert uhd.find(uhd.device_addr_t('type=soapy,driver=tddcal'))")


@cache
def find_namespace_command():
    for command in ["unshare", "-n"], ["unshare", "-rn"]:
        try:
            if subprocess.run([*command, "true"], capture_output=True).returncode == 0:
                return command
        except FileNotFoundError:
            break
    return None


@cache
def has_uhd_bridge():
    return subprocess.run([*find_namespace_command(), build_info.PYTHON, "-c", FIND_THROUGH_UHD],
                          capture_output=True, timeout=TIMEOUT_S).returncode == 0


def start_isolated(directory, *words, needs_uhd=False):
    """Starts a command with its output in a pipe, or skips the test with the reason."""
    if not build_info.SOAPY_MODULE_DIRECTORY:
        pytest.skip("the virtual radio was not built; install libsoapysdr-dev")
    if not find_namespace_command():
        pytest.skip("unshare cannot make a network namespace here")
    if needs_uhd and not has_uhd_bridge():
        pytest.skip("UHD does not find SoapySDR devices; install uhd-soapysdr")
    # A background job ignores SIGINT, and its children would inherit that.
    return subprocess.Popen(
        [*find_namespace_command(), "env", "--default-signal=INT", *map(str, words)],
        cwd=directory, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
        env=os.environ | {"QT_QPA_PLATFORM": "offscreen", "XDG_CONFIG_HOME": str(directory)})


def wait_for_exit(process):
    """Returns (exit status, output with its whitespace collapsed)."""
    with process:
        try:
            output, _ = process.communicate(timeout=TIMEOUT_S)
        finally:
            process.kill()
    return process.returncode, " ".join(output.split())


def run_isolated(directory, *words, needs_uhd=False):
    return wait_for_exit(start_isolated(directory, *words, needs_uhd=needs_uhd))


def compute_error_db(directory, name="cal.json", truth="truth.json"):
    """The NMSE of a calibration file against the virtual radio's truth, with no scale removed."""
    estimate, expected = (tddcal.load(Path(directory) / file) for file in (name, truth))
    assert estimate.valid and estimate.usable.all()
    np.testing.assert_allclose(estimate.frequencies, expected.frequencies)
    return 10 * np.log10(np.sum(abs(estimate.f - expected.f) ** 2) / np.sum(abs(expected.f) ** 2))


def read_events(directory, kind, name="events.txt"):
    """The [Unix time, serial, kind, detail...] of each event of this kind."""
    path = Path(directory) / name
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [fields for fields in map(str.split, lines) if fields[2] == kind]
