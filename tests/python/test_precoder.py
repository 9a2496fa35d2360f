# SPDX-License-Identifier: GPL-3.0-or-later
"""The precoder and the uplink estimator, against NumPy."""
import os
import subprocess
import sys

import numpy as np
import pytest
from gnuradio import tddcal
from numpy_link import compute_sinr, compute_weights
from radio_helpers import RATE, SUBCARRIERS, calibration_of, chains, white

HZ = SUBCARRIERS[::11]  # 37, which fills no whole number of SIMD vectors


def make_calibration(antenna_count):
    compute_f = chains(np.linspace(0, 3, antenna_count))
    return calibration_of(lambda hz: compute_f(hz) / 0.8 ** np.arange(antenna_count))


def get_downlink(uplink, calibration):
    return uplink.transpose(1, 0, 2) * calibration.f[::11, None, :]


@pytest.mark.parametrize("method", ["mr", "zf", "rzf"])
@pytest.mark.parametrize("antenna_count, user_count", [(2, 1), (7, 3), (16, 2), (33, 13), (64, 8)])
def test_weights_and_output_match_numpy(method, antenna_count, user_count):
    calibration, uplink = make_calibration(antenna_count), white((user_count, 37, antenna_count))
    uplink *= np.logspace(-5, -3, user_count)[:, None, None]  # near and far users
    max_rms = np.linspace(0.1, 0.3, antenna_count)
    precoder = tddcal.Precoder(antenna_count, user_count, HZ, method, snr_db=10, max_rms=max_rms)
    precoder.set_calibration(calibration)
    precoder.update(uplink)
    expected = compute_weights(get_downlink(uplink, calibration), method, 10, max_rms)
    np.testing.assert_allclose(precoder.get_weights(), expected, atol=1e-4 * abs(expected).max())
    symbols = white((3, user_count, 37), 1)
    np.testing.assert_allclose(precoder.precode(symbols),
                               np.einsum("kmu,suk->smk", expected, symbols), atol=1e-5)


def test_result_does_not_depend_on_the_thread_count():
    uplink = white((8, 400, 64))
    precoders = [tddcal.Precoder(64, 8, SUBCARRIERS, threads=threads) for threads in (0, 1)]
    for precoder in precoders:
        precoder.update(uplink)
    np.testing.assert_array_equal(*(precoder.get_weights() for precoder in precoders))
    np.testing.assert_allclose(precoders[0].precode(np.ones((1, 8, 400)))[0].T,
                               compute_weights(uplink.transpose(1, 0, 2), "zf").sum(2), atol=1e-6)


@pytest.mark.parametrize("instruction_set", ["avx2", "baseline"])
def test_narrower_instruction_sets_match_numpy(instruction_set):
    subprocess.run([sys.executable, "-c", "import test_precoder as tests;"
                    "tests.test_weights_and_output_match_numpy('rzf', 33, 13)"], check=True,
                   cwd=os.path.dirname(__file__), env=os.environ | {"TDDCAL_SIMD": instruction_set})


def test_unusable_antenna_and_absent_user_are_left_out():
    calibration, uplink = make_calibration(6), white((3, 37, 6))
    calibration.usable = np.arange(6) != 4
    uplink[1] = 0
    precoder = tddcal.Precoder(6, 3, HZ)
    precoder.set_calibration(calibration)
    precoder.update(uplink)
    weights, served = precoder.get_weights(), np.ix_(range(37), [0, 1, 2, 3, 5], [0, 2])
    downlink = get_downlink(uplink, calibration).transpose(0, 2, 1)[served].transpose(0, 2, 1)
    np.testing.assert_allclose(weights[served], compute_weights(downlink, "zf"), atol=1e-5)
    assert not weights[:, 4].any() and not weights[:, :, 1].any()


