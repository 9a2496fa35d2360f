# SPDX-License-Identifier: GPL-3.0-or-later
"""The default estimator: its gain over the per-subcarrier bound, and the honesty of its errors."""
import numpy as np
import pytest

from array_model import (Array, db, gaussian, link_bound_db, misalignment_db, panel, rayleigh, tile)
from gnuradio import tddcal


def solve(rng, array, snr_db, layout=None):
    noise_var = array.noise_var(snr_db)
    groups = (layout.groups, layout.pilots) if layout else ()
    return tddcal.calibrate(array.observe(rng, noise_var, *groups, dtype=np.complex64),
                            noise_var=noise_var, groups=layout, frequencies=array.frequencies)


def gain_db(found, array, snr_db):
    assert found.usable.all() and found.converged.all()
    return link_bound_db(array, array.noise_var(snr_db)) - misalignment_db(found.f, array.f)


def errors_over_std(found, array):
    return abs(found.f - array.f)[:, 1:] / found.std[:, 1:]


@pytest.mark.parametrize("snr_db", [0, 10, 30])
@pytest.mark.parametrize("coupling", [rayleigh, panel])
def test_it_beats_the_per_subcarrier_bound_with_honest_errors(coupling, snr_db):
    errors = []
    for seed in range(100, 110):
        rng = np.random.default_rng(seed)
        array = Array.band(rng, 16, coupling=coupling)
        found = solve(rng, array, snr_db)
        assert gain_db(found, array, snr_db) > 15 and not found.findings
        errors.append(errors_over_std(found, array))
    assert abs(db(np.mean(np.square(errors)))) < 1.5
    assert 0.90 < np.mean(np.array(errors) < np.sqrt(-np.log(0.05))) < 0.98


@pytest.mark.parametrize("level", [0.01, 0.2, 0.4])
def test_long_echoes_are_kept(level):
    rng = np.random.default_rng(1)
    array = Array.band(rng, 16, echo=40, skew=15, level=level)
    found = solve(rng, array, 35)
    assert gain_db(found, array, 35) > 4 and db(np.mean(errors_over_std(found, array) ** 2)) < 2.5


def test_an_echo_too_faint_for_any_one_link_is_found_in_its_chain():
    rng = np.random.default_rng(2)
    array = Array.band(rng, 32)
    echo = 1 + 0.05 * np.exp(-2j * np.pi * array.frequencies * 6e-6)[:, None] * np.eye(32)[7]
    array = Array(array.t * echo, array.r, array.coupling, array.frequencies)
    found = solve(rng, array, 6)
    assert np.mean(errors_over_std(found, array)[:, 6] ** 2) < 3
    assert np.mean(abs(found.f / array.f - 1)[:, 7] ** 2) < 0.05 ** 2 / 2


@pytest.mark.parametrize("bins", [
    np.sort(np.random.default_rng(0).uniform(-300, 300, 400)),
    np.sort(np.random.default_rng(0).choice(np.arange(-300, 300), 250, replace=False)),
    np.r_[-400:-150, 100:380],
    np.arange(-300, 300, 3) + 1e6], ids=["anywhere", "thinned", "two bands", "far from zero"])
def test_uneven_subcarriers(bins):
    rng = np.random.default_rng(3)
    array = Array.band(rng, 12, bins=bins, fft_size=1024)
    found = solve(rng, array, 20)
    assert gain_db(found, array, 20) > 11 and db(np.mean(errors_over_std(found, array) ** 2)) < 3


def test_a_weak_antenna_does_not_hide_the_structure_of_the_strong():
    rng = np.random.default_rng(8)
    array = Array.band(rng, 8)
    faint = np.where(np.arange(8) == 7, 1e-3, 1)
    array = Array(array.t, array.r, array.coupling * np.outer(faint, faint), array.frequencies)
    found = solve(rng, array, 65)
    assert found.usable.all() and np.mean(errors_over_std(found, array) ** 2, axis=0).max() < 3


def test_a_narrow_notch_is_not_smoothed_away():
    rng = np.random.default_rng(4)
    array = Array.band(rng, 16)
    t = array.t.copy()
    t[200:203, 4] *= 0.3
    array = Array(t, array.r, array.coupling, array.frequencies)
    found = solve(rng, array, 25)
    assert errors_over_std(found, array).max() < 4.5 and gain_db(found, array, 25) > 12


@pytest.mark.parametrize("smooth_chains, least_gain_db", [(True, 15), (False, -0.3)])
def test_links_without_structure_cost_nothing(smooth_chains, least_gain_db):
    rng = np.random.default_rng(5)
    band = Array.band(rng, 16)
    chains = band if smooth_chains else Array.unrelated(rng, 16, 600)
    array = Array(chains.t, chains.r, rayleigh(rng, 16, 600), band.frequencies)
    found = solve(rng, array, 20)
    assert gain_db(found, array, 20) > least_gain_db
    assert db(np.mean(errors_over_std(found, array) ** 2)) < 2


@pytest.mark.parametrize("snr_db, most_loss_db", [(20, 0.7), (5, 1.5)])
def test_link_precisions_reach_the_bound_on_a_real_tile(shared_data, snr_db, most_loss_db):
    rng = np.random.default_rng(6)
    array = Array.unrelated(rng, 32, 300, tile(shared_data / "mwa" / "tile_32.s32p"))
    found = solve(rng, array, snr_db)
    assert gain_db(found, array, snr_db) > -most_loss_db
    assert abs(db(np.mean(errors_over_std(found, array) ** 2))) < 1.5


