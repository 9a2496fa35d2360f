# SPDX-License-Identifier: GPL-3.0-or-later
"""tddcal pilots, through a channel written here in NumPy, into tddcal calibrate."""
import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.interpolate import CubicSpline

import recording_forms as forms
from array_model import misalignment_db
from gnuradio import tddcal
from gnuradio.tddcal.results.drift import MAX_POINTS, History

SCHEDULE = ["--schedule", "tx.sigmf-meta"]


class Air:
    """Writes tx.sigmf-*, and holds what an array with skewed chains receives of it."""

    def __init__(self, cli, antennas=4, rounds=2, coupling=None, snr_db=30, seed=0):
        assert cli("pilots", "--antennas", antennas, "--sample-rate", 10000000, "--rounds", rounds,
                   "-o", "tx").status == 0
        rng = np.random.default_rng(seed)
        sent = np.fromfile("tx.sigmf-data", np.complex64).reshape(-1, antennas).T
        self.start, self.round_length = int(rng.integers(300, 3000)), sent.shape[1] // rounds
        sent = np.pad(sent, ((0, 0), (self.start, 1024 - (sent.shape[1] + self.start) % 512)))
        self.gains = rng.uniform(0.5, 1.5, (2, antennas)) * np.exp(
            2j * np.pi * rng.random((2, antennas)))
        self.delays = rng.uniform(-2, 2, (2, antennas)) / forms.RATE
        hz = np.fft.fftfreq(sent.shape[1], 1 / forms.RATE)
        flat = rng.normal(size=(antennas, antennas, 2)) @ [0.04, 0.04j]
        links = (coupling(hz) if coupling else (flat + flat.T)[None]) * (1 - np.eye(antennas))
        t, r = self.chains(hz)
        clean = np.fft.ifft((r * (links @ (t * np.fft.fft(sent).T)[..., None])[..., 0]).T)
        clean[sent != 0] = 0
        sigma = np.sqrt(np.mean(np.abs(clean[:, sent.any(axis=0)]) ** 2) / 2) / 10 ** (snr_db / 20)
        noise = rng.normal(size=(*clean.shape, 2)) @ [sigma, 1j * sigma]
        self.samples = (clean + noise).astype(np.complex64)

    def chains(self, hz):
        return self.gains[:, None] * np.exp(-2j * np.pi * hz[:, None] * self.delays[:, None])

    def misalignment_db(self, file="cal.json"):
        estimate = tddcal.load(file)
        return misalignment_db(estimate.f, np.divide(*self.chains(estimate.frequencies)))


def calibrate(cli, samples, *words):
    return cli("calibrate", *forms.raw(Path(), samples), *SCHEDULE, "-o", "cal.json", *words)


def test_the_mwa_tile_is_calibrated_to_better_than_minus_30_db(cli, shared_data):
    tile = tddcal.read_touchstone(shared_data / "mwa" / "tile_16.s16p")
    air = Air(cli, 16, coupling=CubicSpline(tile.frequencies - 150e6, tile.S))
    assert calibrate(cli, air.samples).status == 0
    assert air.misalignment_db() < -30


def test_one_capture_in_every_form_gives_the_same_calibration(cli, tmp_path):
    air = Air(cli)
    samples = air.samples * np.float32(0.9 / np.abs(air.samples).max())
    assert calibrate(cli, samples).status == 0 and air.misalignment_db() < -35
    expected = tddcal.load("cal.json").f
    for name, form in forms.FORMS.items():
        (tmp_path / name).mkdir()
        done = cli("calibrate", *form(tmp_path / name, samples), *SCHEDULE, "-o", "other.json")
        assert done.status == 0, (name, done.err)
        step = 2 ** -7 if name.endswith("8") else 2 ** -15 if "16" in name else 2 ** -20
        error = np.linalg.norm(tddcal.load("other.json").f - expected) / np.linalg.norm(expected)
        assert error < 2 * step, name


def test_the_summary_gives_each_chain_its_gain_phase_and_delay(cli):
    air = Air(cli, snr_db=50)
    summary = json.loads(calibrate(cli, air.samples, "--json", "--reference", 2).out)
    ratio, delay = air.gains[0] / air.gains[1], air.delays[0] - air.delays[1]
    for key, truth, tolerance in [("gain_db", 20 * np.log10(np.abs(ratio / ratio[2])), 0.01),
                                  ("phase_deg", np.angle(ratio / ratio[2], deg=True), 0.05),
                                  ("delay_ns", 1e9 * (delay - delay[2]), 0.1)]:
        np.testing.assert_allclose([row[key] for row in summary["antennas"]], truth, atol=tolerance)
    assert (summary["grade"], summary["rounds_used"], summary["carrier"]) == ("good", 2, None)


def test_two_of_five_rounds_with_untagged_gaps_do_no_harm(cli):
    air = Air(cli, 8, rounds=5)
    first, second = (air.start + int(air.round_length * place) for place in (1.4, 3.6))
    lost = np.r_[first:first + 3, second:second + 400]
    assert calibrate(cli, np.delete(air.samples, lost, axis=1)).status == 0
    assert air.misalignment_db() < -30


