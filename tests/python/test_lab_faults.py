# SPDX-License-Identifier: GPL-3.0-or-later
"""Laboratory faults in recordings, through tddcal calibrate, on the campaign's NumPy channel."""
import json
from pathlib import Path

import lab_campaign
import lab_faults
import numpy as np
import pytest
from lab_array import SAMPLE_RATE, LabArray, generate_noise
from lab_campaign import compute_error_ratio, run_command, write_recording

from gnuradio import tddcal

pytestmark = pytest.mark.usefixtures("cli")  # for its temporary working directory


def make_array(antenna_count=4, round_count=3, seed=0, leakage="none", **options):
    array = LabArray(antenna_count, seed, round_count, leakage, **{"period": 0} | options)
    array.snr_db = 30
    return array


def calibrate(array, *options):
    write_recording(array, Path("rx"))
    return run_command(Path("rx"), *options)


def assert_good(array, *options):
    result = calibrate(array, *options)
    assert result.grade == "good", result.text
    assert compute_error_ratio(result.estimate, array) < 3
    return result


def assert_rejected(array, *words):
    result = calibrate(array)
    assert result.grade == "failed" and all(word in result.text for word in words), result.text
    assert "raise the pilot level" not in result.text and "cable" not in result.text


def test_campaign_slice_has_no_wrong_good_result(tmp_path):
    trials = [lab_campaign.run_trial(seed, tmp_path) for seed in range(200)]
    assert max(trial.error_ratio for trial in trials) < lab_campaign.MAX_ERROR_RATIO
    healthy = [trial for trial in trials if trial.fault == lab_campaign.HEALTHY]
    rejected = [trial for trial in trials if trial.result.grade != "good"]
    assert len(healthy) > 25 and len(rejected) > 50
    assert sum(trial.result.grade != "good" for trial in healthy) <= 1
    assert np.mean([trial.is_cause_named for trial in rejected]) >= 0.9


@pytest.mark.parametrize("offset_hz", [3, 5, 8, 12])
def test_drift_near_the_noise_of_a_round_is_within_std(offset_hz):
    for seed in range(8):
        array = make_array(2, 6, seed)
        array.snr_db = 15
        is_weak = calibrate(array).grade != "good"
        lab_faults.unlock_device(array, offset_hz, 0)
        result = calibrate(array)
        assert compute_error_ratio(result.estimate, array) < lab_campaign.MAX_ERROR_RATIO
        assert is_weak or "raise the pilot level" not in result.text


def test_slip_that_distorts_the_first_round_is_reported(tmp_path):
    trial = lab_campaign.run_trial(32025, tmp_path)
    assert trial.fault == "slip" and trial.result.grade == "warning"
    assert "slipped" in trial.result.text


def test_command_line_and_flowgraph_agree(tmp_path):
    assert [seed for seed in range(20) if not lab_campaign.compare_interfaces(seed, tmp_path)] == []


@pytest.mark.parametrize("leakage", ["none", "switch", "duplexer"])
@pytest.mark.parametrize("geometry", ["rayleigh", "panel"])
@pytest.mark.parametrize("order", [[1, 0, 2], [1, 0, 3, 2], [2, 3, 0, 1], [1, 2, 3, 0],
                                   [0, 1, 2, 6, 4, 5, 3, 7], [4, 5, 6, 7, 0, 1, 2, 3]])
def test_receive_order_is_named(order, geometry, leakage):
    array = make_array(len(order), 1, leakage=leakage, geometry=geometry)
    array.receiver_faults.append(lambda samples: samples[order])
    moved = [channel for channel, antenna in enumerate(order) if channel != antenna]
    assert_rejected(array, f"receive channels {str(moved)[1:-1]} belong to the antennas that "
                           f"transmit as {str([order[channel] for channel in moved])[1:-1]},")


@pytest.mark.parametrize("antenna_count, options", [
    (2, {}), (16, {}), (6, dict(grouping="orthogonal", group_size=2)), (7, dict(grouping="fewest")),
    (4, dict(repetitions=4, fft_size=128))])
