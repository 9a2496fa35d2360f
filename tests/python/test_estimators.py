# SPDX-License-Identifier: GPL-3.0-or-later
"""The paper's estimators against the shared vectors, a literal version and closed forms."""
import os
import subprocess
import sys

import numpy as np
import pytest

from array_model import (Array, db, distance, gaussian, link_bound_db, misalignment_db, panel,
                         rayleigh, vectors)
from gnuradio import tddcal
from literal import Stacked, random_layout

ITERATIVE = ["aml", "vb", "ec-vb", "amap", "em"]


@pytest.mark.parametrize("sweeps", [False, True])
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("name", vectors())
def test_vectors(name, dtype, sweeps):
    case = vectors()[name]
    for method in ("aml", "ec-vb", "vb"):
        if (expected := case.get(method.replace("-", "_"))) is None:
            continue
        found = tddcal.calibrate(case["Y"].astype(dtype), method, case["noise_var"],
                                 case["groups"], case["pilots"], sweeps=sweeps)
        assert found.converged.all() and distance(found.f[0], expected) < 3e-4
    assert found.alpha[0] == pytest.approx(case["vb_alpha"], rel=1e-3)
    assert found.beta[0] == pytest.approx(case["vb_beta"], rel=1e-3)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", ["single", "orthogonal", "full", "short"])
def test_fixed_points_are_those_of_the_literal_sweeps(kind, seed):
    rng = np.random.default_rng(seed)
    groups, pilots = random_layout(rng, kind)
    stacked = Stacked(groups, pilots)
    array = Array.unrelated(rng, stacked.antennas, 1)
    noise_var = array.noise_var(28 if kind == "short" else 18)
    Y = array.observe(rng, noise_var, groups, pilots)[0]
    for method in ["aml", "vb"] + ["ec-vb"] * (kind != "short"):
        found = tddcal.calibrate(Y, method, noise_var, groups, pilots)
        expected = stacked.fixed_point(Y, noise_var, array.f[0], method)
        assert found.converged.all() and distance(found.f[0], expected) < 1e-4, method


@pytest.mark.parametrize("coupling", [rayleigh, panel])
@pytest.mark.parametrize("snr_db", [5, 20])
@pytest.mark.parametrize("method", ["aml", "vb", "amap", "em"])
@pytest.mark.parametrize("antennas, rows", [(16, 100), (36, 24)])
def test_a_row_that_converged_is_at_the_fixed_point_of_the_sweeps(antennas, rows, method, snr_db,
                                                                  coupling):
    rng = np.random.default_rng(1)
    array = Array.unrelated(rng, antennas, rows, coupling)
    noise_var = array.noise_var(snr_db)
    Y = array.observe(rng, noise_var)
    fast = tddcal.calibrate(Y.astype(np.complex64), method, noise_var)
    plain = tddcal.calibrate(Y, method, noise_var, sweeps=True, initial=fast.f)
    both = fast.converged & plain.converged
    assert both.mean() > 0.95 and distance(fast.f, plain.f)[both].max() < 1e-3


@pytest.mark.parametrize("preset, antennas", [("single", n) for n in (3, 8, 9, 10, 17, 22, 75, 138)]
                         + [("fewest", n) for n in (8, 9, 10, 21, 45)])
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_bounds_are_the_literal_inverse_at_every_edge_of_a_tile(preset, antennas, dtype):
    rng = np.random.default_rng(antennas)
    layout, array = tddcal.Grouping.preset(preset, antennas), Array.unrelated(rng, antennas, 1)
    noise_var = array.noise_var(100)
    Y = array.observe(rng, noise_var, layout.groups, layout.pilots, dtype=dtype)
    found = tddcal.calibrate(Y, "aml", noise_var, layout)
    expected = np.diag(tddcal.crb(array.f[0], array.H[0], noise_var, layout)).real
    assert found.bound[0, 1:] ** 2 == pytest.approx(expected[1:], rel=0.01, abs=0)