def test_a_marked_gap_costs_only_its_round_and_the_metadata_is_kept(cli):
    air = Air(cli, rounds=3)
    gap = air.start + air.round_length * 3 // 2
    files = forms.pair(Path(), np.delete(air.samples, np.s_[gap:gap + 7], axis=1), captures=[
        {"sample_start": 0, "frequency": 1e9, "datetime": "2024-01-01T00:00:00.123456789Z"},
        {"sample_start": gap, "global_index": gap + 7}])
    done = cli("calibrate", *files, *SCHEDULE, "-o", "cal.json", "--json")
    assert json.loads(done.out)["rounds_used"] == 2 and air.misalignment_db() < -35
    saved = tddcal.load("cal.json")
    assert (saved.setup.carrier, saved.setup.sample_rate) == (1e9, 1e7)
    last_round = (air.start + 2 * air.round_length) / forms.RATE
    assert saved.stamp.unix_time == pytest.approx(1704067200.123457 + last_round, abs=1e-5)


@pytest.mark.parametrize("change, carrier", [({"frequency": 2e9}, 2e9), ({"global_index": 0}, 1e9)])
def test_a_retune_or_restart_leaves_only_the_later_rounds(cli, change, carrier):
    before, after = Air(cli, seed=1), Air(cli, rounds=1)
    files = forms.pair(Path(), np.hstack([before.samples, after.samples]), captures=[
        {"sample_start": 0, "frequency": 1e9, "datetime": "2020-01-01T00:00:00Z"},
        {"sample_start": before.samples.shape[1], "datetime": "2024-01-01T00:00:00Z", **change}])
    done = cli("calibrate", *files, *SCHEDULE, "-o", "cal.json", "--json")
    assert json.loads(done.out)["rounds_used"] == 1 and after.misalignment_db() < -35
    saved = tddcal.load("cal.json")
    assert saved.setup.carrier == carrier
    assert saved.stamp.unix_time == pytest.approx(1704067200 + after.start / forms.RATE, abs=1e-5)


def test_a_capture_cut_off_mid_round_keeps_its_whole_rounds(cli):
    air = Air(cli, rounds=3)
    done = calibrate(cli, air.samples[:, :air.start + air.round_length * 5 // 2], "--json")
    assert json.loads(done.out)["rounds_used"] == 2 and air.misalignment_db() < -35


def with_nan(samples):
    samples[1, 5000] = np.nan
    return samples


@pytest.mark.parametrize("spoil, more, message", [
    (lambda x: x[:3], {}, "3 channel.*4 antennas"),
    (lambda x: x[:, :4000], {}, "4000 samples per channel, and one round"),
    (lambda x: x[:, :0], {}, "no samples"),
    (with_nan, {}, "NaN.*channel 1 near sample 5000"),
    (np.zeros_like, {}, "no whole round"),
    (lambda x: np.random.default_rng(0).permutation(x, axis=1), {}, "no whole round"),
    (np.copy, {"sample_rate": 5e6}, "5000000 S/s, but the schedule has 10000000")])
def test_bad_input_gets_one_line_and_overwrites_nothing(cli, spoil, more, message):
    files = forms.pair(Path(), spoil(Air(cli).samples), **more)
    Path("cal.json").write_text("old")
    before = set(os.listdir())
    done = cli("calibrate", *files, *SCHEDULE, "-o", "cal.json", "--report", "report.html")
    assert (done.status, done.out) == (1, "")
    assert re.fullmatch(f"tddcal calibrate: {forms.NAME}.*{message}.*\n", done.err)
    assert Path("cal.json").read_text() == "old" and set(os.listdir()) == before


def test_allow_nan_uses_the_other_rounds(cli):
    air = Air(cli)
    assert calibrate(cli, with_nan(air.samples), "--allow-nan").status == 0
    assert air.misalignment_db() < -35


def test_an_output_never_replaces_an_input(cli):
    samples = Air(cli).samples
    for name in ("tx.sigmf-meta", "tx.sigmf-data", f"{forms.NAME}.bin"):
        assert "also an input" in calibrate(cli, samples, "--report", name).err


def test_a_dead_antenna_is_named_and_names_stay_text(cli):
    names = ["<script>alert(1)</script>", "[bold]$x^$", "Süd\x1b[2J", "d", "e", "f"]
    cli("pilots", "--antennas", 6, "--rounds", 2, "--names", ",".join(names), "-o", "tx")
    cli("simulate", "tx", "-o", "<b>rx", "--fault", "dead_transmitter:2", "--snr", 40,
        "--truth", "truth.json")
    done = cli("calibrate", "<b>rx", "-o", "cal.json", "--report", "report.html")
    assert done.out.startswith("Calibrated with warnings: 5 of 6 antennas")
    assert "[bold]$x^$" in done.out and "\x1b" not in done.out and "dead transmitter" in done.out
    page = Path("report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page and "<script" not in page and "<b>" not in page
    assert re.findall(r'(?:src|href)="(.{10})', page) == ["data:image"] * (4 + 3)
    assert json.loads(cli("compare", "truth.json", "cal.json", "--json").out)[
        "misalignment_db"] < -35
    assert cli("calibrate", "<b>rx", "--strict", "-o", "strict.json").status == 1
    assert not Path("strict.json").exists()


def test_the_drift_history_is_bounded_and_spans_the_run():
    history, first = History(), tddcal.calibrate(np.ones((3, 3), complex), "aml", 1e-6)
    for index in range(1000):
        estimate = first.copy()
        estimate.f[0, 1], estimate.stamp.seconds = np.exp(1e-3j * index), 5 + index
        history.add(estimate)
    assert MAX_POINTS // 2 <= len(history.seconds) <= MAX_POINTS and history.seconds[-1] > 990
    np.testing.assert_allclose(np.angle(history.changes)[:, 1], 1e-3 * np.array(history.seconds),
                               atol=1e-6)