def test_reversed_transmit_order_is_named(antenna_count, options):
    array = make_array(antenna_count, 1, **options)
    array.sent = array.sent[::-1]
    assert_rejected(array, "order")


def test_exchange_within_a_group_is_named():
    array = make_array(6, 1, grouping="orthogonal", group_size=2)
    first, second = array.schedule.groups[1]
    order = np.arange(6)
    order[[first, second]] = second, first
    array.receiver_faults.append(lambda samples: samples[order])
    assert_rejected(array, f"receive channels {first}, {second} belong")


def test_channels_exchanged_between_rounds_withdraw_the_calibration():
    array = make_array()
    start = array.get_burst_start(2, 0) - 100
    array.receiver_faults.append(lambda x: np.hstack([x[:, :start], x[[1, 0, 3, 2], start:]]))
    assert_rejected(array, "withdrawn", "order")


@pytest.mark.parametrize("leakage", ["none", "switch", "duplexer"])
@pytest.mark.parametrize("grouping", tddcal.Grouping.preset_names())
def test_correct_wiring_is_accepted(grouping, leakage):
    for seed in range(3):
        array = make_array(7, 1, seed, leakage, grouping=grouping)
        stacker = tddcal.Stacker(array.schedule)
        assert [event.reason for event in stacker.push(array.record()) + stacker.flush()] == [
            "accepted"]


@pytest.mark.parametrize("has_own_noise", [False, True], ids=["copy", "splitter"])
def test_duplicated_channel_is_named(has_own_noise):
    array = make_array(5, 1, geometry="rayleigh")

    def duplicate(samples):
        noise = samples[3, :200].std() * generate_noise(array.rng, samples.shape[1])
        samples[3] = 0.7j * samples[1] + has_own_noise * noise
        return samples
    array.receiver_faults.append(duplicate)
    assert_rejected(array, "channels 1 and 3 are duplicates")


@pytest.mark.parametrize("leakage", ["switch", "duplexer"])
@pytest.mark.parametrize("antenna_count", [4, 8])
def test_duplicated_transmit_channel_is_named(antenna_count, leakage):
    array = make_array(antenna_count, 1, leakage=leakage, geometry="rayleigh")
    array.sent[1] = array.sent[0]
    assert_rejected(array, "antenna 1", "duplicate")


def test_saturated_leakage_shows_the_receive_order():
    array = make_array()
    saturated = np.sign(array.sent.real) + 1j * np.sign(array.sent.imag)
    array.receiver_faults.append(lambda x: np.where(array.sent != 0, saturated, x)[[1, 0, 3, 2]])
    assert_rejected(array, "transmit as 1, 0, 3, 2")


@pytest.mark.parametrize("side, antennas, expected", [
    ("receive", [2], "on receiver 2:"), ("transmit", [1], "on transmitter 1:"),
    ("receive", [0, 1, 2, 3], "on every link")])
def test_exchanged_i_and_q_are_named(side, antennas, expected):
    array = make_array()

    def exchange(samples):
        samples[antennas] = 1j * samples[antennas].conj()
        return samples
    exchange(array.sent) if side == "transmit" else array.receiver_faults.append(exchange)
    assert_rejected(array, "i and q", expected)


@pytest.mark.parametrize("bit_count", [6, 8, 12, 16, 24])
def test_twos_complement_saturation_is_clipping(bit_count):
    array, half_range = make_array(geometry="panel"), 2 ** (bit_count - 1)

    def convert(samples):
        parts = (samples * 4 / abs(samples).max()).astype(np.complex64).view(np.float32)
        levels = np.clip(np.round(parts * half_range), -half_range, half_range - 1)
        return (levels / half_range).astype(np.float32).view(np.complex64)
    array.receiver_faults.append(convert)
    assert_rejected(array, "links clipped")


