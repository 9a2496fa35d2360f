# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest

from array_model import Array, db, distance, gaussian, rayleigh, tile, vectors
from gnuradio import tddcal
from literal import Stacked, random_layout


@pytest.mark.parametrize("constraint", ["fcc", "npc"])
@pytest.mark.parametrize("name", vectors())
def test_crb_matches_the_vectors(name, constraint):
    case = vectors()[name]
    bound = tddcal.crb(case["f"], case["H"], case["noise_var"], case["groups"], case["pilots"],
                       constraint)
    assert distance(bound.ravel(), case["crb_" + constraint].ravel()) < 1e-6


@pytest.mark.parametrize("known_channel", [False, True])
@pytest.mark.parametrize("kind", ["single", "orthogonal", "full", "short"])
def test_crb_matches_equation_11_under_any_linear_constraint(kind, known_channel):
    rng = np.random.default_rng(0)
    groups, pilots = random_layout(rng, kind)
    stacked = Stacked(groups, pilots)
    array, g = Array.unrelated(rng, stacked.antennas, 1), gaussian(rng, stacked.antennas)
    bound = tddcal.crb(array.f[0], array.H[0], 0.01, groups, pilots, g, known_channel=known_channel)
    expected = stacked.crb(array.f[0], array.H[0], 0.01, g, known_channel)
    assert distance(bound.ravel(), expected.ravel()) < 1e-8


def vb_error_over_mcrb_db(seed, coupling, antennas, preset, snr_db):
    rng = np.random.default_rng(seed)
    layout, array = tddcal.Grouping.preset(preset, antennas), Array.unrelated(rng, antennas, 1,
                                                                              coupling)
    noise_var, clean = array.noise_var(snr_db), array.observe(rng, 0, layout.groups, layout.pilots)
    Y = clean + np.sqrt(noise_var) * gaussian(rng, 1000, *clean.shape[1:])
    error = np.mean(abs(tddcal.calibrate(Y, "vb", noise_var, layout).f - array.f) ** 2) * antennas
    truth = array.f[0], array.H[0], noise_var, layout
    assert np.trace(tddcal.mcrb_block_diagonal(*truth)).real < np.trace(tddcal.mcrb(*truth)).real
    return db(error / np.trace(tddcal.mcrb(*truth)).real)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("preset, antennas, snr_db", [
    ("single", 16, 5), ("single", 16, 10), ("single", 16, 20), ("orthogonal", 16, 10),
    ("fewest", 14, 35)])
def test_mcrb_predicts_vb(preset, antennas, snr_db, seed):
    assert abs(vb_error_over_mcrb_db(seed, rayleigh, antennas, preset, snr_db)) < 1


def test_mcrb_predicts_vb_on_a_real_tile(shared_data):
    coupling = tile(shared_data / "mwa" / "tile_32.s32p")
    assert abs(vb_error_over_mcrb_db(0, coupling, 32, "single", 20)) < 1


def test_the_mismatch_vanishes_with_the_noise():
    array = Array.unrelated(np.random.default_rng(1), 8, 1)
    f, H = 2j * array.f[0], array.H[0]
    noise_var = array.noise_var(60)
    assert distance(tddcal.mcrb(f, H, noise_var, reference=3).ravel(),
                    tddcal.crb(f, H, noise_var, reference=3).ravel()) < 1e-3
    biases = [distance(tddcal.asymptotic_estimate(f, H, array.noise_var(snr_db)), f)
              for snr_db in (20, 30)]
    assert biases[0] / biases[1] == pytest.approx(10, rel=0.1)


def test_the_monitor_shows_the_bound_that_is_asked_for():
    rng = np.random.default_rng(2)
    array = Array.unrelated(rng, 8, 1)
    noise_var = array.noise_var(30)
    Y = array.observe(rng, noise_var)
    Y[:, :, 5] = 0
    found, kept = tddcal.calibrate(Y, "vb", noise_var), np.arange(8) != 5
    truth = array.f[0, kept], array.H[0][kept][:, kept], noise_var
    for name, bound in (("crb", tddcal.crb), ("mcrb", tddcal.mcrb)):
        degrees = np.degrees(np.sqrt(np.diag(bound(*truth)).real / 2) / abs(truth[0]))
        report = tddcal.assess(found, bound=name)
        assert report.bound_name.lower() == name and np.isinf(report.bound_deg[5])
        np.testing.assert_allclose(report.bound_deg[kept], degrees, rtol=0.1)


@pytest.mark.parametrize("change, message", [
    (lambda f, H: (f[:3], H, 1), "H is 4 x 4"),
    (lambda f, H: (f, H, 0), "positive"),
    (lambda f, H: (f, np.triu(H), 1), "symmetric"),
    (lambda f, H: (f * [1, 0, 1, 1], H, 1), "no coefficient may be zero"),
    (lambda f, H: (f, H * np.kron(np.eye(2), np.ones((2, 2))), 1), "does not identify f"),
])
@pytest.mark.parametrize("bound", [tddcal.crb, tddcal.mcrb])
def test_bad_input_is_refused(bound, change, message):
    array = Array.unrelated(np.random.default_rng(3), 4, 1)
    with pytest.raises(ValueError, match=message):
        bound(*change(array.f[0], array.H[0]))
