# SPDX-License-Identifier: GPL-3.0-or-later
"""The Calibration Display, without a screen."""
import itertools
import time

import numpy as np
import pmt
import pytest
from gnuradio import tddcal
from PyQt5 import QtWidgets
from radio_helpers import SUBCARRIERS


@pytest.fixture(scope="module")
def application():
    return QtWidgets.QApplication(["", "-platform", "offscreen"])


@pytest.fixture
def display(application):
    return tddcal.calibration_display()


def show(display, message):
    display.keep(message)
    display.refresh()
    return display.banner.text()


def draw_figure(display):
    figure = display.widget.findChildren(QtWidgets.QWidget)[-1].figure
    figure.canvas.draw()
    return figure, {each.get_ylabel(): each for each in figure.axes}


def calibrated(antennas, *faults):
    array = tddcal.Simulator(tddcal.Coupling("panel", antennas), skew=0, echoes=0)
    array.set_faults(faults)
    return tddcal.solve(array.observe(SUBCARRIERS[::8])), array.true_f([0])[0]


@pytest.mark.parametrize("antennas", [4, 16, 64])
def test_it_draws_the_truth_and_nothing_overlaps(display, antennas):
    estimate, truth = calibrated(antennas)
    text = show(display, tddcal.to_message(estimate, tddcal.assess(estimate)))
    assert text.startswith(f"Calibrated: all {antennas}")
    figure, axes = draw_figure(display)
    assert axes["Receiving antenna"].get_xlim() == (-0.5, antennas - 0.5)
    assert axes["Receiving antenna"].get_ylim() == (antennas - 0.5, -0.5)
    phase, gain = (axes[label].containers[0][0].get_ydata().astype(float)
                   for label in ("Phase (deg)", "Gain (dB)"))
    np.testing.assert_allclose(10 ** (gain / 20) * np.exp(1j * np.radians(phase)), truth, rtol=0.03)
    boxes = [each.get_tightbbox(figure.canvas.get_renderer()) for each in figure.axes]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_age_keeps_counting_between_messages(display, monkeypatch):
    estimate, _ = calibrated(4)
    show(display, tddcal.to_message(estimate))
    assert display.age_label.text().endswith("unknown")
    estimate.stamp.unix_time = 1e9
    display.keep(tddcal.to_message(estimate))
    for age_s, expected in (3, "3.0 s"), (600, "10.0 min"), (9000, "2.5 h"):
        monkeypatch.setattr(time, "time", lambda: 1e9 + age_s)
        display.refresh()
        assert display.age_label.text().endswith(expected)


def test_drift_is_drawn_against_time(display):
    estimate, _ = calibrated(4)
    for index in range(5):
        estimate.stamp.unix_time = 1e9 + 3600 * index
        show(display, tddcal.to_message(estimate))
        estimate.f = estimate.f * np.exp(1j * np.radians([0, 0, 60, 0]))
    axes = draw_figure(display)[1]["Drift (deg)"]
    assert axes.get_xlabel() == "Time (h)" and axes.get_title().endswith("antenna 2")
    np.testing.assert_allclose(axes.lines[2].get_xydata(), np.outer(range(5), [1, 60]), atol=1e-3)


def test_alarms_and_bad_messages(display):
    estimate, _ = calibrated(8, tddcal.Fault("deaf_receiver", 2))
    assert show(display, tddcal.to_message(estimate)).startswith("ALARM")
    estimate.invalid_reason = "<b>retuned"
    assert show(display, tddcal.to_message(estimate)) == "ALARM. Not calibrated: <b>retuned"
    for junk in pmt.PMT_NIL, pmt.cons(pmt.make_dict(), pmt.make_c32vector(3, 0)):
        show(display, junk)
    assert (display.shown, display.refused) == (2, 2)
