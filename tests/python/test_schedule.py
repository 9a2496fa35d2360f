# SPDX-License-Identifier: GPL-3.0-or-later
import json

import numpy as np
import pytest

from gnuradio import tddcal


def symbol(plan, samples, segment, index=0):
    first = segment.start + index * (plan.fft_size + plan.cyclic_prefix) + plan.cyclic_prefix
    return samples[..., first:first + plan.fft_size]


@pytest.mark.parametrize("grouping", tddcal.Grouping.preset_names())
def test_bursts_carry_the_pilots_and_all_else_is_zero(grouping):
    plan = tddcal.Schedule(9, grouping=grouping, repetitions=2)
    samples = plan.waveform()
    assert 0.4 < abs(samples).max() <= plan.amplitude
    bins = np.rint(plan.frequencies / plan.sample_rate * plan.fft_size).astype(int)
    assert 0 not in bins and abs(bins).max() < 0.4 * plan.fft_size
    assert sorted(s.slot for s in plan.segments if s.kind == "pilot") == list(range(plan.slots))
    for segment in (s for s in plan.segments if s.kind != "silent"):
        members = plan.groups[segment.group]
        first = symbol(plan, samples, segment)[members]
        spectrum = np.fft.fft(first) / plan.fft_size * np.sqrt(bins.size) / plan.rms
        common = spectrum[:, bins] / [[plan.layout.pilot(a, segment.slot)] for a in members]
        assert np.allclose(abs(common), segment.level, atol=1e-5)
        assert np.allclose(common, common[0], atol=1e-5)
        assert np.allclose(np.delete(spectrum, bins, axis=1), 0, atol=1e-5)
        assert np.allclose(symbol(plan, samples, segment, 3)[members], -1j * first)
        samples[members, segment.start:segment.start + plan.burst_length] = 0
    assert not samples.any()


def test_crest_factor_is_low_between_samples_too():
    plan = tddcal.Schedule(16)
    for segment in plan.segments[:16]:
        spectrum = np.fft.fft(symbol(plan, plan.waveform()[segment.group], segment))
        power = abs(np.fft.ifft(np.fft.fftshift(spectrum), 8 * plan.fft_size)) ** 2
        assert 10 * np.log10(power.max() / power.mean()) < 3


def test_any_pilot_matrix_stays_under_full_scale():
    pilots = [np.array([[1e3, 2], [0, -7j]]), np.array([[1]]), np.array([[50]])]
    plan = tddcal.Schedule(groups=[[0, 2], [1], [3]], pilots=pilots, amplitude=1)
    assert 0.9 < abs(plan.waveform()).max() < 1
    assert all(map(np.array_equal, plan.pilots, pilots))


def test_a_part_of_a_round_is_a_slice_of_it():
    plan = tddcal.Schedule(3)
    padded = np.pad(plan.waveform(), ((0, 0), (50, 50)))
    for first, count in [(-50, 400), (300, 1), (900, 2000), (plan.round_length - 400, 450)]:
        assert np.array_equal(plan.waveform(first, count), padded[:, first + 50:][:, :count])


def test_files_round_trip(tmp_path):
    plan = tddcal.Schedule(7, 3.84e6, grouping="orthogonal", group_size=3, period=0.1, guard=99)
    plan.save(tmp_path / "plan é.json")
    assert tddcal.Schedule.load(tmp_path / "plan é.json") == plan
    meta = {"global": {"tddcal:schedule": json.loads(plan.to_json())}}
    (tmp_path / "a.sigmf-meta").write_text(json.dumps(meta), encoding="utf-8-sig")
    assert tddcal.Schedule.load(tmp_path / "a.sigmf-meta") == plan
    assert plan.replace(amplitude=0.1) != plan == plan.replace(amplitude=0.5)
    with pytest.raises(ValueError, match="newer"):
        tddcal.Schedule.from_json(plan.to_json().replace('"version": 1', '"version": 2'))


@pytest.mark.parametrize("name, value", [
    ("fft_size", 1 << 20), ("subcarriers", 401), ("cyclic_prefix", 300), ("guard", -1),
    ("repetitions", 0), ("amplitude", 1.5), ("period", 1e-6), ("check_slots", 1),
    ("sample_rate", float("nan"))])
def test_bad_options_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        tddcal.Schedule(4, **{name: value})
