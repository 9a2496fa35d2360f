# SPDX-License-Identifier: GPL-3.0-or-later
"""Finding rounds, and stacking them without loss."""
import numpy as np
import pytest
from numpy_array import Array, gaussian, reasons, rounds_in, stack

from gnuradio import tddcal


def assert_lossless(array, events, count):
    assert reasons(events) == ["accepted"] * count, events
    for observation in rounds_in(events):
        assert observation.left_out == []
        assert abs(array.residual_db(observation)) < 0.5


@pytest.mark.parametrize("grouping", tddcal.Grouping.preset_names())
def test_every_grouping_gives_the_true_links_and_noise(grouping):
    array = Array(tddcal.Schedule(7, grouping=grouping), seed=1, snr_db=50)
    events = stack(array.plan, array.receive(3, before=777))
    assert_lossless(array, events, 3)
    for observation in rounds_in(events):
        assert np.allclose(observation.noise_var, array.noise_var, rtol=0.2)
        assert observation.unseen_var.max() < 1e-6


@pytest.mark.parametrize("options", [
    dict(fft_size=64, guard=16), dict(fft_size=150, guard=0), dict(repetitions=3),
    dict(repetitions=8, fft_size=128), dict(fft_size=2048, subcarriers=1200), dict(period=0.005),
    dict(subcarriers=128), dict(cyclic_prefix=16), dict(cyclic_prefix=256, check_slots=3)])
@pytest.mark.parametrize("antennas", [2, 5])
def test_numerologies(antennas, options):
    array = Array(tddcal.Schedule(antennas, **options), seed=2, snr_db=25)
    events = stack(array.plan, array.receive(3))
    assert reasons(events) == ["accepted"] * 3, events
    assert max(array.residual_db(observation) for observation in rounds_in(events)) < 1


@pytest.mark.parametrize("cut", [0, 100])
def test_rounds_may_start_and_end_with_the_stream(cut):
    array = Array(tddcal.Schedule(4), seed=3, skew=8)
    samples = array.receive(2, before=0, after=0)
    assert_lossless(array, stack(array.plan, samples[:, cut:samples.shape[1] - cut]), 2)


def test_rounds_cut_by_the_ends_of_the_stream_are_dropped():
    array = Array(tddcal.Schedule(4), seed=4)
    events = stack(array.plan, array.receive(3)[:, 3000:-3000])
    assert reasons(events) == ["lost_samples", "accepted", "lost_samples"]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("snr_db, spread_db", [(0, 0), (-3, 60), (30, 60), (60, 60)])
def test_weak_and_uneven_links(seed, snr_db, spread_db):
    array = Array(tddcal.Schedule(12), seed, snr_db, spread_db=spread_db)
    assert_lossless(array, stack(array.plan, array.receive(2, before=311 * seed)), 2)


@pytest.mark.parametrize("seed", range(6))
def test_delays_past_the_prefix_stay_in_y(seed):
    array = Array(tddcal.Schedule(6), seed, skew=110)
    array.rx_delay *= 1 + 5 * seed
    assert_lossless(array, stack(array.plan, array.receive(3, before=4000, after=4000)), 3)


@pytest.mark.parametrize("dead", [[0], [0, 1], [0, 2, 7], [3]])
def test_no_antenna_is_relied_on(dead):
    array = Array(tddcal.Schedule(8), seed=5)
    array.t[dead] = 0
    array.r[dead[0]] = 0
    assert_lossless(array, stack(array.plan, array.receive(2)), 2)


@pytest.mark.parametrize("content", ["zero", "noise", "leakage", "saturation", "constant", "nan"])
def test_a_receivers_own_slot_does_not_matter(content):
    array = Array(tddcal.Schedule(5), seed=6)
    sent = array.send(2)
    samples = array.add_noise(array.propagate(sent))
    own = {"zero": 0 * sent, "noise": 100 * gaussian(array.rng, *sent.shape), "leakage": 1e3 * sent,
           "saturation": 9 * (np.sign(sent.real) + 1j * np.sign(sent.imag)),
           "constant": 0 * sent + 9 + 9j, "nan": sent * np.nan}[content]
    assert_lossless(array, stack(array.plan, np.where(sent != 0, own, samples)), 2)


