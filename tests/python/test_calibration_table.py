# SPDX-License-Identifier: GPL-3.0-or-later
"""Several carriers in one recording, the table that holds them, and series of calibrations."""
import json
from pathlib import Path

import numpy as np
import pmt
import pytest
import recording_forms as forms
from gnuradio import tddcal
from message_rig import Rig
from radio_helpers import RATE, calibration_of, chains, tag, white

SCHEDULE = tddcal.Schedule(4, RATE)
CARRIERS = {"A": 2.4e9, "B": 3.5e9, "C": 5.8e9}
LINKS = 0.1 * np.exp(1j * np.outer(range(1, 5), range(1, 5))) * (1 - np.eye(4))


def get_true_f(name, jump_deg=0):
    return np.exp(1j * (np.arange(4) * CARRIERS[name] / 1e9 + np.radians([0, 0, jump_deg, 0])))


def receive_visits(visits, seed=0):
    """Each visit is (carrier name, rounds, phase jump of antenna 2, noise rms). Returns the samples
    and where each visit starts."""
    parts = []
    for index, (name, round_count, jump_deg, noise_rms) in enumerate(visits):
        sent = np.pad(np.tile(SCHEDULE.waveform(), round_count), [(0, 0), (1000, 3000)])
        parts.append(LINKS * get_true_f(name, jump_deg) @ sent
                     + noise_rms * white(sent.shape, 100 * seed + index))
    return np.hstack(parts).astype(np.complex64), np.cumsum([0] + [p.shape[1] for p in parts])


def record_visits(*visits):
    samples, starts = receive_visits(visits)
    SCHEDULE.save("schedule.json")
    return forms.pair(Path(), samples, name="rx", captures=[
        {"sample_start": int(start), "frequency": CARRIERS[visit[0]]}
        for start, visit in zip(starts, visits)])[0], "--schedule", "schedule.json"


def assert_truth(estimate, name, jump_deg=0):
    assert estimate.valid and estimate.setup.carrier == CARRIERS[name]
    error = abs(estimate.f - get_true_f(name, jump_deg))[:, 1:]
    assert np.sqrt(np.mean((error / estimate.std[:, 1:]) ** 2, axis=0)).max() < 4


def test_recording_yields_the_last_visit_of_every_carrier(cli):
    words = record_visits(("A", 2, 0, 0.003), ("B", 2, 0, 0.003), ("A", 2, 90, 0.003))
    summary = json.loads(cli("calibrate", *words, "-o", "cal.json", "--json").out)
    assert [each["carrier"] for each in (*summary["other_carriers"], summary)] == [3.5e9, 2.4e9]
    at_b, at_a = tddcal.CalibrationTable.load("cal.json").entries
    assert_truth(at_b, "B")
    assert_truth(at_a, "A", 90)
    assert_truth(tddcal.load("cal.json"), "A", 90)
    assert cli("calibrate", *words, "--carrier", 3.5e9, "-o", "b.json").status == 0
    assert_truth(tddcal.load("b.json"), "B")
    assert "3500000000 and 2400000000" in cli("calibrate", *words, "--carrier", 1e9).err
    assert cli("export", "cal.json", "--carrier", 3.5e9, "-o", "b.npz").status == 0
    np.testing.assert_array_equal(np.load("b.npz")["f"], at_b.f)
    words = record_visits(("B", 1, 0, 0.003))
    assert "confirm" in cli("apply", "cal.json", *words, "--side", "receive", "-o", "out").out


def test_table_accumulates_but_a_failed_last_carrier_gives_no_current_calibration(cli):
    words = record_visits(("A", 2, 0, 0.003), ("B", 0, 0, 0.003))
    failed = cli("calibrate", *words, "-o", "cal.json")
    assert failed.status == 1 and "3500 MHz" in failed.err and not Path("cal.json").exists()
    assert "at 3500 MHz holds 4000 samples" in cli("calibrate", *words, "--table", "t.json").out
    assert cli("calibrate", *record_visits(("C", 1, 0, 0.003)), "--table", "t.json").status == 0
    table = tddcal.CalibrationTable.load("t.json")
    assert_truth(table.select(tddcal.RadioSetup(2.4e9)), "A")
    assert_truth(table.select(tddcal.RadioSetup(5.8e9)), "C")


