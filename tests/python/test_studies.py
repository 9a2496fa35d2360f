# SPDX-License-Identifier: GPL-3.0-or-later
"""tddcal plan and tddcal figures."""
import csv
import json

import numpy as np
import pytest

from array_model import db, misalignments
from gnuradio import tddcal


def test_the_planned_error_is_what_samples_give(cli):
    plan = cli("plan", "--antennas", 16, "--snr", 20, "--airtime", 0.006, "-o", "s.json", "--json")
    best, *others = json.loads(plan.out)["schedules"]
    schedule = tddcal.Schedule.load("s.json")
    assert schedule.airtime <= 0.006 and schedule.repetitions == best["repetitions"] > 1
    assert all(best["error_db"] <= other["error_db"] for other in others)

    assert cli("pilots", "--schedule", "s.json", "--rounds", 1, "-o", "tx").status == 0
    errors = []
    for seed in range(100, 116):
        assert cli("simulate", "tx", "-o", "rx", "--coupling", "panel", "--snr", best["snr_db"],
                   "--seed", seed, "--truth", "true.json").status == 0
        assert cli("calibrate", "rx", "-o", "cal.json").status == 0
        errors.append(misalignments(tddcal.load("cal.json").f, tddcal.load("true.json").f).mean())
    assert abs(db(np.mean(errors)) - best["error_db"]) < 1

    # The calibration of a single-antenna schedule stands in for the array.
    for words in ("pilots --antennas 16 -o tx", "simulate tx -o rx --coupling panel --snr 20",
                  "calibrate rx -o cal.json"):
        assert cli(*words.split()).status == 0
    again = cli("plan", "--coupling", "cal.json", "--airtime", 0.006, "--json")
    assert json.loads(again.out)["schedules"][0]["error_db"] == pytest.approx(best["error_db"],
                                                                              abs=2)


def test_an_error_target_takes_the_least_airtime_and_shows_the_cost_of_few_slots(cli):
    plan = cli("plan", "--antennas", 8, "--coupling", "rayleigh", "--snr", 20, "--error", -30,
               "--method", "aml", "--fft-size", 64, "--json")
    schedules = json.loads(plan.out)["schedules"]
    best, fewest = schedules[0], next(one for one in schedules if one["grouping"] == "fewest")
    assert best["error_db"] <= -30 and best["error_db"] == pytest.approx(best["bound_db"], abs=1)
    assert best["airtime"] == min(one["airtime"] for one in schedules if one["meets_goal"])
    assert fewest["bound_db"] + fewest["snr_db"] > best["bound_db"] + best["snr_db"] + 5


@pytest.mark.parametrize("words, message", [
    ("--antennas 4 --airtime 1e-6", "the shortest schedule takes"),
    ("--antennas 4 --error -150 --fft-size 64", "no schedule reaches"),
    ("--antennas 4 --airtime 0.002 --snr -40", "no schedule within the goal"),
    ("--airtime 1", "give --antennas")])
def test_a_goal_that_cannot_be_met_writes_nothing(cli, tmp_path, words, message):
    result = cli("plan", *words.split(), "-o", "s.json")
    assert result.status == 1 and message in result.err and not (tmp_path / "s.json").exists()


def test_figures_are_seeded_and_show_the_known_order(cli, tmp_path):
    for folder in ("a", "b"):
        assert cli("figures", "-o", folder, "--trials", 100).status == 0
    for name in ("figure2", "figure3", "band"):
        assert (tmp_path / "a" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert len({(tmp_path / folder / f"{name}.csv").read_text() for folder in "ab"}) == 1
    with open(tmp_path / "a" / "figure3.csv") as file:
        mse = {row["curve"]: float(row["mse_db"]) for row in csv.DictReader(file)
               if row["snr_db"] == "20"}
    assert mse["Argos"] > mse["Rogalin"] > mse["AML"] > mse["CRB, known channel"]
    assert abs(mse["AML"] - mse["CRB"]) < 1 and abs(mse["VB"] - mse["mCRB"]) < 1
