# SPDX-License-Identifier: GPL-3.0-or-later
"""Broken antennas and links are left out and named; healthy arrays are left alone."""
import numpy as np
import pytest

from array_model import Array, db, gaussian, misalignment_db, panel, rayleigh, symmetric
from gnuradio import tddcal


def causes(found):
    return {(finding.cause, finding.antenna) for finding in found.findings}


def make(seed, rows, coupling=rayleigh):
    rng = np.random.default_rng(seed)
    return rng, Array.band(rng, 16, rows, coupling) if rows > 100 \
        else Array.unrelated(rng, 16, rows, coupling)


@pytest.mark.parametrize("noise_given", [True, False])
@pytest.mark.parametrize("both_ways", [False, True])
@pytest.mark.parametrize("rows, coupling, snr_db", [(600, rayleigh, 30), (600, panel, 20),
                                                    (600, rayleigh, 3), (50, panel, 30),
                                                    (1, rayleigh, 30)])
def test_three_faults_at_once(rows, coupling, snr_db, both_ways, noise_given):
    rng, array = make(0, rows, coupling)
    noise_var = array.noise_var(snr_db)
    options = {"noise_var": noise_var if noise_given else None, "frequencies": array.frequencies}
    Y = array.observe(rng, noise_var)
    healthy = tddcal.calibrate(Y, **options)
    Y[:, :, 0], Y[:, 6, :] = np.sqrt(noise_var) * gaussian(rng, 2, rows, 16)
    for link in [(9, 10), (10, 9)][:1 + both_ways]:
        Y[(slice(None), *link)] += 10 * np.sqrt(array.link_power) * gaussian(rng, rows)
    found = tddcal.calibrate(Y, **options)
    assert list(np.flatnonzero(~found.usable)) == [0, 6] and found.reference == 1
    assert causes(found) - {("jammed_link", 9), ("jammed_link", 10)} == {
        ("dead_transmitter", 0), ("deaf_receiver", 6), ("reference_changed", 1)}
    assert len(found.findings) == 4 and tddcal.assess(found).alarm
    assert (found.f[:, [0, 6]] == 0).all() and np.isinf(found.std[:, [0, 6]]).all()
    rest = found.usable
    assert misalignment_db(found.f[:, rest], array.f[:, rest]) \
        < misalignment_db(healthy.f[:, rest], array.f[:, rest]) + 3


@pytest.mark.parametrize("method", ["aml", "vb", "rogalin", "argos"])
def test_the_papers_methods_also_survive_a_dead_reference(method):
    rng, array = make(1, 20)
    Y = array.observe(rng, 0) * (np.arange(16) > 0) + 1e-3 * gaussian(rng, 20, 16, 16)
    found = tddcal.calibrate(Y, method)
    assert list(np.flatnonzero(~found.usable)) == [0]
    assert misalignment_db(found.f[:, 1:], array.f[:, 1:]) < -35


@pytest.mark.parametrize("method", ["aml", "vb", "rogalin"])
def test_a_dead_antenna_is_found_although_the_noise_is_understated(method):
    rng, array = make(1, 20)
    Y = array.observe(rng, 0) * (np.arange(16) != 3) + 1e-3 * gaussian(rng, 20, 16, 16)
    found = tddcal.calibrate(Y, method, noise_var=1e-8)
    assert causes(found) == {("dead_transmitter", 3)}
    assert misalignment_db(found.f[:, found.usable], array.f[:, found.usable]) < -35


@pytest.mark.parametrize("kind", ["orthogonal", "full", "short"])
def test_faults_inside_a_group_spare_its_other_antennas(kind):
    rng, array = make(2, 200)
    groups = np.arange(16).reshape(-1, 2 if kind == "short" else 4).tolist()
    pilots = {"orthogonal": tddcal.Grouping(groups).pilots, "short": [np.ones((2, 1))] * 8,
              "full": list(gaussian(rng, 4, 4, 5))}[kind]
    broken = Array(array.t * np.where(np.arange(16) == 5, 1e-9, 1), array.r, array.coupling)
    noise_var = array.noise_var(35)
    Y = broken.observe(rng, noise_var, groups, pilots)
    Y[:, 10] = np.sqrt(noise_var) * gaussian(rng, *Y[:, 10].shape)
    found = tddcal.calibrate(Y, "sbl", noise_var, groups, pilots, array.frequencies)
    assert list(np.flatnonzero(~found.usable)) == [5, 10] + [11] * (kind == "short")
    assert {("dead_transmitter", 5), ("deaf_receiver", 10)} <= causes(found)
    assert misalignment_db(found.f[:, found.usable], array.f[:, found.usable]) < -35


@pytest.mark.parametrize("rows", [1, 600])
@pytest.mark.parametrize("reference", [0, 12])
def test_parts_that_cannot_hear_each_other_get_no_common_phase(rows, reference):
    rng, array = make(3, rows)
    first = np.arange(16) < 10
    array = Array(array.t, array.r, array.coupling * (first == first[:, None]), array.frequencies)
    noise_var = array.noise_var(30)
    found = tddcal.calibrate(array.observe(rng, noise_var), noise_var=noise_var,
                             frequencies=array.frequencies, reference=reference)
    own = first == first[reference]
    assert (found.usable == own).all() and (found.part == ~own).all()
    assert misalignment_db(found.f[:, own], array.f[:, own]) < -28


