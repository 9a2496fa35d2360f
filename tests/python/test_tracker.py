# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest

from array_model import Array, db, gaussian, misalignments, panel, rayleigh
from gnuradio import tddcal


class Rounds:
    """One array whose surroundings change between rounds."""

    def __init__(self, seed, snr_db=20, method="sbl"):
        self.rng, self.method, self.tracker = np.random.default_rng(seed), method, tddcal.Tracker()
        self.first = Array.band(self.rng, 16, 300)
        self.noise_var = self.first.noise_var(snr_db)

    def next(self, turn=1, spoil=lambda Y: Y, epoch=0):
        self.array = self.first.moved(self.rng, turn)
        Y = spoil(self.array.observe(self.rng, self.noise_var))
        self.alone = tddcal.calibrate(Y, self.method, self.noise_var,
                                      frequencies=self.array.frequencies)
        self.alone.stamp.epoch = epoch
        self.tracked = self.tracker.update(self.alone)
        return self.tracked

    def error(self, estimate):
        usable = estimate.usable
        return misalignments(estimate.f[:, usable], self.array.f[:, usable]).mean()

    def error_over_std(self):
        return np.mean((abs(self.tracked.f - self.array.f)[:, 1:] / self.tracked.std[:, 1:]) ** 2)


@pytest.mark.parametrize("method, snr_db", [("sbl", 0), ("sbl", 30), ("aml", 20)])
def test_twenty_rounds_gain_ten_db(method, snr_db):
    alone, tracked, stated = [], [], []
    for seed in range(6):
        rounds = Rounds(seed, snr_db, method)
        for _ in range(20):
            assert not rounds.next().findings
            alone.append(rounds.error(rounds.alone))
        assert rounds.tracked.rounds == 20
        tracked.append(rounds.error(rounds.tracked))
        stated.append(rounds.error_over_std())
    assert db(np.mean(alone) / np.mean(tracked)) > 10 and -2.5 < db(np.mean(stated)) < 1.5


@pytest.mark.parametrize("method", ["sbl", "aml"])
@pytest.mark.parametrize("antenna", [0, 5])
def test_a_jump_restarts_only_its_own_chain(antenna, method):
    rounds, others = Rounds(1, 20, method), np.arange(16) != antenna
    for _ in range(12):
        rounds.next()
    jumped = rounds.next(np.where(others, 1, 1j))
    assert [(one.cause, one.antenna) for one in jumped.findings] == [("phase_jump", antenna)]
    assert "90 degrees" in jumped.findings[0].text and tddcal.assess(jumped).alarm
    assert rounds.error(jumped) < rounds.error(rounds.alone) and rounds.error_over_std() < 3
    rest = [misalignments(one.f[:, others], rounds.array.f[:, others]).mean()
            for one in (rounds.alone, jumped)]
    assert db(rest[0] / rest[1]) > 7
    assert not rounds.next(np.where(others, 1, 1j)).findings


@pytest.mark.parametrize("degrees_per_round", [0.01, 0.1, 1])
def test_drift_is_followed_within_the_stated_error(degrees_per_round):
    rounds = Rounds(2)
    rate = np.radians(degrees_per_round) * rounds.rng.standard_normal(16)
    seen = []
    for count in range(60):
        assert not rounds.next(np.exp(1j * rate * count)).findings
        seen.append((rounds.error_over_std(), rounds.error(rounds.tracked),
                     rounds.error(rounds.alone)))
    stated, tracked, alone = np.mean(seen[10:], axis=0)
    assert db(stated) < 1.5 and tracked < 1.1 * alone


def test_an_error_that_repeats_is_not_averaged_away():
    rounds = Rounds(3, 30)
    asymmetry = 1 + 0.02 * gaussian(rounds.rng, 16, 16)
    for _ in range(20):
        rounds.next(spoil=lambda Y: Y * asymmetry)
    assert np.median(rounds.tracked.std[:, 1:] / rounds.alone.std[:, 1:]) > 0.8


def test_a_new_epoch_forgets_and_an_invalid_round_does_not():
    rounds = Rounds(4)
    for _ in range(3):
        rounds.next()
    assert not rounds.next(spoil=np.zeros_like).valid
    assert rounds.next().rounds == 4
    assert rounds.next(epoch=1).rounds == 1 and np.array_equal(rounds.tracked.f, rounds.alone.f)


def test_the_reference_may_die_and_return():
    rounds = Rounds(5)
    for _ in range(8):
        rounds.next()
    without = rounds.next(spoil=lambda Y: Y * (np.arange(16) > 0))
    assert without.reference == 1 and not without.usable[0] and (without.f[:, 1] == 1).all()
    assert db(rounds.error(rounds.alone) / rounds.error(without)) > 5
    assert rounds.next().usable.all() and rounds.error_over_std() < 3


@pytest.mark.parametrize("seed", [3723, 3736, 3741, 3799])
def test_tracking_keeps_the_error_bars_wide_at_a_null_of_a_chain(seed):
    rng = np.random.default_rng(seed)
    array, tracker = Array.band(rng, 8, 600, fading=True, level=0.6), tddcal.Tracker()
    noise_var = array.noise_var(20)
    for _ in range(3):
        found = tracker.update(tddcal.calibrate(array.observe(rng, noise_var), noise_var=noise_var,
                                                frequencies=array.frequencies))
        wrong = abs(found.f - array.f) > 2 * abs(found.f)  # the true f has no bound there
        assert wrong.any() and (found.std > 0.5 * abs(found.f))[wrong].all()


