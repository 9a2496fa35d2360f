# SPDX-License-Identifier: GPL-3.0-or-later
"""Lost samples, lost bursts, clipping, clocks and tags, through the NumPy channel."""
from importlib import import_module

import numpy as np
import pytest
from numpy_array import Array, gaussian, reasons, rounds_in, stack

from gnuradio import tddcal

PLAN = tddcal.Schedule(6)
LENGTH, RATE, FIRST = PLAN.round_length, PLAN.sample_rate, 1000


@pytest.fixture
def faults(repository, monkeypatch):
    monkeypatch.syspath_prepend(repository / "bench")
    return import_module("faults")


def burst(index, round_index=0):
    start = FIRST + round_index * LENGTH + PLAN.segments[index].start
    return slice(start, start + PLAN.burst_length)


def turning(hertz, samples):
    return np.exp(2j * np.pi * np.multiply.outer(hertz, np.arange(samples.shape[1])) / RATE)


def assert_true(array, events, count):
    assert len(rounds_in(events)) == count, events
    assert max(array.residual_db(observation) for observation in rounds_in(events)) < 0.5


@pytest.mark.parametrize("gap", [1, 3, 400, 512, 640, 1536, 4000])
@pytest.mark.parametrize("snr_db", [0, 30])
def test_an_untagged_gap_anywhere_costs_its_round_and_no_other(gap, snr_db):
    array = Array(PLAN, gap, snr_db)
    samples = array.receive(3)
    for index in range(len(PLAN.segments) - 5):
        for place in (burst(index, 1).stop + 100, burst(index + 1, 1).start + 300):
            events = stack(PLAN, np.delete(samples, np.s_[place:place + gap], axis=1))
            assert [event.kind for event in events] == ["accepted", "dropped", "accepted"], index


@pytest.mark.parametrize("gap", [1, 17, 256, 400, 1536])
@pytest.mark.parametrize("damaged", [0, 1])
@pytest.mark.parametrize("channel", [0, 3])
def test_a_channel_that_slips_is_realigned(gap, damaged, channel):
    array = Array(PLAN, gap)
    channels = list(array.receive(4))
    place = burst(4, damaged).start + 500
    channels[channel] = np.delete(channels[channel], np.s_[place:place + gap])
    events = stack(PLAN, channels)
    assert_true(array, events, 3)
    assert reasons(events).count("realigned") == (gap % PLAN.fft_size != 0)


@pytest.mark.parametrize("sides", [["tx_delay"], ["tx_delay", "rx_delay"]])
def test_a_late_transmitter_or_a_new_cable_is_no_slip(sides):
    array, stacker = Array(PLAN, seed=1), tddcal.Stacker(PLAN)
    stacker.push(array.receive(2))
    stacker.flush()
    for side in sides:
        getattr(array, side)[2] += 5
    events = stacker.push(array.receive(2)) + stacker.flush()
    assert reasons(events) == ["accepted"] * 2
    assert_true(array, events, 2)


@pytest.mark.parametrize("seed", range(10))
def test_chains_that_change_with_a_retune_are_no_slip(seed):
    stacker, after = tddcal.Stacker(PLAN, setup=tddcal.RadioSetup(1e9)), Array(PLAN, seed + 10)
    stacker.push(Array(PLAN, seed).receive())
    stacker.tag(carrier=2e9)
    assert_true(after, stacker.push(after.receive()) + stacker.flush(), 1)


@pytest.mark.parametrize("tagged", [False, True])
def test_phase_jumps_within_groups_are_no_slip(tagged):
    plan = tddcal.Schedule(6, grouping="orthogonal")
    array, stacker = Array(plan, seed=20), tddcal.Stacker(plan)
    for step in range(40):
        array.t[array.rng.random(6) < 0.5] *= 1j
        stacker.tag(carrier=1e9 + 1e6 * step * tagged)
        stacker.push(array.receive(1 if tagged else 4, before=0, after=0))
    assert "realigned" not in stacker.counts and stacker.counts["accepted"] >= 38


@pytest.mark.parametrize("snr_db", [0, 30])
def test_a_coupling_that_changes_is_no_slip(snr_db):
    plan = tddcal.Schedule(3)
    array = tddcal.Simulator(tddcal.Coupling("rayleigh", 3), schedule=plan, snr_db=snr_db)
    stacker = tddcal.Stacker(plan)
    for seed in range(200):
        array.set_coupling(tddcal.Coupling("rayleigh", 3, seed=seed))
        stacker.push(array.transmit(plan.waveform()))
    stacker.flush()
    assert "realigned" not in stacker.counts and stacker.counts["accepted"] >= 190


