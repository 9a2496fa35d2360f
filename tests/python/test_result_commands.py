# SPDX-License-Identifier: GPL-3.0-or-later
"""tddcal export, apply and compare, on a calibration whose f is a gain and a delay."""
import csv
import json
from pathlib import Path

import numpy as np
import pytest
import scipy.io

import recording_forms as forms
from gnuradio import tddcal

HZ = np.r_[-100:0, 1:101] * forms.RATE / 256
GAINS, DELAYS = np.array([1, 2j, -0.5, 0]), np.array([0, 3, -1.5, 0]) / forms.RATE
NAMES = ["=1+1", 'a,"b"', "Süd", "dead"]


def true_f(hz):
    return GAINS * np.exp(-2j * np.pi * np.outer(hz, DELAYS))


def save(file="cal.json", factor=1, **changes):
    estimate = tddcal.Estimate()
    estimate.f, estimate.frequencies = true_f(HZ) * factor, HZ
    estimate.std = np.tile([0, 2e-3, 1e-3, np.inf], (len(HZ), 1))
    estimate.converged, estimate.usable = np.ones(len(HZ)), GAINS != 0
    estimate.setup = tddcal.RadioSetup(forms.CARRIER, forms.RATE, NAMES)
    for name, value in changes.items():
        setattr(estimate, name, value)
    tddcal.save(file, estimate)


@pytest.mark.parametrize("name, load", [("out.npz", np.load), ("out.mat", scipy.io.loadmat)])
def test_arrays_are_named_for_their_quantity(cli, name, load):
    save()
    cli("export", "cal.json", "-o", name)
    np.testing.assert_array_equal(load(name)["f"], true_f(HZ))
    cli("export", "cal.json", "-o", name, "--as", "1/f")
    out = load(name)
    assert "f" not in out and "1/f = r / t" in str(out["convention"])
    np.testing.assert_allclose(out["inverse_f"] * true_f(HZ), np.tile([1, 1, 1, 0], (200, 1)))
    np.testing.assert_allclose(out["std"][0], [0, 2e-3 / 4, 1e-3 * 4, np.inf])
    np.testing.assert_array_equal(out["frequencies"].ravel(), HZ)


def test_csv_keeps_numbers_exact_and_names_as_text(cli):
    save(converged=np.arange(len(HZ)) != 199)
    cli("export", "cal.json", "-o", "out.csv")
    with open("out.csv", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["name"] for row in rows[:3]] == ["'=1+1", 'a,"b"', "Süd"]
    assert [complex(float(row["f_re"]), float(row["f_im"])) for row in rows] == [
        *true_f(HZ)[:-1].ravel(), 0, 0, 0, 0]
    assert [row["measured"] for row in rows[-8:]] == list("11100000")
    assert (float(rows[4]["frequency_hz"]), rows[4]["convention"]) == (
        HZ[1], "f = t / r; reference 0")


@pytest.mark.parametrize("shifted", [False, True])
def test_export_on_another_grid_marks_what_was_not_measured(cli, shifted):
    save()
    cli("export", "cal.json", "-o", "out.npz", "--fft-size", 100, *["--shifted"] * shifted)
    out, hz = np.load("out.npz"), np.fft.fftfreq(100, 1 / forms.RATE)
    hz = np.fft.fftshift(hz) if shifted else hz
    np.testing.assert_allclose(out["frequencies"], hz)
    np.testing.assert_allclose(out["f"], true_f(hz), atol=1e-4)
    np.testing.assert_array_equal(out["measured"][:, 1], np.abs(hz) <= HZ[-1])


@pytest.mark.parametrize("side, power", [("receive", 1), ("transmit", -1)])
def test_apply_corrects_each_sample_in_its_place(cli, side, power):
    save()
    tones = np.array([-3.1e6, 0.4e6, 2.2e6])
    waves = 0.2 * np.exp(2j * np.pi * np.outer(tones, np.arange(70000)) / forms.RATE)
    files = forms.pair(Path(), np.tile(waves.sum(axis=0).astype(np.complex64), (4, 1)))
    assert cli("apply", "cal.json", *files, "--side", side, "-o", "out").status == 0
    out = np.fromfile("out.sigmf-data", np.complex64).reshape(-1, 4).T
    gain = json.loads(Path("out.sigmf-meta").read_text())["global"]["tddcal:gain"]
    expected = gain * true_f(tones)[:, :3].T ** power @ waves
    np.testing.assert_allclose(out[:3, 300:-300], expected[:, 300:-300], atol=1e-3)
    assert not out[3].any() and gain == pytest.approx(1 if power == 1 else 0.5, rel=0.05)
    assert "already corrected" in cli("apply", "cal.json", "out", "--side", side, "-o", "x").err


def test_a_calibration_for_another_carrier_or_a_stale_one_is_not_applied(cli):
    files = forms.pair(Path(), np.ones((4, 9), np.complex64), captures=[{"frequency": 1e9}])
    save()
    assert "carrier" in cli("apply", "cal.json", *files, "--side", "receive", "-o", "out").err
    save(invalid_reason="retuned")
    assert "retuned" in cli("export", "cal.json", "-o", "out.csv").err
    assert not list(Path().glob("out*"))


def test_compare_finds_the_one_change_whatever_the_references(cli):
    save()
    change = np.ones((len(HZ), 4), complex)
    change[:, 2] = 10 ** (1 / 20) * np.exp(1j * np.radians(20) - 2j * np.pi * HZ * 7e-9)
    save("later.json", change / true_f(HZ)[:, [1]], reference=1)
    drift = json.loads(cli("compare", "cal.json", "later.json", "--json").out)
    assert [row["status"] for row in drift["antennas"]] == ["reference", "ok", "changed",
                                                            "unusable now"]
    assert [drift["antennas"][2][key] for key in ("gain_db", "phase_deg", "delay_ns")
            ] == pytest.approx([1, 20, 7])
    assert cli("compare", "cal.json", "later.json").out.startswith("1 of 4 antennas changed")
    save("later.json", frequencies=HZ + 1)
    assert "share no frequency" in cli("compare", "cal.json", "later.json").err