def test_subcarriers_outside_the_calibration_are_muted():
    precoder = tddcal.Precoder(4, 2, [0, 1e6, 0.49 * RATE])
    assert precoder.set_calibration(make_calibration(4)) == 1
    precoder.update(white((2, 3, 4)))
    assert list(precoder.get_weights().any(axis=(1, 2))) == [True, True, False]
    with pytest.raises(ValueError, match="band"):
        tddcal.Precoder(4, 2, [0.49 * RATE]).set_calibration(make_calibration(4))


def test_identical_users_stay_within_the_power_limit_and_nan_mutes():
    precoder, uplink = tddcal.Precoder(8, 2, HZ), np.repeat(white((1, 37, 8)), 2, axis=0)
    precoder.update(uplink)
    assert np.linalg.norm(precoder.get_weights(), axis=(0, 2)).max() == pytest.approx(0.2)
    assert precoder.predict_interference(uplink)["residual"].min() > 0.1
    uplink[1, 36, 7] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        precoder.update(uplink)
    assert not precoder.precode(white((1, 2, 37))).any()


def test_predicted_interference_matches_monte_carlo():
    calibration, uplink = make_calibration(12), white((3, 400, 12))
    downlink = uplink.transpose(1, 0, 2) * calibration.f[:, None, :]
    errors = 1 + 0.02 * white((400, 12), 1)
    calibration.f = calibration.f * errors / errors[:, :1]
    calibration.std = 0.02 * np.sqrt(2) * abs(calibration.f) * (np.arange(12) > 0)
    precoder, noisy = tddcal.Precoder(12, 3, SUBCARRIERS), uplink + 0.02 * white((3, 400, 12), 2)
    precoder.set_calibration(calibration)
    for estimate, error_var in (uplink, []), (noisy, [0.02 ** 2] * 12):
        precoder.update(estimate)
        measured = np.mean(1 / compute_sinr(downlink, precoder.get_weights(), 0), axis=0)
        predicted = sum(precoder.predict_interference(estimate, error_var).values())
        np.testing.assert_allclose(predicted, measured, rtol=0.2)


@pytest.mark.parametrize("delay, max_error_ratio", [(-10, 0.3), (25, 0.3), (90, 1.1)])
@pytest.mark.parametrize("fft_size", [256, 1024])
def test_uplink_estimate_is_smoothed_without_bias(fft_size, delay, max_error_ratio):
    """The delay of 90 is outside the window that the estimator expects."""
    link = tddcal.Link(tddcal.Schedule(4), 3, fft_size=fft_size, pilot_symbols=8)
    bins = np.arange(fft_size) - fft_size // 2
    channel = white((3, 1, 4)) * np.exp(-2j * np.pi * bins * delay / 256)[:, None]
    channel[2] = 0
    pilots = np.array([link.get_pilots("uplink", user) for user in range(3)])
    received = np.einsum("ukm,usk->msk", channel, pilots) + 0.002 * white((4, 8, fft_size), 1)
    estimate, error_var = tddcal.estimate_uplink(link, received)
    error = np.mean(abs(estimate - channel[:, np.isin(bins, link.carriers)])[:2] ** 2)
    assert error < max_error_ratio * 0.002 ** 2 / 8 / abs(pilots).max() ** 2
    assert 0.7 < error / error_var.mean() < 1.4 and not estimate[2].any()


@pytest.mark.parametrize("make, cause", [
    (lambda: tddcal.Precoder(2, 3, HZ), "users is 3"),
    (lambda: tddcal.Precoder(4, 2, HZ, "mmse"), "'mmse'"),
    (lambda: tddcal.Precoder(4, 2, HZ, max_rms=[1, 1]), "max_rms has 2"),
    (lambda: tddcal.Precoder(4, 2, HZ).update(white((37, 2, 4))), r"\(2, 37, 4\)"),
    (lambda: tddcal.Precoder(4, 2, HZ).set_calibration(make_calibration(5)), "5 antennas"),
    (lambda: tddcal.Link(tddcal.Schedule(4), carriers=[1, 200]), "highest carrier is 200"),
    (lambda: tddcal.Link(tddcal.Schedule(4)).get_slot_start("uplink"), "lengthen the period")])
def test_bad_arguments_name_the_value(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