@pytest.mark.parametrize("seed", [3712, 3719, 3720, 3728, 3933])
def test_what_smoothing_leaves_out_does_not_average_away(seed):
    rng = np.random.default_rng(seed)
    array = Array.band(rng, 4, 300, (rayleigh, panel)[seed % 2], fading=True, level=0.6)
    noise_var, tracker, excess = array.noise_var(30), tddcal.Tracker(), []
    for _ in range(150):
        found = tracker.update(tddcal.calibrate(array.observe(rng, noise_var, dtype=np.complex64),
                                                noise_var=noise_var, frequencies=array.frequencies))
        excess.append(np.mean((abs(found.f - array.f)[:, 1:] / found.std[:, 1:]) ** 2))
    assert db(max(excess[30:])) < 6 and abs(db(np.median(excess[30:]))) < 3


@pytest.mark.parametrize("antennas, snr_db", [(4, 10), (16, 5)])
def test_the_pull_of_the_prior_does_not_average_away(antennas, snr_db):
    rng, tracker = np.random.default_rng(3), tddcal.Tracker()
    array = Array.band(rng, antennas, 48, panel)
    noise_var = array.noise_var(snr_db)
    for _ in range(150):
        found = tracker.update(tddcal.calibrate(array.observe(rng, noise_var), noise_var=noise_var))
    excess = (abs(found.f - array.f)[:, 1:] / found.std[:, 1:])[found.converged] ** 2
    assert -6 < db(excess.mean()) < 2


@pytest.mark.parametrize("odd_round", [0, 25])
@pytest.mark.parametrize("kind", ["a step in one row", "a missing row", "a step and a jump"])
def test_one_odd_round_does_not_end_the_gain_from_later_ones(odd_round, kind):
    rounds, turn = Rounds(11), np.ones((300, 16), complex)

    def spoil(Y):
        Y[100, :, 5 if "step" in kind else slice(None)] *= 1j if "step" in kind else np.nan
        return Y

    for index in range(70):
        if index == odd_round and "jump" in kind:
            turn[:, [0, 7]] = -1j
        found = rounds.next(turn, spoil) if index == odd_round else rounds.next(turn)
        excess = (abs(found.f - rounds.array.f)[:, 1:] / found.std[:, 1:])[found.converged]
        assert index == odd_round or excess.max() < 5
    assert db(np.median(found.std[:, 1:] / rounds.alone.std[:, 1:]) ** 2) < -11


def tracked_alone(seed, antennas, snr_db, method, rounds=70):
    """The array, and each round's own and tracked estimate, with rows that are solved alone."""
    rng = np.random.default_rng(seed)
    array = Array.band(rng, antennas, 64, (rayleigh, panel)[seed % 2], echo=10)
    noise_var, tracker = array.noise_var(snr_db), tddcal.Tracker()
    observed = (array.observe(rng, noise_var, dtype=np.complex64) for _ in range(rounds))
    singles = [tddcal.calibrate(Y, method, noise_var) for Y in observed]
    return array, singles, [tracker.update(single) for single in singles]


@pytest.mark.parametrize("method, antennas, snr_db", [("sbl", 4, 15), ("aml", 8, 10),
                                                      ("vb", 4, 10)])
def test_one_chain_in_a_fade_does_not_turn_the_others(method, antennas, snr_db):
    for seed in range(4):
        array, _, tracked = tracked_alone(seed, antennas, snr_db, method)
        for found in tracked[30:]:
            assert (abs(found.f - array.f) <= 4.5 * found.std + 1e-12)[found.converged].all()


@pytest.mark.parametrize("seed", range(3))
def test_rows_at_low_snr_track_as_well_as_their_plain_mean(seed):
    array, singles, tracked = tracked_alone(seed, 8, 15, "aml")
    mean = np.mean([np.log(single.f / array.f) for single in singles], axis=0)
    assert db(np.mean(abs(tracked[-1].f / array.f - 1) ** 2) / np.mean(abs(mean) ** 2)) < 1


def test_a_row_that_fails_once_keeps_its_past():
    rng = np.random.default_rng(5)
    array, tracker = Array.band(rng, 6, 40), tddcal.Tracker()
    noise_var = array.noise_var(30)
    for index in range(22):
        Y = array.observe(rng, noise_var)
        if index == 20:
            Y[7] = np.nan
        single = tddcal.calibrate(Y, "aml", noise_var)
        found = tracker.update(single)
        assert found.converged[7] == (index != 20)
    assert (found.std[7, 1:] < 0.3 * single.std[7, 1:]).all()
    assert (abs(found.f - array.f)[7, 1:] < 4 * found.std[7, 1:]).all()


def test_a_chain_whose_gain_drops_states_its_new_error_at_once():
    rng = np.random.default_rng(8)
    array, tracker = Array.band(rng, 8, 64), tddcal.Tracker()
    noise_var = array.noise_var(18)
    for _ in range(20):
        tracker.update(tddcal.calibrate(array.observe(rng, noise_var), "aml", noise_var))
    weaker = Array(array.t * np.where(np.arange(8) == 3, 0.3j, 1), array.r, array.coupling)
    single = tddcal.calibrate(weaker.observe(rng, noise_var), "aml", noise_var)
    found = tracker.update(single)
    assert [finding.antenna for finding in found.findings] == [3]
    assert np.median(found.std[:, 3] / single.std[:, 3] * abs(single.f / found.f)[:, 3]) > 0.9