def test_closed_forms():
    rng = np.random.default_rng(2)
    array = Array.unrelated(rng, 6, 1)
    Y = array.observe(rng, array.noise_var(15))[0] * (1 - np.eye(6))
    cost = np.diag((abs(Y) ** 2).sum(1)) - Y.conj() * Y.T
    first = np.r_[1, -np.linalg.solve(cost[1:, 1:], cost[1:, 0])]
    lowest = np.linalg.eigh(cost)[1][:, 0]
    grown = np.ones(6, complex)
    for j in range(1, 6):
        grown[j] = np.vdot(Y[j, :j], Y[:j, j] * grown[:j]) / np.vdot(Y[j, :j], Y[j, :j])
    star = Y[2] / (Y[:, 2] + np.eye(6)[2]) + np.eye(6)[2]
    for expected, method, options in (
            (first, "rogalin", {}), (grown, "avalanche", {}), (star, "argos", {"reference": 2}),
            (np.sqrt(6) * lowest * abs(lowest[0]) / lowest[0], "rogalin", {"constraint": "npc"})):
        assert distance(tddcal.calibrate(Y, method, **options).f[0], expected) < 1e-5, method


UNDEFINED = {"argos": {"orthogonal", "avalanche", "fewest", "fewest-interleaved"},
             "avalanche": {"fewest", "fewest-interleaved"}}


@pytest.mark.parametrize("noise_var", [None, 0])
@pytest.mark.parametrize("preset", tddcal.Grouping.preset_names())
@pytest.mark.parametrize("method", ["sbl", "aml", "rogalin", "avalanche", "argos"])
def test_noise_free_input_gives_the_exact_f(method, preset, noise_var):
    rng = np.random.default_rng(3)
    layout, array = tddcal.Grouping.preset(preset, 16), Array.unrelated(rng, 16, 5)
    Y = array.observe(rng, 0, layout.groups, layout.pilots)
    if preset in UNDEFINED.get(method, ()):
        with pytest.raises(ValueError, match=f"{method} needs"):
            tddcal.calibrate(Y, method, noise_var, layout)
        return
    found = tddcal.calibrate(Y, method, noise_var, layout)
    assert found.converged.all() and found.usable.all() and distance(found.f, array.f).max() < 1e-7


@pytest.mark.parametrize("snr_db", [20, 40])
@pytest.mark.parametrize("preset", ["single", "orthogonal"])
def test_aml_reaches_the_crb_and_states_its_error(preset, snr_db):
    rng = np.random.default_rng(4)
    layout, array = tddcal.Grouping.preset(preset, 16), Array.unrelated(rng, 16, 1)
    noise_var, clean = array.noise_var(snr_db), array.observe(rng, 0, layout.groups, layout.pilots)
    found = tddcal.calibrate(clean + np.sqrt(noise_var) * gaussian(rng, 3000, 16, 16), "aml",
                             noise_var, layout)
    error = np.mean(abs(found.f - array.f) ** 2) * 16
    bound = np.trace(tddcal.crb(array.f[0], array.H[0], noise_var, layout)).real
    assert abs(db(error / bound)) < 0.5
    assert abs(db(error / np.mean(found.std ** 2) / 16)) < 0.5


@pytest.mark.parametrize("noise_given", [True, False])
@pytest.mark.parametrize("method", tddcal.method_names())
def test_every_method_states_its_own_error(method, noise_given):
    rng = np.random.default_rng(5)
    array = Array.unrelated(rng, 12, 600)
    noise_var = array.noise_var(20)
    found = tddcal.calibrate(array.observe(rng, noise_var), method,
                             noise_var if noise_given else None)
    error = abs(found.f - array.f)[found.converged, 1:] / found.std[found.converged, 1:]
    assert found.converged.mean() > 0.98 and abs(db(np.mean(error ** 2))) < 1.5


def test_unequal_noise_is_weighted():
    rng = np.random.default_rng(6)
    array = Array.unrelated(rng, 8, 1)
    noise_var = array.noise_var(30) * 10 ** rng.uniform(-1, 1, 8)
    Y = array.observe(rng, 0) + np.sqrt(noise_var)[:, None] * gaussian(rng, 3000, 8, 8)
    error = np.mean(abs(tddcal.calibrate(Y, "aml", noise_var).f - array.f) ** 2) * 8
    assert abs(db(error / np.trace(tddcal.crb(array.f[0], array.H[0], noise_var)).real)) < 0.3


@pytest.mark.parametrize("constraint", ["npc", np.arange(1, 9) * np.exp(0.3j)], ids=str)
def test_other_constraints(constraint):
    rng = np.random.default_rng(7)
    array = Array.unrelated(rng, 8, 1)
    noise_var, f = array.noise_var(35), array.f[0]
    Y = array.observe(rng, 0) + np.sqrt(noise_var) * gaussian(rng, 2000, 8, 8)
    found = tddcal.calibrate(Y, "aml", noise_var, constraint=constraint)
    true = f * np.sqrt(8) / np.linalg.norm(f) if isinstance(constraint, str) \
        else f / np.vdot(constraint, f)
    assert abs(db(np.mean(abs(found.f - true) ** 2) / np.mean(found.std ** 2))) < 0.3


