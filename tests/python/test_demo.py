# SPDX-License-Identifier: GPL-3.0-or-later
"""tddcal demo."""
import os
from pathlib import Path

import numpy as np
import pytest
from gnuradio.tddcal.downlink.users import sinr, zero_forcing
from radio_helpers import white


@pytest.mark.parametrize("words", [
    [], ["--seed", 7, "--coupling", "rayleigh", "--antennas", 8], ["--coupling", "line"]])
def test_calibrated_beams_are_within_1_db_of_perfect(cli, words):
    done = cli("demo", *words)
    assert done.status == 0, done
    loss = {line.split()[0]: float(line.split()[-1]) for line in done.out.splitlines()
            if line.startswith(("Uncal", "Reference", "This"))}
    assert abs(loss["This"]) < 1 and loss["This"] < loss["Reference-antenna"]
    assert loss["Uncalibrated"] > 10
    assert Path("tddcal-demo.png").read_bytes().startswith(b"\x89PNG")


def test_sinr_of_zero_forcing_has_its_closed_form():
    channel = white((4000, 4, 16))
    # Each user's gain is chi-squared with 16 - 4 + 1 complex degrees, and it gets a quarter.
    assert np.mean(sinr(channel, zero_forcing(channel), 10)) == pytest.approx(130 / 4, rel=0.02)


@pytest.mark.parametrize("words, cause", [
    (["--antennas", 3], "cannot serve 4"), (["--snr", -40], "raise --snr"),
    (["--coupling", "none"], "Touchstone")])
def test_bad_input(cli, words, cause):
    done = cli("demo", *words)
    assert done.status == 1 and cause in done.err and not os.listdir()
