# SPDX-License-Identifier: GPL-3.0-or-later
"""Interpolation and the correction filters, against chains given in closed form."""
import numpy as np
import pytest
from gnuradio import tddcal
from radio_helpers import RATE, SUBCARRIERS, calibration_of, chains, db, white

BETWEEN = np.linspace(SUBCARRIERS[0], SUBCARRIERS[-1], 1777)
SHORT = chains([0, 1.5, -3.3, 0.4])
LONG = chains([0, 59.5, -60.3, 17.1], echo_delay=40)


def corrector(calibration, side="receive", **options):
    result = tddcal.StreamCorrector(4, side, **options)
    result.load(calibration)
    return result


def response(filters, hz):
    impulse = np.zeros((4, 2 * filters.delay + 1))
    impulse[:, 0] = 0.5
    lags = np.arange(impulse.shape[1]) - filters.delay
    return np.exp(-2j * np.pi * np.outer(hz / RATE, lags)) @ filters.process(impulse).T / 0.5


@pytest.mark.parametrize("f, limit", [(SHORT, -120), (LONG, -80)])
def test_interpolation(f, limit):
    shuffled = np.random.default_rng(0).permutation(SUBCARRIERS)
    got, std = tddcal.interpolate(calibration_of(f, shuffled), BETWEEN)
    assert db(got - f(BETWEEN)) < limit
    assert np.all((std > 0.99e-4) & (std < 2e-4))


def test_uneven_rows_do_not_amplify_noise():
    hz = np.sort(np.random.default_rng(1).uniform(-4e6, 4e6, 600))
    noisy = calibration_of(lambda x: SHORT(x) + 0.01 * white((600, 4)), hz)
    grid = np.linspace(hz[0], hz[-1], 3000)
    assert db(tddcal.interpolate(noisy, grid)[0] - SHORT(grid)) < -38


def test_guesses_have_no_error_bar_and_unconverged_rows_are_not_used():
    calibration = calibration_of(SHORT)
    bad = np.isin(np.arange(400), [7, *range(100, 110)])
    calibration.converged = ~bad
    calibration.f[bad] = 1e3
    hz = np.r_[SUBCARRIERS[[7, 105]], 3.93e6]
    got, std = tddcal.interpolate(calibration, hz)
    np.testing.assert_allclose(got, SHORT(hz), atol=0.01)
    np.testing.assert_array_equal(np.isinf(std[:, 1]), [False, True, True])


@pytest.mark.parametrize("size", [7, 8])
def test_fft_frequencies(size):
    hz = np.fft.fftfreq(size, 1 / RATE)
    np.testing.assert_allclose(tddcal.fft_frequencies(size, RATE), hz)
    np.testing.assert_allclose(tddcal.fft_frequencies(size, RATE, True), np.fft.fftshift(hz))


@pytest.mark.parametrize("f, limit", [(SHORT, -85), (LONG, -55)])
def test_filters_follow_f_and_its_inverse(f, limit):
    assert db(response(corrector(calibration_of(f)), BETWEEN) / f(BETWEEN) - 1) < limit
    filters = corrector(calibration_of(f), "transmit")
    assert db(response(filters, BETWEEN) * f(BETWEEN) / filters.gain - 1) < limit
    assert abs(response(filters, np.linspace(-0.5, 0.5, 999) * RATE)).max() < 1.02


def test_one_row_is_a_plain_multiply():
    calibration = calibration_of(SHORT, np.array([1e6]))
    calibration.frequencies = []
    x = white((4, 900))
    np.testing.assert_allclose(corrector(calibration, delay=0).process(x), x * calibration.f.T,
                               atol=1e-5)


def test_chunks_and_switching():
    x = white((4, 9000))
    short, long = (corrector(calibration_of(f)).process(x) for f in (SHORT, LONG))
    filters = corrector(calibration_of(SHORT))
    parts = [filters.process(part) for part in np.split(x[:, :5000], [0, 1, 300, 2500], axis=1)]
    filters.load(calibration_of(LONG))
    np.testing.assert_allclose(np.hstack([*parts, filters.process(x[:, 5000:])]),
                               np.hstack([short[:, :5000], long[:, 5000:]]), atol=1e-5)


def test_never_past_full_scale_and_the_beam_is_kept():
    x = white((4, 20000))
    quiet = corrector(calibration_of(LONG), "transmit").process(x / 64) * 64
    filters = corrector(calibration_of(LONG), "transmit")
    y = filters.process(x)
    peak = abs(quiet).max(axis=0)
    assert abs(y.astype(complex)).max() <= 1
    assert filters.limited == np.sum(peak > 1) > 100
    np.testing.assert_allclose(y, quiet / np.maximum(peak, 1), atol=1e-5)
    x[1, 50], x[2, 9000] = np.nan, np.inf
    assert abs(filters.process(x)).max() <= 1
    assert abs(tddcal.weights(calibration_of(LONG), BETWEEN, "transmit").astype(complex)).max() <= 1


def test_unusable_antennas_are_muted():
    calibration = calibration_of(SHORT)
    calibration.usable = [True, True, False, True]
    calibration.f[:, 2] = 0
    for side in "transmit", "receive":
        for y in (corrector(calibration, side).process(white((4, 999))),
                  tddcal.weights(calibration, BETWEEN, side)):
            assert np.isfinite(y).all() and list(y.any(axis=1)) == [True, True, False, True]


@pytest.mark.parametrize("member, value, cause", [
    ("invalid_reason", "retuned", "retuned"),
    ("converged", np.arange(400) < 100, "100 of"),
    ("frequencies", [], "not one band"),
    ("frequencies", SUBCARRIERS + 3e9, "not baseband"),
    ("usable", [True, False, False, False], "fewer than two"),
    ("f", LONG(SUBCARRIERS), "raise the delay"),
    ("setup", tddcal.RadioSetup(carrier=2e9), "carrier"),
    ("setup", tddcal.RadioSetup(sample_rate=2e7), "sample rate"),
    ("setup", tddcal.RadioSetup(antenna_map=list("abdc")), "antenna map"),
    ("setup", tddcal.RadioSetup(rx_gain_db=[9] * 4), "gains"),
])
def test_refusals_change_nothing(member, value, cause):
    filters = corrector(calibration_of(SHORT), delay=48)
    bad = calibration_of(SHORT)
    setattr(bad, member, value)
    with pytest.raises(ValueError, match=cause):
        filters.load(bad, tddcal.RadioSetup(1e9, RATE, list("abcd"), rx_gain_db=[10] * 4))
    assert db(response(filters, BETWEEN) - SHORT(BETWEEN)) < -60