@pytest.mark.parametrize("method", ITERATIVE)
def test_history_runs_from_the_start_to_the_result(method):
    rng = np.random.default_rng(8)
    array = Array.unrelated(rng, 8, 3)
    start = array.f * np.exp(0.2 * gaussian(rng, 3, 8) * (np.arange(8) > 0))
    found = tddcal.calibrate(array.observe(rng, array.noise_var(25)), method, array.noise_var(25),
                             sweeps=True, history=True, initial=start)
    assert found.history.shape == (found.iterations.max() + 1, 3, 8)
    np.testing.assert_allclose(found.history[0], start)
    np.testing.assert_allclose(found.history[-1], found.f)


@pytest.mark.parametrize("preset", ["single", "fewest"])
@pytest.mark.parametrize("method", ITERATIVE)
def test_no_runaway_or_collapse_is_called_converged(method, preset):
    rng = np.random.default_rng(9)
    layout, array = tddcal.Grouping.preset(preset, 8), Array.unrelated(rng, 8, 300)
    noise_var = array.noise_var(-4)
    found = tddcal.calibrate(array.observe(rng, noise_var, layout.groups, layout.pilots), method,
                             noise_var, layout)
    f = abs(found.f[found.converged, 1:])
    assert np.isfinite(found.f).all() and (f.max(1) < 40).all() and (f.max(1) > 1 / 40).all()


def test_too_few_iterations_are_reported():
    rng = np.random.default_rng(10)
    array = Array.unrelated(rng, 16, 20)
    found = tddcal.calibrate(array.observe(rng, array.noise_var(10)), "vb", sweeps=True,
                             max_iterations=3)
    assert not found.converged.any() and tddcal.assess(found).alarm


def test_measured_radios(shared_data):
    links = np.load(shared_data / "powder" / "links.npz")["Y"]
    f = np.array([tddcal.calibrate(Y, "aml").f[0] for Y in links])
    H = np.nan_to_num(links / f[:, None, :]) * (1 - np.eye(7))
    asymmetry = (abs(H - H.transpose(0, 2, 1)) ** 2).sum((1, 2)) / (abs(H) ** 2).sum((1, 2))
    assert db(asymmetry).max() < -20 and (20 * np.log10(abs(f))).std(0).max() < 0.15

    # Told of far less noise than the residual shows, the error bars follow the residual.
    told = tddcal.calibrate(links, noise_var=1e-7 * np.nanmean(abs(links) ** 2))
    assert told.usable.all() and not tddcal.assess(told).model_fits
    assert (told.std[:, 1:] > 0.01 * abs(told.f[:, 1:])).all()


@pytest.mark.parametrize("instructions", ["avx2", "baseline"])
def test_every_instruction_set_passes_the_accuracy_tests(instructions, repository):
    chosen = "vectors or literal or noise_free or beats_the_per_subcarrier or faults_at_once"
    files = [repository / "tests" / "python" / name
             for name in ("test_estimators.py", "test_whole_band.py", "test_array_faults.py")]
    environment = os.environ | {"TDDCAL_SIMD": instructions}
    name = "from gnuradio import tddcal; print(tddcal.instruction_set())"
    used = subprocess.check_output([sys.executable, "-c", name], env=environment, text=True)
    assert used.strip() in (instructions, "baseline")
    subprocess.run([sys.executable, "-m", "pytest", "-q", "-k", chosen, *files], check=True,
                   env=environment, capture_output=True)


def test_short_pilots_reach_their_bound():
    rng = np.random.default_rng(11)
    layout, array = tddcal.Grouping.preset("fewest", 64), Array.unrelated(rng, 64, 64)
    noise_var = array.noise_var(50)
    Y = array.observe(rng, noise_var, layout.groups, layout.pilots)
    bound = np.mean([np.trace(tddcal.crb(f, H, noise_var, layout, constraint="npc")).real
                     / np.vdot(f, f).real for f, H in zip(array.f, array.H)])
    assert layout.slots == 12 and db(bound) > link_bound_db(array, noise_var) + 10
    for method in ("aml", "vb", "sbl"):
        found = tddcal.calibrate(Y, method, noise_var, layout)
        assert found.converged.all() and abs(misalignment_db(found.f, array.f) - db(bound)) < 1
