# SPDX-License-Identifier: GPL-3.0-or-later
"""64 antennas in 12 slots, from samples to coefficients."""
import numpy as np
import pytest
from array_model import misalignment_db
from numpy_array import rounds_in, stack

from gnuradio import tddcal


def misalignment_bound_db(array, plan):
    """The norm-constrained CRB is orthogonal to f, so its trace is the misalignment's."""
    hertz = plan.frequencies[2::5]
    traces = [np.trace(tddcal.crb(f, h, array.noise_var, plan.groups, plan.pilots, "npc")).real
              / np.sum(abs(f) ** 2) for f, h in zip(array.true_f(hertz), array.channel(hertz))]
    return 10 * np.log10(np.mean(traces))


@pytest.mark.parametrize("model, grouping",
                         [("rayleigh", "fewest"), ("panel", "fewest-interleaved")])
def test_the_bound_is_reached(model, grouping):
    plan = tddcal.Schedule(64, grouping=grouping)
    array = tddcal.Simulator(tddcal.Coupling(model, 64, seed=1), schedule=plan, snr_db=50, seed=1)
    rounds = rounds_in(stack(plan, array.transmit(np.tile(plan.waveform(), 2))))
    assert plan.slots == 12 and len(rounds) == 2
    truth, bound = array.true_f(plan.frequencies), misalignment_bound_db(array, plan)
    truth /= np.linalg.norm(truth, axis=1, keepdims=True)
    error = misalignment_db(np.vstack([tddcal.solve(one, "aml").f for one in rounds]),
                            np.tile(truth, (2, 1)))
    pooled = misalignment_db(tddcal.solve(rounds[0]).f, truth)
    print(f"{model}: bound {bound:.1f} dB, aml {error:.1f} dB, sbl {pooled:.1f} dB")
    assert abs(error - bound) < 1 and pooled < bound