@pytest.mark.parametrize("seed", range(4))
def test_agc_is_named(seed):
    array = make_array(seed=seed)
    lab_faults.inject_agc(array)
    result = calibrate(array)
    assert result.grade != "good" and "agc" in result.text, result.text
    assert "raise the pilot level" not in result.text


@pytest.mark.parametrize("options", [{}, dict(repetitions=5), dict(fft_size=128),
                                     dict(grouping="orthogonal", group_size=2)])
@pytest.mark.parametrize("subcarriers", [0.03, -0.2, 0.4, 0.5, -0.5])
def test_common_frequency_offset_is_removed(subcarriers, options):
    array = make_array(6, 2, **options)
    offset_hz = subcarriers * SAMPLE_RATE / array.schedule.fft_size
    lab_faults.multiply_received(array, lab_faults.generate_oscillator(array, offset_hz))
    array.receiver_faults.append(lambda samples: samples + 0.3)  # DC must not reach a subcarrier
    estimate = calibrate(array).estimate
    truth = array.compute_final_f(estimate.frequencies)
    assert estimate.rounds == 2 and compute_error_ratio(estimate, array) < 3
    assert np.mean(tddcal.misalignment(estimate.f, truth)) < 10 ** -3.5


@pytest.mark.parametrize("antenna_count", [2, 8])
@pytest.mark.parametrize("offset_hz", [300, 4800, 7800, 15600, 24000, 48000])
@pytest.mark.parametrize("first_round", [0, 2])
def test_free_running_devices_are_named(first_round, offset_hz, antenna_count):
    array = make_array(antenna_count)
    lab_faults.unlock_device(array, offset_hz, array.get_burst_start(first_round, 0) - 100)
    assert_rejected(array, "share no reference")


@pytest.mark.parametrize("period", [0, 0.005])
@pytest.mark.parametrize("skew", [300, 3000, 9000, 30000])
@pytest.mark.parametrize("side", ["receive", "transmit"])
def test_late_device_is_named(side, skew, period):
    array, is_late = make_array(period=period), np.arange(4) >= 2
    lab_faults.extend(array, skew)
    if side == "transmit":
        lab_faults.shift_rows(array.sent, is_late, skew)
    else:
        array.receiver_faults.append(lambda samples: lab_faults.shift_rows(samples, is_late, skew))
    result = calibrate(array)
    assert result.grade != "good" and "start all devices together" in result.text, result.text


def test_declared_skew_gets_no_warning():
    array = make_array()
    array.receiver_faults.append(lambda x: lab_faults.shift_rows(x, np.arange(4) == 1, 300))
    assert calibrate(array, "--max-skew", "1000").grade == "good"


@pytest.mark.parametrize("factor, expected", [(1j, "phase"), (-1, "phase"), (0.3, "gain"),
                                              (2, "gain")])
@pytest.mark.parametrize("side", ["receive", "transmit"])
def test_step_in_the_last_round_withdraws_the_calibration(side, factor, expected):
    array = make_array()
    factors = np.ones(array.sent.shape, np.complex64)
    factors[2, array.get_burst_start(2, 4):] = factor
    if side == "transmit":
        array.sent *= factors
    else:
        lab_faults.multiply_received(array, factors)
    assert_rejected(array, "withdrawn", expected)


@pytest.mark.parametrize("radians", [0.03, 0.1, 1.5])
@pytest.mark.parametrize("is_cut", [False, True])
def test_small_or_late_step_is_covered(is_cut, radians):
    """With `is_cut`, only an incomplete round at the end of the recording shows it."""
    array = make_array(round_count=6, geometry="rayleigh")
    array.sent[1, array.get_burst_start(5, 0 if is_cut else 4):] *= np.exp(1j * radians)
    array.final_factor[1] *= np.exp(1j * radians)
    array.sent = array.sent[:, :array.get_burst_start(5, 3) if is_cut else None]
    result = calibrate(array)
    assert (result.grade == "failed") == (radians > 1), result.text
    assert result.grade == "failed" or compute_error_ratio(result.estimate, array) < 3


