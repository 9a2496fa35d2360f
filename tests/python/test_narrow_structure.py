# SPDX-License-Identifier: GPL-3.0-or-later
"""Structure that the delay model does not hold is kept, or covered by `std`."""
import numpy as np
import pytest

from array_model import Array, db, gaussian, misalignment_db
from gnuradio import tddcal


def compute_error_ratios(estimate, expected_f):
    assert estimate.valid and estimate.usable.all()
    return (abs(estimate.f - expected_f)[:, 1:] / estimate.std[:, 1:])[estimate.converged]


@pytest.mark.parametrize("antenna_count, snr_db, corner_hz, centre_hz", [
    (4, 25, 5e3, 0), (8, 15, 10e3, 0), (16, 35, 2e3, 0), (8, 30, 60e3, 0), (8, 35, 10e3, 1.005e6)])
def test_first_order_notch_is_kept_or_covered(antenna_count, snr_db, corner_hz, centre_hz):
    ratios = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        array = Array.band(rng, antenna_count, 400)
        offset = 1j * (array.frequencies[:, None] - centre_hz)
        notch = offset / (offset + corner_hz * rng.uniform(0.7, 1.3, antenna_count))
        array = Array(array.t, array.r * notch, array.coupling, array.frequencies)
        noise_var = array.noise_var(snr_db)
        estimate = tddcal.calibrate(array.observe(rng, noise_var), noise_var=noise_var,
                                    frequencies=array.frequencies)
        assert estimate.converged.mean() > 0.98
        ratios.append(compute_error_ratios(estimate, array.f))
    ratios = np.concatenate(ratios)
    assert ratios.max() < 6 and 0.9 < np.mean(ratios < 1.73) < 0.99


@pytest.mark.parametrize("antenna_count", [4, 8])
@pytest.mark.parametrize("direction", [1, -1])
def test_non_reciprocal_band_edge_is_not_extrapolated(antenna_count, direction):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        array = Array.band(rng, antenna_count, 600)
        position = np.linspace(0, 1, 600)[::direction, None, None]
        delays = rng.uniform(0, 30, (antenna_count, antenna_count))
        asymmetry = (1e-2 * (0.03 + position ** 8) * gaussian(rng, antenna_count, antenna_count)
                     * np.exp(-2j * np.pi * position * delays))
        links = array.observe(rng, array.noise_var(70)) * (1 + asymmetry)
        estimate = tddcal.calibrate(links, frequencies=array.frequencies)
        assert estimate.converged.mean() > 0.95
        assert abs(estimate.f / array.f - 1)[estimate.converged].max() < 0.1


@pytest.mark.parametrize("chains", ["t", "r", "tr"])
def test_ripple_without_redundancy_is_covered(chains):
    ratios = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        array = Array.band(rng, 2, 100)
        t, r = (getattr(array, name) * (1 + 0.1 * (name in chains) * gaussian(rng, 100, 2))
                for name in "tr")
        array = Array(t, r, array.coupling, array.frequencies)
        estimate = tddcal.calibrate(array.observe(rng, array.noise_var(35)),
                                    frequencies=array.frequencies)
        ratios.append(compute_error_ratios(estimate, array.f))
    assert np.mean(np.concatenate(ratios) < 1.73) > 0.88


def test_two_antennas_with_known_noise_keep_the_gain_of_the_band():
    rng = np.random.default_rng(0)
    array = Array.band(rng, 2, 600)
    noise_var = array.noise_var(25)
    links = array.observe(rng, noise_var)
    band = tddcal.calibrate(links, noise_var=noise_var, frequencies=array.frequencies)
    rows = tddcal.calibrate(links, "aml", noise_var)
    assert misalignment_db(band.f, array.f) < misalignment_db(rows.f, array.f) - 10
    assert db(np.mean(band.std ** 2) / np.mean(rows.std ** 2)) < -10


@pytest.mark.parametrize("row", [198, 199, 200, 201])
def test_step_in_one_row_beside_dc_is_not_fitted_as_a_notch(row):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        array = Array.band(rng, 8, 400)
        array.t[row, 3] *= np.exp(1.2j)
        array = Array(array.t, array.r, array.coupling, array.frequencies)
        noise_var = array.noise_var(25)
        estimate = tddcal.calibrate(array.observe(rng, noise_var), noise_var=noise_var,
                                    frequencies=array.frequencies)
        assert compute_error_ratios(estimate, array.f).max() < 6
