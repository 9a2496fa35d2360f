# SPDX-License-Identifier: GPL-3.0-or-later
"""What must leave the answer unchanged, and what is refused."""
import numpy as np
import pytest

from array_model import Array, distance, gaussian, misalignment_db
from gnuradio import tddcal


def problem(seed, antennas=9, rows=90):
    rng = np.random.default_rng(seed)
    array = Array.band(rng, antennas, rows)
    noise_var = array.noise_var(22)
    return rng, array, noise_var, array.observe(rng, noise_var, dtype=np.complex64)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method, band", [("sbl", True), ("sbl", False), ("aml", False),
                                          ("em", False)])
def test_labels_scale_reference_and_row_order_do_not_matter(method, band, seed):
    rng, array, noise_var, Y = problem(seed)

    def solve(Y, noise_var, rows=slice(None), **options):
        return tddcal.calibrate(Y[rows], method, noise_var, **options,
                                frequencies=array.frequencies[rows] if band else None)

    usual = solve(Y, noise_var)
    order, rows = rng.permutation(9), rng.permutation(len(Y))
    relabelled = solve(Y[:, order][:, :, order], noise_var, reference=int(np.argmin(order)))
    assert distance(relabelled.f, usual.f[:, order]).max() < 1e-4
    assert distance(solve(Y, noise_var, reference=4).f, usual.f / usual.f[:, [4]]).max() < 1e-4
    assert distance(solve(Y, noise_var, rows).f, usual.f[rows]).max() < 1e-4
    for scale in (1e-6, 1e6):
        scaled = solve(Y * np.float32(scale), noise_var * scale ** 2)
        assert distance(scaled.f, usual.f).max() < 1e-4
        np.testing.assert_allclose(scaled.std, usual.std, rtol=1e-2)
        assert distance(solve(Y * np.float32(scale), None).f, solve(Y, None).f).max() < 1e-4


@pytest.mark.parametrize("method", tddcal.method_names())
def test_threads_and_own_slots_do_not_matter(method):
    _, array, noise_var, Y = problem(3, rows=300)
    one = tddcal.calibrate(Y, method, noise_var, frequencies=array.frequencies, threads=1)
    Y[:, range(9), range(9)] = [np.nan, np.inf, 1e30, *range(6)]
    two = tddcal.calibrate(Y, method, noise_var, frequencies=array.frequencies, threads=2)
    assert np.array_equal(one.f, two.f) and np.array_equal(one.std, two.std)


@pytest.mark.parametrize("method", ["aml", "vb", "rogalin", "argos"])
@pytest.mark.parametrize("noise_given", [True, False])
def test_the_papers_methods_solve_each_row_alone(method, noise_given):
    _, _, noise_var, Y = problem(4)
    noise_var = noise_var if noise_given else None
    together = tddcal.calibrate(Y, method, noise_var)
    assert distance(tddcal.calibrate(Y[17], method, noise_var).f[0], together.f[17]) < 3e-4


@pytest.mark.parametrize("antennas", [2, 3, 5, 17, 33])
@pytest.mark.parametrize("rows", [1, 13, 17, 37])
def test_any_size_and_memory_layout(antennas, rows):
    rng = np.random.default_rng(antennas)
    array = Array.band(rng, antennas, rows)
    noise_var = array.noise_var(50)
    Y = np.asfortranarray(array.observe(rng, noise_var))
    found = tddcal.calibrate(Y, noise_var=noise_var, frequencies=array.frequencies)
    assert found.converged.all() and (abs(found.f - array.f) <= 5 * found.std + 1e-12).all()
    assert misalignment_db(found.f, array.f) < -35


@pytest.mark.parametrize("method", ["sbl", "aml", "vb", "rogalin"])
@pytest.mark.parametrize("rows", [90, 600])
def test_nan_marks_a_missing_link_or_row(method, rows):
    _, array, noise_var, Y = problem(5, rows=rows)
    whole = tddcal.calibrate(Y, method, noise_var, frequencies=array.frequencies)
    Y[:, 2, 5] = Y[7] = np.nan
    Y[:, 3, 6] = 0
    found = tddcal.calibrate(Y, method, noise_var, frequencies=array.frequencies)
    rows = found.converged
    assert list(np.flatnonzero(~rows)) == [7] and found.usable.all()
    assert misalignment_db(found.f[rows], array.f[rows]) < misalignment_db(whole.f, array.f) + 1.5
    assert {finding.cause for finding in found.findings} == {"missing_link"}