def test_incomplete_last_round_and_trailing_silence_get_no_warning():
    array = make_array(round_count=4)
    complete = array.sent
    for length in array.get_burst_start(3, 0) + np.arange(500, 13000, 1700):
        array.sent = complete[:, :length]
        assert_good(array)
    array.sent = np.pad(complete, ((0, 0), (0, 300_000)))
    assert_good(array)


def test_damaged_last_round_gets_a_warning():
    array = make_array()
    first = array.get_burst_start(2, 2)
    array.receiver_faults.append(lambda samples: np.delete(samples, np.s_[first:first + 99], 1))
    result = calibrate(array)
    assert result.grade == "warning" and "the last round was dropped" in result.text


@pytest.mark.parametrize("misaligned_rounds", [[0], [0, 1], [0, 4], [6]])
@pytest.mark.parametrize("delay", [1, -7])
def test_alignment_of_most_rounds_is_used(delay, misaligned_rounds):
    array = make_array(round_count=7)

    def misalign(samples):
        delayed = np.roll(samples[1], delay)
        for index in misaligned_rounds:
            start = array.get_burst_start(index, 0) - array.schedule.guard
            span = slice(start, start + array.schedule.round_length)
            samples[1, span] = delayed[span]
        return samples
    array.receiver_faults.append(misalign)
    result = calibrate(array)
    assert result.grade == "warning" and "receiver 1 slipped" in result.text
    assert compute_error_ratio(result.estimate, array) < 3


@pytest.mark.parametrize("count", [3, 256, 300, 512, 1100, 2048])
@pytest.mark.parametrize("antenna_count, antenna", [(2, 0), (2, 1), (6, 0), (6, 3)])
def test_slip_of_any_length_is_right_between_subcarriers(antenna_count, antenna, count):
    array = make_array(antenna_count, 5)
    lab_faults.extend(array, count)
    first = array.get_burst_start(2, 2)

    def lose_samples(samples):
        samples[antenna, first:-count] = samples[antenna, first + count:].copy()
        return samples
    array.receiver_faults.append(lose_samples)
    result = calibrate(array)
    assert f"receiver {antenna} slipped against the others by {count} samples" in result.text
    frequencies = np.linspace(-3.5e6, 3.5e6, 1001)
    truth = array.compute_final_f(frequencies)
    f, _ = tddcal.interpolate(result.estimate, frequencies)
    assert abs(f / (truth / truth[:, :1]) - 1).max() < 0.05


@pytest.mark.parametrize("links, unverified", [
    ([(0, 1)], "antenna 1:"), ([(0, 1), (1, 2), (2, 3)], "antenna 1, 2, 3:"),
    ([(0, 1), (1, 2), (2, 0), (2, 3), (3, 4), (4, 5), (5, 3)], "antenna 3, 4, 5:"),
    ([(0, 1), (1, 2), (2, 3), (3, 0)], None)])
def test_verdict_names_antennas_without_a_loop(cli, links, unverified):
    rng, count = np.random.default_rng(0), np.max(links) + 1
    coupling = np.zeros((count, count))
    coupling[tuple(np.transpose(links))] = 1
    np.savez("links.npz", Y=coupling + coupling.T + 0.01 * generate_noise(rng, 64, count, count),
             frequencies=np.arange(-32, 32) * 15e3, noise_var=1e-4)
    verdict = json.loads(cli("calibrate", "links.npz", "--json").out)["verdict"]
    assert (f"cannot be checked for {unverified}" in verdict) if unverified else (
        "cannot" not in verdict)


def test_repeats_are_summarised(cli):
    array = make_array(16, 1, geometry="rayleigh")

    def clip(samples):
        parts = samples[3].view(np.float32)
        np.clip(parts, -0.02 * parts.max(), 0.02 * parts.max(), out=parts)
        return samples
    array.receiver_faults += [lambda samples: samples.astype(np.complex64), clip]
    write_recording(array, Path("rx"))
    output = cli("calibrate", "rx").out
    assert "(and 14 more like it)" in output and output.count("clipped while") == 2