@pytest.mark.parametrize("channel", [-1, 2])
def test_time_tags_show_a_gap_or_that_there_is_none(channel):
    array, stacker = Array(PLAN, seed=2), tddcal.Stacker(PLAN)
    samples, place = array.receive(3), burst(3, 1).stop + 50
    events = stacker.tag(time=(7, 0.25), rate=RATE) + stacker.push(samples[:, :5000])
    events += stacker.tag(time=(7, 0.25 + 5000 / RATE), rate=RATE)
    events += stacker.push(samples[:, 5000:place])
    events += stacker.tag(time=(7, 0.25 + (place + 77) / RATE), channel=channel)
    events += stacker.push([row[place + 77 * (channel in (-1, index)):]
                            for index, row in enumerate(samples)]) + stacker.flush()
    assert reasons(events) == ["accepted", "lost_samples", "accepted"]
    assert_true(array, events, 2)
    assert events[2].stamp.seconds == pytest.approx(7.25 + (FIRST + 2 * LENGTH) / RATE, abs=1e-6)


def test_a_source_that_starts_between_samples_is_allowed_for():
    array, stacker = Array(PLAN, seed=3), tddcal.Stacker(PLAN)
    array.rx_delay[4] -= 0.3
    samples = array.receive()
    array.rx_delay[4] += 0.3
    stacker.tag(time=(5, 0))
    stacker.tag(time=(5, 0.3 / RATE), channel=4)
    assert_true(array, stacker.push(samples) + stacker.flush(), 1)


@pytest.mark.parametrize("clock", [lambda block, channel: (0, 0.0),
                                   lambda block, channel: (block * 1000, 0.5),
                                   lambda block, channel: (2**63, np.nan),
                                   lambda block, channel: (10**6 * channel, block * 2000 / RATE)])
def test_made_up_time_tags_are_soon_ignored(clock):
    array, stacker, events = Array(PLAN, seed=4), tddcal.Stacker(PLAN), []
    samples = array.receive(12)
    for block, first in enumerate(range(0, samples.shape[1], 2000)):
        for channel in range(PLAN.antennas):
            events += stacker.tag(time=clock(block, channel), channel=channel)
        events += stacker.push(samples[:, first:first + 2000])
    events += stacker.flush()
    assert len(rounds_in(events)) >= 4
    assert_true(array, events, len(rounds_in(events)))


@pytest.mark.parametrize("change, reason, after", [
    (lambda stacker: stacker.tag(carrier=2e9), "retuned", "accepted"),
    (lambda stacker: stacker.tag(time=(0, 0)), "restarted", "accepted"),
    (lambda stacker: stacker.invalidate(), "invalidated", "accepted"),
    (lambda stacker: stacker.tag(rate=5e6), "rate_changed", "wrong_rate"),
    (lambda stacker: stacker.tag(carrier=2e9, channel=1), "retuned", "tuned_apart")])
def test_a_change_of_the_radio_starts_an_epoch(change, reason, after):
    array, stacker = Array(PLAN, seed=5), tddcal.Stacker(PLAN)
    events = stacker.tag(time=(9, 0), rate=RATE, carrier=1e9) + stacker.push(array.receive(2))
    events += change(stacker) + stacker.push(array.receive()) + stacker.flush()
    assert reasons(events) == ["accepted", "accepted", reason, after]
    assert [event.stamp.epoch for event in events] == [0, 0, 1, 1]


@pytest.mark.parametrize("kept", [0, 0.3, 0.5, 0.8])
@pytest.mark.parametrize("index", [0, 5])
def test_a_late_or_partial_burst_costs_its_round(index, kept):
    array = Array(PLAN, seed=6)
    sent = array.send(3)
    sent[:, burst(index, 1)][:, int(kept * PLAN.burst_length):] = 0
    events = stack(PLAN, array.add_noise(array.propagate(sent)))
    assert [event.kind for event in events] == ["accepted", "dropped", "accepted"]


@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize("limiter", ["square", "round"])
def test_clipped_links_are_left_out_at_any_scale(scale, limiter):
    array = Array(PLAN, seed=7)
    array.coupling[1, 2] = array.coupling[2, 1] = 10
    array.r, array.link_power = array.r * scale, array.link_power * scale**2
    samples = array.receive()
    limit = 0.6 * abs(samples[1]).max()
    samples[1] = (np.clip(samples[1].view(np.float32), -limit, limit).view(np.complex64)
                  if limiter == "square" else samples[1] / np.maximum(1, abs(samples[1]) / limit))
    events = stack(PLAN, samples)
    assert [(item.cause, item.antenna, item.slot) for item in events[0].observation.left_out] == [
        ("clipped_link", 1, 2)]
    assert_true(array, events, 1)


@pytest.mark.parametrize("steps", [30, 100])
def test_a_coarse_converter_is_not_taken_for_clipping(steps):
    samples = Array(PLAN, seed=8).receive(5)
    events = stack(PLAN, np.round(samples * steps / abs(samples).max()))
    assert len(rounds_in(events)) == 5 and not any(event.levels.clipped.any() for event in events)