@pytest.mark.parametrize("method", ["sbl", "vb", "argos"])
def test_one_bad_value_among_many_rows_is_found(method):
    _, array, noise_var, Y = problem(7, rows=900)
    for row in (0, 1, 451):
        spoilt = Y.copy()
        spoilt[row, 3, 4] = np.nan
        found = tddcal.calibrate(spoilt, method, noise_var, frequencies=array.frequencies)
        assert [(one.cause, one.first_row) for one in found.findings] == [("missing_link", row)]
        spoilt[row, 3, 4] = np.inf
        with pytest.raises(ValueError, match=f"infinite in row {row}"):
            tddcal.calibrate(spoilt, method, noise_var, frequencies=array.frequencies)


@pytest.mark.parametrize("antennas", [9, 25])
def test_a_zero_in_either_direction_of_a_link_is_in_its_row_s_misfit(antennas):
    _, _, noise_var, Y = problem(5, antennas)
    Y[10, 1, 2] = Y[11, 2, 1] = 0
    found = tddcal.calibrate(Y, "aml", noise_var)
    heard = found.f[:, :, None] * Y
    power = abs(found.f[:, :, None]) ** 2 + abs(found.f[:, None, :]) ** 2
    residual = (abs(heard - heard.transpose(0, 2, 1)) ** 2 / power).sum((1, 2)) / 2
    spare = (antennas - 1) * (antennas - 2) / 2
    np.testing.assert_allclose(found.row_misfit, residual / noise_var / spare, rtol=1e-3)


def test_an_error_that_nothing_shows_is_stated_as_unknown():
    rng, star = np.random.default_rng(6), tddcal.Grouping.preset("argos", 8)
    array = Array.band(rng, 8, 200)
    Y = array.observe(rng, array.noise_var(30), star.groups, star.pilots)
    found = tddcal.calibrate(Y, "aml", groups=star)
    assert np.isinf(found.std[:, 1:]).all() and "noise_var" in tddcal.assess(found).reasons[0]
    band = tddcal.calibrate(Y, groups=star, frequencies=array.frequencies)
    assert band.noise_var[0] == pytest.approx(array.noise_var(30), rel=0.1)


Y4 = gaussian(np.random.default_rng(0), 3, 4, 4)


@pytest.mark.parametrize("Y, options, message", [
    (Y4, {"method": "best"}, "unknown method 'best'"),
    (Y4, {"reference": 4}, "from 0 to 3"),
    (Y4, {"noise_var": -1}, "not negative"),
    (Y4, {"noise_var": [1, 2]}, "one for each of the 4"),
    (Y4, {"frequencies": [1, 2]}, "2 frequencies for 3 rows"),
    (Y4, {"frequencies": [1, 2, 1]}, "both at 1"),
    (Y4, {"constraint": [0, 0, 0, 0]}, "not all zero"),
    (Y4, {"groups": [[0, 1], [1, 2]]}, "overlap in antenna 1"),
    (Y4, {"groups": [[0, 1], [], [2, 3]]}, "group 1 is empty"),
    (Y4, {"groups": [[0, 1, 2, 3]]}, "at least 2 groups"),
    (Y4, {"groups": [[0, 1], [2, 3]], "pilots": [np.eye(3), np.eye(2)]}, "group 0 are 3 x 3"),
    (Y4, {"groups": [[0, 1], [2, 3]], "pilots": [np.ones((2, 1))] * 2}, "at least 3 slots"),
    (Y4, {"groups": [[0, 1], [2, 3]], "pilots": [np.ones((2, 2))] * 2}, "1 independent equations"),
    (Y4[:, :, :3], {}, "3 slots"),
    (Y4[0, 0], {}, "shape"),
    (Y4[:0], {}, "no rows"),
    (Y4 * np.nan, {}, "every link in Y is NaN"),
    (np.where(np.eye(4, k=1), np.inf, Y4), {}, "infinite in row 0"),
    (np.broadcast_to(np.complex64(1), (1, 5000, 5000)), {}, "2 to 1024"),
])
def test_bad_input_is_refused_with_its_cause(Y, options, message):
    with pytest.raises(ValueError, match=message):
        tddcal.calibrate(Y, **options)