@pytest.mark.parametrize("scale", [1e-6, 1, 32768, 1e6])
def test_scale_and_dc_offset_do_no_harm(scale):
    array = Array(tddcal.Schedule(4), seed=7)
    samples = array.receive(2)
    plain = rounds_in(stack(array.plan, samples))
    events = stack(array.plan, scale * (samples + 10 * gaussian(array.rng, 4, 1)))
    assert reasons(events) == ["accepted"] * 2
    for one, other in zip(plain, rounds_in(events)):
        assert other.left_out == []
        assert np.allclose(other.Y / scale, one.Y, atol=1e-4)


@pytest.mark.parametrize("skew", [0, 2])
def test_noise_free_input(skew):
    array = Array(tddcal.Schedule(6), seed=8, snr_db=65, skew=skew, spread_db=40)
    events = stack(array.plan, array.propagate(array.send(2)))
    assert reasons(events) == ["accepted"] * 2
    for observation in rounds_in(events):
        assert observation.left_out == [] and observation.noise_var.min() > 0
        assert array.residual_db(observation) < 0


def test_noise_silence_and_other_traffic_hold_no_rounds():
    rng = np.random.default_rng(9)
    plan = tddcal.Schedule(4)
    tone = np.exp(0.3j * np.arange(400_000))
    repeating = np.tile(gaussian(rng, 4, 640), 625)
    for samples in [gaussian(rng, 4, tone.size), np.zeros((4, 50_000)), [tone] * 4, repeating]:
        assert stack(plan, samples) == []


@pytest.mark.parametrize("seed", range(4))
def test_any_chunks_give_the_same_result(seed):
    array = Array(tddcal.Schedule(4), seed, snr_db=10, skew=40)
    samples = np.delete(array.receive(5), np.s_[20_000:20_000 + 100 * seed], axis=1)
    whole = stack(array.plan, samples)
    assert len(rounds_in(whole)) >= 4

    uneven, interleaved = tddcal.Stacker(array.plan), tddcal.Stacker(array.plan)
    cuts = np.sort(array.rng.integers(0, samples.shape[1], (4, 10 ** seed)))
    pieces = zip(*(np.split(row, where) for row, where in zip(samples, cuts)))
    frames = np.split(samples.T, cuts[0])
    for events in (sum(map(uneven.push, pieces), []) + uneven.flush(),
                   sum(map(interleaved.push_interleaved, frames), []) + interleaved.flush()):
        assert reasons(events) == reasons(whole)
        for one, other in zip(rounds_in(whole), rounds_in(events)):
            assert np.array_equal(one.Y, other.Y)


@pytest.mark.parametrize("antennas", [2, 3, 5, 9, 17])
def test_interleaved_samples_of_any_number_of_channels(antennas):
    array = Array(tddcal.Schedule(antennas, fft_size=128), seed=antennas)
    samples, stacker = array.receive(), tddcal.Stacker(array.plan)
    [apart] = rounds_in(stack(array.plan, samples))
    [together] = rounds_in(stacker.push_interleaved(samples.T) + stacker.flush())
    assert np.array_equal(apart.Y, together.Y)


def test_levels():
    array = Array(tddcal.Schedule(4), seed=10)
    samples = array.receive()
    levels = stack(array.plan, samples)[0].levels
    assert np.allclose(levels.peak, abs(samples.view(np.float32)).max(axis=1), rtol=0.1)
    assert np.allclose(levels.noise_rms, samples[:, :1000].std(axis=1), rtol=0.1)
    links = abs(array.r[:, None] * array.coupling * array.t) ** 2
    assert np.allclose(levels.link_snr, links / array.noise_var, rtol=0.2)


def test_bad_arguments_are_named():
    plan = tddcal.Schedule(4)
    for options, word in [(dict(receivers=[1, 1]), "antenna 1"), (dict(max_skew=-1), "max_skew"),
                          (dict(setup=tddcal.RadioSetup(sample_rate=1e6)), "sample rate"),
                          (dict(setup=tddcal.RadioSetup(antenna_map=["a"])), "antenna_map")]:
        with pytest.raises(ValueError, match=word):
            tddcal.Stacker(plan, **options)
    with pytest.raises(ValueError, match="3 channels, but 4"):
        tddcal.Stacker(plan).push(np.zeros((3, 10)))
