# SPDX-License-Identifier: GPL-3.0-or-later
"""What the rows of Y cannot show, and the stacker must therefore pass on."""
import numpy as np
import pytest

from gnuradio import tddcal
from numpy_array import Array, rounds_in, stack


def test_a_delay_longer_than_the_fft_is_right_between_the_rows(cli):
    plan = tddcal.Schedule(4)
    array = Array(plan, snr_db=40)
    array.rx_delay += [0, 700, 0, 300]
    array.tx_delay += [0, 0, 90, 0]
    tddcal.save("cal.json", tddcal.solve(rounds_in(stack(plan, array.receive(after=2000)))[0]))

    assert cli("export", "cal.json", "-o", "fine.npz", "--fft-size", 4096,
               "--sample-rate", plan.sample_rate).status == 0
    export = np.load("fine.npz")
    inside = export["measured"].all(axis=1)
    t, r = array.chains(export["frequencies"][inside] / plan.sample_rate)
    assert abs(export["f"][inside] / (t / r / (t / r)[0]).T - 1).max() < 0.01

    with pytest.raises(ValueError, match="antenna 1's correction is a shift of about"):
        tddcal.StreamCorrector(4, "receive").load(tddcal.load("cal.json"))


@pytest.mark.parametrize("image_db", [-25, -15])
def test_images_of_images_stay_within_the_stated_error(image_db):
    plan, ratios = tddcal.Schedule(8), []
    for seed in range(4):
        array = tddcal.Simulator(tddcal.Coupling("rayleigh", 8, seed=seed), schedule=plan,
                                 snr_db=35, seed=seed)
        array.set_faults([tddcal.Fault("iq_image", value=image_db)])
        tracker = tddcal.Tracker()
        for observation in rounds_in(stack(plan, array.transmit(np.tile(plan.waveform(), 10)))):
            found = tracker.update(tddcal.solve(observation))
        # Two images add to between nothing and twice the amplitude of one.
        assert 0 < observation.lasting_var < 4 * 10 ** (image_db / 5)
        ratios.append(np.mean(abs(found.f - array.true_f(plan.frequencies)) ** 2)
                      / np.mean(found.std ** 2))
    assert 10 * np.log10(np.mean(ratios)) < 1
