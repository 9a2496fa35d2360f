# SPDX-License-Identifier: GPL-3.0-or-later
"""Tracking through files, under each constraint, and across steps of delay or of a few rows."""
import json
import re

import numpy as np
import pytest

from array_model import Array, db, gaussian
from gnuradio import tddcal


def solve(rng, array, snr_db, link_gain=1, **options):
    noise_var = array.noise_var(snr_db)
    return tddcal.calibrate(array.observe(rng, noise_var) * link_gain, noise_var=noise_var,
                            frequencies=array.frequencies, **options)


@pytest.mark.parametrize("has_error_budget", [True, False])
def test_systematic_error_survives_a_file(tmp_path, has_error_budget):
    rng, file = np.random.default_rng(0), tmp_path / "round.json"
    array, link_gain = Array.band(rng, 12, 100), 1 + 0.02 * gaussian(rng, 12, 12)
    direct_tracker, file_tracker = tddcal.Tracker(), tddcal.Tracker()
    for _ in range(25):
        estimate = solve(rng, array, 30, link_gain)
        tddcal.save(file, estimate)
        if not has_error_budget:
            document = json.loads(file.read_text())
            for key in ("constraint", "systematic_fraction", "mean_systematic_fraction",
                        "bias_fraction", "unobservable_var"):
                del document[key]
            file.write_text(json.dumps(document))
        direct, loaded = direct_tracker.update(estimate), file_tracker.update(tddcal.load(file))
    assert abs(db(np.mean(loaded.std ** 2) / np.mean(direct.std ** 2))) < 1.5
    assert db(np.mean(abs(loaded.f - array.f) ** 2) / np.mean(loaded.std ** 2)) < 4


@pytest.mark.parametrize("key, value", [
    ("constraint", "other"), ("constraint", "linear"), ("systematic_fraction", 1.5),
    ("bias_fraction", "NaN"), ("unobservable_var", [0.0]), ("unobservable_var", [-1.0] * 4)])
def test_invalid_error_budget_is_rejected(tmp_path, key, value):
    rng, file = np.random.default_rng(0), tmp_path / "round.json"
    tddcal.save(file, solve(rng, Array.band(rng, 4, 30), 30))
    file.write_text(json.dumps(json.loads(file.read_text()) | {key: value}))
    with pytest.raises(ValueError, match="constraint|fraction|unobservable_var"):
        tddcal.load(file)


@pytest.mark.parametrize("method", ["aml", "sbl"])
@pytest.mark.parametrize("constraint", ["npc", "linear"])
def test_tracking_keeps_the_constraint(tmp_path, method, constraint):
    ratios, ratios_after_jump = [], []
    for seed in range(6):
        rng, tracker = np.random.default_rng(seed), tddcal.Tracker()
        array = Array.band(rng, 8, 64, skew=0.1)
        vector = array.f[32]

        def normalise(f):
            return f / (np.sqrt(np.mean(abs(f) ** 2, axis=1)) if constraint == "npc"
                        else f @ vector.conj())[:, None]

        def track_round():
            single = solve(rng, array, 25, method=method,
                           constraint="npc" if constraint == "npc" else vector)
            tddcal.save(tmp_path / "round.json", single)
            return single, tracker.update(tddcal.load(tmp_path / "round.json"))

        for _ in range(20):
            single, tracked = track_round()
        assert np.allclose(tracked.f, normalise(tracked.f))
        assert db(np.mean(tracked.std ** 2) / np.mean(single.std ** 2)) < -5
        ratios.append(abs(tracked.f - normalise(array.f)) / tracked.std)
        array = array.moved(rng, np.where(np.arange(8) == seed, np.exp(0.8j), 1))
        tracked = track_round()[1]
        ratios_after_jump.append(abs(tracked.f - normalise(array.f)) / tracked.std)
    assert np.mean(np.array(ratios) < 1.73) > 0.9 < np.mean(np.array(ratios_after_jump) < 1.73)


@pytest.mark.parametrize("delay_ns, gain_db", [(100, 0), (-30, 0), (700, 0), (100, 3), (0, 3)])
def test_delay_step_is_told_from_gain_step(delay_ns, gain_db):
    rng, tracker = np.random.default_rng(1), tddcal.Tracker()
    array = Array.band(rng, 6, 100)
    tracker.update(solve(rng, array, 30))
    step = np.ones_like(array.t)
    step[:, 3] = 10 ** (gain_db / 20) * np.exp(-2e-9j * np.pi * array.frequencies * delay_ns)
    (finding,) = tracker.update(solve(rng, array.moved(rng, step), 30)).findings
    stated_delay = re.search(r"changed by (\S+) ns", finding.text)
    assert finding.antenna == 3 and bool(stated_delay) == bool(delay_ns)
    assert float(stated_delay[1] if stated_delay else 0) == pytest.approx(delay_ns, abs=2)
    assert float(re.search(r"and (\S+) dB", finding.text)[1]) == pytest.approx(gain_db, abs=0.2)


@pytest.mark.parametrize("antenna", range(6))
def test_narrow_change_is_followed_in_the_first_round(antenna):
    rng, tracker = np.random.default_rng(antenna), tddcal.Tracker()
    array = Array.band(rng, 6, 200)
    for _ in range(15):
        tracker.update(solve(rng, array, 30, method="aml"))
    step = np.ones_like(array.t)
    step[50:53, antenna] = np.exp(0.4j)
    array = Array(array.t * step, array.r, array.coupling, array.frequencies)
    tracked = tracker.update(solve(rng, array, 30, method="aml"))
    assert (abs(tracked.f - array.f)[:, 1:] / tracked.std[:, 1:]).max() < 5


def test_systematic_error_survives_a_message():
    rng = np.random.default_rng(0)
    array, link_gain = Array.band(rng, 12, 100), 1 + 0.02 * gaussian(rng, 12, 12)
    direct_tracker, message_tracker = tddcal.Tracker(), tddcal.Tracker()
    for _ in range(25):
        estimate = solve(rng, array, 30, link_gain)
        direct = direct_tracker.update(estimate)
        received = message_tracker.update(tddcal.read_estimate(tddcal.to_message(estimate)))
    assert abs(db(np.mean(received.std ** 2) / np.mean(direct.std ** 2))) < 1.5