def test_a_jammed_link_is_left_out():
    array = Array(PLAN, seed=9)
    samples = array.receive()
    samples[3, burst(4)] += gaussian(array.rng, PLAN.burst_length)
    observation, = rounds_in(stack(PLAN, samples))
    assert [(item.cause, item.antenna, item.slot) for item in observation.left_out] == [
        ("jammed_link", 3, PLAN.segments[4].slot)]


@pytest.mark.parametrize("hertz, leakage", [(1.25e6, 1.2), (1.26e6, 30)])
def test_a_strong_carrier_costs_no_round(hertz, leakage):
    array = Array(PLAN, seed=9)
    samples = array.receive(3)
    rounds = rounds_in(stack(PLAN, samples + turning(np.full(6, hertz), samples)))
    assert [observation.left_out for observation in rounds] == [[]] * 3
    assert rounds[0].noise_var.max() < leakage * array.noise_var


@pytest.mark.parametrize("index", [1, 6])
def test_nan_costs_its_round(index):
    samples = Array(PLAN, seed=10).receive(3)
    samples[4, burst(index, 1).start + 300] = np.nan
    assert reasons(stack(PLAN, samples)) == ["accepted", "not_finite", "accepted"]


@pytest.mark.parametrize("hertz", [3, 100, -300])
def test_a_common_frequency_offset_is_taken_out(hertz):
    array = Array(PLAN, seed=11, snr_db=20)
    samples = array.receive()
    assert_true(array, stack(PLAN, samples * turning(np.full(6, hertz), samples)), 1)


def with_offsets(array, hertz, rounds):
    sent = array.send(rounds)
    return array.add_noise(array.propagate(sent * turning(hertz, sent)) / turning(hertz, sent))


@pytest.mark.parametrize("hertz", [100, 580, 3000, 40e3, 300e3])
def test_radios_without_a_shared_reference_give_nothing(hertz):
    offsets = hertz * np.r_[0, 1, -1.3, 2.2, 3.1, -3]
    events = stack(PLAN, with_offsets(Array(PLAN, seed=12), offsets, 4))
    assert rounds_in(events) == [] and "no_shared_reference" in reasons(events)


def test_a_small_offset_is_measured_and_then_refused():
    events = stack(PLAN, with_offsets(Array(PLAN, seed=13), np.r_[0, 0, 0, 4.0, 0, 0], 20))
    assert np.allclose(events[0].levels.frequency_offset, [0, 0, 0, 4, 0, 0], atol=1)
    turned = 2 * np.pi * 4.0 * (PLAN.segments[-1].start - PLAN.segments[3].start) / RATE
    unseen = events[0].observation.unseen_var
    assert unseen[3] - unseen[0] == pytest.approx(turned**2, rel=0.4)
    assert reasons(events)[15:18] == ["no_shared_reference"] * 2 + ["reference_lost"]


def test_a_looped_recording_is_no_frequency_offset():
    samples = np.tile(Array(PLAN, seed=14).receive(before=0, after=0), 40)
    assert reasons(stack(PLAN, samples)) == ["accepted"] * 40


@pytest.mark.parametrize("antennas", [2, 6])
@pytest.mark.parametrize("parts", [2, 3, 4, 5, 7])
def test_an_uncorrected_oscillator_reset_is_refused_even_if_it_wraps(antennas, parts):
    array = Array(tddcal.Schedule(antennas), seed=15)
    sent = array.send(before=0)
    for index, segment in enumerate(array.plan.segments):
        sent[:, segment.start:][:, :PLAN.burst_length] *= np.exp(2j * np.pi * index / parts)
    assert rounds_in(stack(array.plan, array.add_noise(array.propagate(sent)))) == []


@pytest.mark.parametrize("antennas, turns", [(16, 1), (16, -1.01), (32, 1), (32, -2)])
def test_oscillator_resets_that_add_up_to_whole_turns_are_refused(antennas, turns):
    array = Array(tddcal.Schedule(antennas), seed=15)
    sent = array.send(before=0)
    for index, segment in enumerate(array.plan.segments):
        sent[:, segment.start:][:, :PLAN.burst_length] *= np.exp(
            2j * np.pi * turns * index / (antennas + 1))
    assert reasons(stack(array.plan, array.add_noise(array.propagate(sent)))) == ["phase_unstable"]


@pytest.mark.parametrize("antennas, options", [(8, {}), (2, {}), (6, dict(grouping="orthogonal"))])
def test_no_wrong_calibration_is_valid_among_random_faults(faults, antennas, options):
    outcomes = faults.campaign(250, antennas, seed=21, **options)
    assert max(outcome.worst for outcome in outcomes.values()) < 5
    assert outcomes[None].used >= 0.95 * outcomes[None].played