@pytest.mark.parametrize("noise_given", [True, False])
def test_a_chain_of_neighbours_is_no_fault(noise_given):
    rng = np.random.default_rng(4)
    array = Array.unrelated(rng, 16, 50, symmetric(np.eye(16, k=1)))
    noise_var = array.noise_var(30)
    found = tddcal.calibrate(array.observe(rng, noise_var), noise_var=noise_var if noise_given
                             else None)
    assert not found.findings and misalignment_db(found.f, array.f) < -25


@pytest.mark.parametrize("power_db", [-10, 10, 40])
@pytest.mark.parametrize("tone", [False, True])
def test_narrowband_interference_is_bridged(tone, power_db):
    rng, array = make(5, 600)
    noise_var = array.noise_var(20)
    Y = array.observe(rng, noise_var)
    healthy = tddcal.calibrate(Y, noise_var=noise_var, frequencies=array.frequencies)
    # A tone is the same in every slot but for its phase, and so fits the model by itself.
    added = gaussian(rng, 3, 16, 1) * np.exp(2j * np.pi * rng.random((3, 1, 16))) if tone \
        else gaussian(rng, 3, 16, 16)
    Y[100:103] += np.sqrt(array.link_power * 10 ** (power_db / 10)) * added
    found = tddcal.calibrate(Y, noise_var=noise_var, frequencies=array.frequencies)
    assert [(one.cause, one.first_row, one.last_row) for one in found.findings] == [
        ("interference", 100, 102)]
    assert misalignment_db(found.f, array.f) < misalignment_db(healthy.f, array.f) + 1


@pytest.mark.parametrize("seed", range(6))
def test_a_jammer_as_loud_as_the_neighbours_is_outvoted_on_a_line(seed):
    rng = np.random.default_rng(seed)
    falling = (abs(np.arange(8)[:, None] - np.arange(8)) + np.eye(8)) ** -3
    array = Array.band(rng, 8, 200, lambda rng, size, taps: falling * rayleigh(rng, size, taps))
    noise_var = array.noise_var(40)
    Y = array.observe(rng, noise_var)
    healthy = tddcal.calibrate(Y, noise_var=noise_var, frequencies=array.frequencies)
    Y[:, 1, 3] += 2 * np.sqrt(array.link_power) * gaussian(rng, 200)
    found = tddcal.calibrate(Y, noise_var=noise_var, frequencies=array.frequencies)
    assert causes(found) == {("jammed_link", 1)}
    assert misalignment_db(found.f, array.f) < misalignment_db(healthy.f, array.f) + 1


def test_without_spare_equations_an_odd_row_is_not_believed():
    rng, star = np.random.default_rng(9), tddcal.Grouping.preset("argos", 8)
    array = Array.band(rng, 8, 200)
    noise_var = array.noise_var(30)
    Y = array.observe(rng, noise_var, star.groups, star.pilots)
    Y[77] += np.sqrt(array.link_power) * gaussian(rng, 8, 8)
    found = tddcal.calibrate(Y, "sbl", noise_var, star, frequencies=array.frequencies)
    assert list(np.flatnonzero(~found.converged)) == [77]


def test_a_clipped_link_is_left_out():
    rng, array = make(6, 600, panel)
    noise_var = array.noise_var(30)
    Y = array.observe(rng, noise_var)
    Y[:, 5, 6] *= 0.6
    found = tddcal.calibrate(Y, noise_var=noise_var, frequencies=array.frequencies)
    assert [one.cause for one in found.findings] == ["jammed_link"]
    assert db(np.mean((abs(found.f - array.f)[:, 1:] / found.std[:, 1:]) ** 2)) < 3


@pytest.mark.parametrize("noise_var", [None, 1])
@pytest.mark.parametrize("frequencies", [None, np.arange(200)], ids=["rows", "band"])
@pytest.mark.parametrize("scale", [0, 1])
def test_noise_alone_calibrates_nothing(scale, frequencies, noise_var):
    Y = scale * gaussian(np.random.default_rng(7), 200, 16, 16)
    found = tddcal.calibrate(Y, noise_var=noise_var, frequencies=frequencies)
    assert not (found.valid or found.usable.any() or found.converged.any())


@pytest.mark.parametrize("rows", [1, 120])
def test_healthy_arrays_raise_no_alarm(rows):
    alarms = 0
    for seed in range(200):
        rng, array = make(seed, rows, (rayleigh, panel)[seed % 2])
        noise_var = array.noise_var(rng.uniform(20 if rows > 1 else 35, 50))
        found = tddcal.calibrate(array.observe(rng, noise_var, dtype=np.complex64),
                                 noise_var=noise_var, frequencies=array.frequencies)
        alarms += tddcal.assess(found).alarm or bool(found.findings)
    assert alarms < 2


def test_an_error_that_leaves_no_residual_is_stated_or_disqualifies():
    rng, array = make(8, 200)
    observation = tddcal.Observation(tddcal.Grouping.preset("single", 16), array.observe(rng, 1e-6))
    observation.frequencies, observation.noise_var = array.frequencies, [1e-6]
    observation.unseen_var = np.r_[1e-4, 3e-4, 1, np.zeros(13)]
    found = tddcal.solve(observation)
    assert causes(found) == {("too_uncertain", 2)}
    np.testing.assert_allclose((found.std / abs(found.f + 1e-30))[0, [1, 3]], [0.02, 0.01], 0.01)
