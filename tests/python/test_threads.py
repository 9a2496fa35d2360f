# SPDX-License-Identifier: GPL-3.0-or-later
"""Objects that several Python threads use at once, while their calls release the GIL."""
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from radio_helpers import calibration_of, chains

from gnuradio import tddcal

PLANNER_RACE = """
from concurrent.futures import ThreadPoolExecutor
from gnuradio import fft, tddcal
schedule = tddcal.Schedule(4)
simulator = tddcal.Simulator(tddcal.Coupling("rayleigh", 4), schedule=schedule)
estimate = tddcal.solve(simulator.observe(schedule.frequencies))
block = tddcal.apply_calibration(4, "receive")
with ThreadPoolExecutor() as pool:
    loading = pool.submit(lambda: [block.set_calibration(estimate) for _ in range(1500)])
    while not loading.done():
        for size in (64, 96, 128, 200, 256):
            fft.fft_vcc(size, True, [])
    loading.result()
"""


def run_together(first, second, count):
    """Calls each `count` times, on two threads, and returns the results of the second."""
    with ThreadPoolExecutor() as pool:
        results = [pool.submit(lambda call=call: [call() for _ in range(count)])
                   for call in (first, second)]
    return [future.result() for future in results][1]


def test_fftw_planner_is_shared_with_gr_fft():
    assert subprocess.run([sys.executable, "-c", PLANNER_RACE], timeout=600).returncode == 0


def test_stream_corrector_is_loaded_while_it_processes():
    estimate, corrector = calibration_of(chains(range(16))), tddcal.StreamCorrector(16, "receive")
    samples = np.full((16, 10000), 0.1, np.complex64)
    corrector.load(estimate)
    corrector.process(samples)
    expected = corrector.process(samples)
    errors = run_together(lambda: corrector.load(estimate),
                          lambda: abs(corrector.process(samples) - expected).max(), 50)
    assert max(errors) < 1e-5


def test_tracker_and_session_count_every_round():
    frequencies = np.linspace(-4e6, 4e6, 200)
    observation = tddcal.Simulator(tddcal.Coupling("rayleigh", 8)).observe(frequencies)
    estimate = tddcal.solve(observation)
    tracker, session = tddcal.Tracker(), tddcal.CalibrationSession()
    run_together(*[lambda: (tracker.update(estimate), session.add_round(observation))] * 2, 50)
    assert tracker.update(estimate).rounds == 101 and session.get_calibration().rounds == 100


def test_simulator_is_changed_while_it_transmits():
    coupling, samples = tddcal.Coupling("rayleigh", 4), np.ones((4, 20000), np.complex64)
    simulator = tddcal.Simulator(coupling, snr_db=np.inf)
    expected = simulator.transmit(samples)
    errors = run_together(lambda: (simulator.set_coupling(coupling), simulator.transmit(samples)),
                          lambda: abs(simulator.transmit(samples) - expected)[:, 2000:].max(), 30)
    assert max(errors) < 1e-4


def test_estimate_is_assigned_to_while_it_is_read():
    estimate, grid = calibration_of(chains(range(16))), np.linspace(-3e6, 3e6, 500)
    f, (expected, _) = estimate.f.copy(), tddcal.interpolate(estimate, grid)

    def reassign():
        estimate.f = f
        np.zeros_like(f)  # reuses the memory that the assignment has freed
    results = run_together(reassign, lambda: tddcal.interpolate(estimate, grid)[0], 200)
    assert all(np.array_equal(result, expected) for result in results)