@pytest.mark.parametrize("rounds, seed, antennas, grouping, extra, without", [
    (1000, 413, 8, "single", 0, None),  # the receiver clips in the next round
    (600, 500, 8, "single", 8, None),  # the slip passes the check slots
    (40, 506, 6, "orthogonal", 8, None),  # a retune has changed some of its links
    (340, 605, 6, "orthogonal", 8, "retune")])  # it is lined up a symbol off
def test_no_slip_is_missed(faults, rounds, seed, antennas, grouping, extra, without):
    kinds = [kind for kind in faults.Air.FAULTS if kind != without]
    outcomes = faults.campaign(rounds, antennas, seed=seed, grouping=grouping,
                               faults=kinds + ["gap_on_one", "clipping"] * extra)
    assert max(outcome.worst for outcome in outcomes.values()) < 5
    assert outcomes[None].used >= 0.95 * outcomes[None].played


def test_a_doubtful_round_does_not_linger_in_the_tracker():
    array, tracker = Array(PLAN, seed=16), tddcal.Tracker()
    for hertz in (0, 25, 0):
        observation, = rounds_in(stack(PLAN, with_offsets(array, np.r_[0, 0, 0, hertz, 0, 0], 1)))
        estimate = tracker.update(tddcal.solve(observation))
        assert np.linalg.norm(estimate.f - array.f) < 3 * np.linalg.norm(estimate.std)


def test_a_slip_right_after_clipping_is_realigned():
    array = Array(PLAN, seed=17)
    channels = list(array.receive(4))
    parts = channels[2][FIRST + LENGTH:FIRST + 2 * LENGTH].view(np.float32)
    np.clip(parts, -0.1 * parts.max(), 0.1 * parts.max(), out=parts)
    channels[2] = np.delete(channels[2], burst(5, 2).start + np.arange(40))
    assert array.residual_db(rounds_in(stack(PLAN, channels))[-1]) < 0.5


def clip(channel, round_index, level):
    """From just before the round, since the channel may be ahead."""
    parts = channel[FIRST + round_index * LENGTH - 100:][:LENGTH - 100].view(np.float32)
    np.clip(parts, -level * parts.max(), level * parts.max(), out=parts)


@pytest.mark.parametrize("gap", [1, 40])
@pytest.mark.parametrize("level", [0.1, 0.4, 0.7])
@pytest.mark.parametrize("clipping, used", [([2], 6), ([2, 3], 5), (range(2, 9), 4)])
@pytest.mark.parametrize("antennas", [3, 6])
def test_clipping_right_after_a_slip_does_not_hide_it(antennas, clipping, used, level, gap):
    array = Array(tddcal.Schedule(antennas, period=LENGTH / RATE), seed=18)
    channels = list(array.receive(9))
    channels[2] = np.delete(channels[2], burst(3, 1).start + 500 + np.arange(gap))
    for round_index in clipping:
        clip(channels[2], round_index, level)
    events = stack(array.plan, channels)
    assert reasons(events).count("realigned") == 1 and len(rounds_in(events)) >= used
    for observation in rounds_in(events):
        estimate = tddcal.solve(observation)
        error = (estimate.f - array.f)[:, estimate.usable]
        assert np.linalg.norm(error) < 5 * np.linalg.norm(estimate.std[:, estimate.usable])


def test_a_receiver_that_starts_to_clip_costs_no_round():
    channels = list(Array(PLAN, seed=19).receive(6))
    for round_index in range(2, 6):
        clip(channels[2], round_index, 0.4)
    assert reasons(stack(PLAN, channels)) == ["accepted"] * 6


@pytest.mark.parametrize("hertz", [1.25e6, 1.26e6])
def test_a_strong_carrier_does_not_hide_a_slip(hertz):
    samples = Array(PLAN, seed=9).receive(4)
    channels = list(samples + turning(np.full(6, hertz), samples))
    channels[2] = np.delete(channels[2], burst(3, 1).start + 500 + np.arange(3))
    notices = [event.text for event in stack(PLAN, channels) if event.reason == "realigned"]
    assert len(notices) == 1 and "receiver 2 slipped against the others by 3 samples" in notices[0]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("grouping", ["single", "orthogonal"])
def test_a_retune_right_after_a_slip_does_not_hide_it(grouping, seed):
    plan = tddcal.Schedule(9, grouping=grouping)
    array, stacker = Array(plan, seed), tddcal.Stacker(plan, setup=tddcal.RadioSetup(1e9))
    channels = list(array.receive(2))
    channels[2] = channels[2][:-5]
    stacker.push(channels)
    stacker.tag(carrier=2e9)
    array.t *= 1j ** array.rng.integers(4, size=9)
    events = stacker.push(array.receive(2)) + stacker.flush()
    assert reasons(events) == ["realigned", "accepted", "accepted"]
    assert_true(array, events, 2)