@pytest.mark.parametrize("preset, coupling", [("fewest", rayleigh), ("fewest-interleaved", panel),
                                              ("orthogonal", panel), ("argos", rayleigh)])
def test_it_works_with_every_schedule(preset, coupling):
    rng = np.random.default_rng(7)
    layout, array = tddcal.Grouping.preset(preset, 64), Array.band(rng, 64, coupling=coupling)
    bound = np.mean([np.trace(tddcal.crb(f, H, array.noise_var(30), layout, constraint="npc")).real
                     / np.vdot(f, f).real for f, H in zip(array.f[::20], array.H[::20])])
    found = solve(rng, array, 30, layout)
    assert misalignment_db(found.f, array.f) < db(bound) - 12
    assert abs(db(np.mean(errors_over_std(found, array) ** 2))) < 3

    weak = solve(rng, array, 0, layout)
    rows = weak.usable & (np.arange(64) != weak.reference)
    error = abs(weak.f - array.f / array.f[:, [weak.reference]])[:, rows]
    assert not weak.valid or db(np.mean((error / weak.std[:, rows]) ** 2)) < 3


@pytest.mark.parametrize("asymmetry_db", [-30, -40])
def test_errors_that_do_not_average_out_widen_the_error_bars(asymmetry_db):
    errors = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        array = Array.band(rng, 16, 200)
        noise_var = array.noise_var(35)
        Y = array.observe(rng, noise_var) * (1 + 10 ** (asymmetry_db / 20) * gaussian(rng, 16, 16))
        found = tddcal.calibrate(Y, noise_var=noise_var, frequencies=array.frequencies)
        errors.append(errors_over_std(found, array))
        assert np.median(found.std[:, 1:] / found.bound[:, 1:]) > 1.5
    assert abs(db(np.mean(np.square(errors)))) < 3


@pytest.mark.parametrize("antennas, rows, snr_db, seed", [
    (16, 1200, 10, 3702), (8, 600, 20, 3736), (8, 600, 20, 3718), (4, 300, 20, 3725)])
def test_the_error_bars_widen_at_a_null_of_a_chain(antennas, rows, snr_db, seed):
    rng = np.random.default_rng(seed)
    array = Array.band(rng, antennas, rows, (rayleigh, panel)[seed % 2], fading=True, level=0.6)
    assert abs(array.f).max() > 10 and min(abs(array.t).min(), abs(array.r).min()) < 0.05
    assert errors_over_std(solve(rng, array, snr_db), array).max() < 7


@pytest.mark.parametrize("snr_db, seed", [(20, 5296), (10, 5990), (10, 6398), (10, 8836)])
def test_a_delay_that_only_one_antenna_reaches_is_not_left_out(snr_db, seed):
    """Without it, a chain that fades is over 9 narrow error bars off."""
    rng = np.random.default_rng(seed)
    array = Array.band(rng, 16, 600, (rayleigh, panel)[seed % 2], fading=True, level=0.6)
    found = solve(rng, array, snr_db)
    is_narrow = (found.std < 0.15 * abs(found.f))[:, 1:]
    assert errors_over_std(found, array)[is_narrow].max() < 4


def test_a_null_of_one_chain_does_not_narrow_the_error_bars_of_the_others():
    rng = np.random.default_rng(3837)
    array = Array.band(rng, 8, 600, panel, fading=True, level=0.6)
    null, faded = np.unravel_index(abs(array.f).argmax(), array.f.shape)
    others = [antenna for antenna in range(1, 8) if antenna != faded]
    errors = [errors_over_std(solve(rng, array, 20), array) for _ in range(30)]
    near = np.array(errors)[:, null - 15:null + 15, np.array(others) - 1]
    assert np.mean(near ** 2) < 2


@pytest.mark.parametrize("snr_db", [15, 30, 45])
@pytest.mark.parametrize("bins", [np.r_[-600:0, 1:601], np.r_[-900:-307, 293:900],
                                  np.r_[-600:0:5, 0:900]], ids=["whole", "gap", "two spacings"])
def test_rows_that_share_their_channel_keep_their_own_structure(bins, snr_db):
    """A wide, strong band is solved in runs of rows. A step in one row must show wherever in
    its run that row lies."""
    rng = np.random.default_rng(snr_db)
    array = Array.band(rng, 24, len(bins), bins=bins, fft_size=2048)
    places = np.arange(16) + 16 * rng.choice(len(bins) // 16, 16, replace=False)
    turn = np.ones_like(array.t)
    turn[places, 5] = np.exp(1.2j)
    array = Array(array.t * turn, array.r, array.coupling, array.frequencies)
    found = solve(rng, array, snr_db)
    errors = errors_over_std(found, array)
    assert found.converged.all() and errors.max() < 6 and abs(db(np.mean(errors ** 2))) < 2
    assert abs(np.angle(found.f / array.f)[places, 5]).max() < 0.4


def test_an_antenna_that_runs_away_in_one_row_does_not_take_the_others_with_it():
    rng = np.random.default_rng(3846)
    array = Array.band(rng, 16, 1200, fading=True, level=0.6)
    found = solve(rng, array, 0)
    assert errors_over_std(found, array)[:, abs(array.f[:, 1:]).max(0) < 100].max() < 7
