# SPDX-License-Identifier: GPL-3.0-or-later
"""Unequal receiver noise, guard bins, missing entries, and how poor results are reported."""
import numpy as np
import pytest

from array_model import Array, db, gaussian, misalignment_db
from gnuradio import tddcal
from gnuradio.tddcal.results.summary import Outcome, facts, summarise


def compute_error_ratios(estimate, array):
    assert estimate.valid and estimate.usable.all()
    return (abs(estimate.f - array.f)[:, 1:] / estimate.std[:, 1:])[estimate.converged]


@pytest.mark.parametrize("antenna_count", [3, 4, 12])
def test_noise_is_estimated_per_receiver(antenna_count):
    ratios, ratios_with_known_noise, noise_errors_db = [], [], []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        array = Array.band(rng, antenna_count, 200)
        is_noisy = np.arange(antenna_count) == seed % antenna_count
        noise_var = array.noise_var(30) * np.where(is_noisy, 100, 1)
        links = array.observe(rng, noise_var)
        estimate = tddcal.calibrate(links, frequencies=array.frequencies)
        ratios.append(compute_error_ratios(estimate, array))
        ratios_with_known_noise.append(compute_error_ratios(
            tddcal.calibrate(links, noise_var=noise_var, frequencies=array.frequencies), array))
        noise_errors_db.append(db(estimate.noise_var / noise_var))
    assert np.quantile(np.abs(noise_errors_db), 0.95) < 2
    assert np.mean(np.concatenate(ratios) < 1.73) == pytest.approx(
        np.mean(np.concatenate(ratios_with_known_noise) < 1.73), abs=0.03)


@pytest.mark.parametrize("antenna_count", [3, 6])
def test_ripple_of_a_receiver_is_not_taken_for_its_noise(antenna_count):
    ratios = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        array = Array.band(rng, antenna_count, 200)
        array.r[:, 2] *= 1 + 0.1 * gaussian(rng, 200)
        array = Array(array.t, array.r, array.coupling, array.frequencies)
        estimate = tddcal.calibrate(array.observe(rng, array.noise_var(35)),
                                    frequencies=array.frequencies)
        ratios.append(compute_error_ratios(estimate, array)[:, 1])
    assert np.mean(np.concatenate(ratios) < 1.73) > 0.88


@pytest.mark.parametrize("method", ["sbl", "aml"])
@pytest.mark.parametrize("is_noise_given", [True, False])
@pytest.mark.parametrize("antenna_count, snr_db", [(4, 30), (16, 12)])
def test_guard_bins_are_left_out(method, is_noise_given, antenna_count, snr_db):
    rng, bins = np.random.default_rng(0), np.arange(-32, 32)
    array = Array.band(rng, antenna_count, bins=bins, fft_size=64, level=0.1)
    is_occupied, noise_var = (abs(bins) <= 26) & (bins != 0), array.noise_var(snr_db)
    links = array.observe(rng, 0) * is_occupied[:, None, None]
    links += np.sqrt(noise_var) * gaussian(rng, *links.shape)
    with_guards, without = (
        tddcal.calibrate(links[rows], method, noise_var if is_noise_given else None,
                         frequencies=array.frequencies[rows]) for rows in (bins < 32, is_occupied))
    assert np.array_equal(with_guards.converged, is_occupied)
    np.testing.assert_allclose(with_guards.f[is_occupied], without.f, rtol=1e-3)
    np.testing.assert_allclose(with_guards.std[is_occupied], without.std, rtol=1e-2)


@pytest.mark.parametrize("method", ["sbl", "aml"])
@pytest.mark.parametrize("pattern", ["scattered", "one antenna's links in a subband"])
def test_missing_entries_cost_only_themselves(method, pattern):
    ratios, losses_db = [], []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        array = Array.band(rng, 8, 100)
        links = array.observe(rng, array.noise_var(25))
        complete = tddcal.calibrate(links, method, frequencies=array.frequencies)
        if pattern == "scattered":
            links[rng.random(links.shape) < 0.03] = np.nan
        else:
            links[10:50, 3, :6] = np.nan
        estimate = tddcal.calibrate(links, method, frequencies=array.frequencies)
        assert estimate.converged.all()
        ratios.append(compute_error_ratios(estimate, array))
        losses_db.append(misalignment_db(estimate.f, array.f)
                         - misalignment_db(complete.f, array.f))
    assert np.median(losses_db) < (1 if pattern == "scattered" else 3)
    assert 0.9 < np.mean(np.array(ratios) < 1.73) < 0.99
    assert np.mean(np.array(ratios)[:, 10:50, 2] < 1.73) > 0.85


@pytest.mark.parametrize("missing", [0, np.nan])
def test_one_way_links_are_named(missing):
    rng = np.random.default_rng(0)
    array = Array.band(rng, 5, 30)
    links = array.observe(rng, array.noise_var(30))
    links[:, np.tri(5, dtype=bool)] = missing
    assert "one direction only" in tddcal.calibrate(links).invalid_reason


@pytest.mark.parametrize("antenna_count, snr_db, is_noise_given", [
    (6, 5, True), (6, -10, True), (2, 30, False)])
def test_a_large_error_is_never_ok_or_printed_beyond_a_random_phase(antenna_count, snr_db,
                                                                    is_noise_given):
    rng = np.random.default_rng(0)
    array = Array.unrelated(rng, antenna_count, 50)
    noise_var = array.noise_var(snr_db)
    estimate = tddcal.calibrate(array.observe(rng, noise_var), "aml",
                                noise_var if is_noise_given else None)
    summary = summarise(Outcome("links", estimate), tddcal.assess(estimate))
    assert {row["status"] for row in summary["antennas"]} == {"reference", "imprecise"}
    assert not any(104 < row["phase_error_deg"] < np.inf for row in summary["antennas"])
    text = " ".join([summary["verdict"], *summary["advice"], *facts(summary).values()])
    assert "inf" not in text and "e+" not in text