def test_entries_are_selected_by_gain_and_never_guessed(tmp_path):
    entries = [calibration_of(chains([0, gain]), carrier=1e9, tx_gain_db=[gain] * 2)
               for gain in (1, 2, 1)]
    tddcal.CalibrationTable(entries).save(tmp_path / "t.json")
    table = tddcal.CalibrationTable.load(tmp_path / "t.json")
    assert len(table.entries) == 2
    assert np.array_equal(table.select(tddcal.RadioSetup(tx_gain_db=[2, 2])).f, entries[1].f)
    for setup, count in (tddcal.RadioSetup(1e9), 2), (tddcal.RadioSetup(2e9), 0):
        with pytest.raises(ValueError, match=f"{count} entries.*TX gain 2 dB"):
            tddcal.calibration_source(tmp_path / "t.json", setup)
    text = (tmp_path / "t.json").read_text()
    (tmp_path / "t.json").write_text(text.replace('"version": 1', '"version": 2', 1))
    with pytest.raises(ValueError, match="newer"):
        tddcal.calibration_table(tmp_path / "t.json")


def run_hops(visits, seed, **options):
    """The valid calibrations that Array Calibration publishes during each visit."""
    samples, starts = receive_visits(visits, seed)
    tags = [tag(int(start), "rx_freq", pmt.from_double(CARRIERS[visit[0]]))
            for start, visit in zip(starts, visits)]
    rig, block = Rig(), tddcal.array_calibration(SCHEDULE, live=False, **options)
    rig.feed(block, samples, [tags] * 4)
    list_estimates = rig.watch(block, "estimate", tddcal.read_estimate)
    rig.run_to_end()
    by_visit = [[]]
    for estimate in list_estimates():
        if estimate.valid:
            by_visit[-1].append(estimate)
        elif by_visit[-1]:
            by_visit.append([])
    assert len(by_visit) == len(visits)  # every retune withdrew the calibration
    return by_visit, block.table.counts()


@pytest.mark.parametrize("jump_deg, noise_rms, is_applied", [
    (0, 0.01, True), (90, 0.01, False), (180, 0.01, False), (7, 0.01, False), (2, 0.01, False),
    (4, 0.1, False)])
def test_hopping_applies_an_entry_only_if_the_pilots_confirm_it(tmp_path, jump_deg, noise_rms,
                                                                is_applied):
    file = tmp_path / "table.json"
    run_hops([("A", 4, 0, 0.003), ("B", 4, 0, 0.003)], 0, table_file=file)
    stored = {entry.setup.carrier: entry for entry in tddcal.CalibrationTable.load(file).entries}
    visits = [("A", 2, 0, 0.01), ("B", 2, 0, 0.01), ("A", 2, jump_deg, noise_rms)]
    by_visit, counts = run_hops(visits, 1, table_file=file)
    for estimates, (name, _, jump, _), expected in zip(by_visit, visits, [True, True, is_applied]):
        assert len(estimates) == 2
        for estimate in estimates:
            assert_truth(estimate, name, jump)
            assert np.array_equal(estimate.f, stored[CARRIERS[name]].f) == expected
    assert counts.get("contradicted", 0) == (jump_deg > 5)
    if jump_deg > 5:
        assert_truth(tddcal.load(file), "A", jump_deg)


def test_flowgraph_keeps_a_history_for_each_carrier(tmp_path):
    run_hops([("A", 2, 0, 0.003), ("B", 2, 0, 0.003)], 0, history_directory=tmp_path / "history")
    saved = [tddcal.load(file) for file in sorted((tmp_path / "history").iterdir())]
    assert [estimate.setup.carrier for estimate in saved] == [2.4e9, 3.5e9]


def test_series_shows_each_antennas_drift_over_hours(cli):
    for hour in 3, 0, 5, 1, 2, 4:
        for carrier, deg_per_hour in (1e9, [0, 50, -2]), (2e9, [0, 0, 0]):
            drift = np.exp(1j * np.radians(deg_per_hour) * hour) * [1, 1, 10 ** (0.1 * hour / 20)]
            estimate = calibration_of(lambda hz: chains([0, 1, 2])(hz) * drift, carrier=carrier)
            estimate.stamp.unix_time = 1.8e9 + 3600 * hour
            tddcal.save_to_history("history", estimate)
    assert "--carrier" in cli("compare", "history").err
    done = cli("compare", "history", "--carrier", 1e9, "--json", "--report", "drift.html")
    drift = json.loads(done.out)
    assert drift["series"]["seconds"] == [3600 * hour for hour in range(6)]
    for key, expected in [("phase_rate_deg_per_h", [0, 50, -2]), ("phase_range_deg", [0, 250, 10]),
                          ("gain_range_db", [0, 0, 0.5])]:
        np.testing.assert_allclose([row[key] for row in drift["antennas"]], expected, atol=1e-6)
    assert "<td>50.00</td>" in Path("drift.html").read_text()
    assert "5.0 h" in cli("compare", "history", "--carrier", 1e9).out
