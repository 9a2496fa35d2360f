# SPDX-License-Identifier: GPL-3.0-or-later
"""Calibrates a simulated array through the blocks, and compares the beams that result."""
from typing import Any

import numpy as np
from gnuradio import gr, tddcal

from ..mailbox import mailbox
from .users import Users, sinr, zero_forcing

PERFECT, CALIBRATED, ARGOS, UNCALIBRATED = (
    "Perfect knowledge", "This module", "Reference-antenna ratio (Argos)", "Uncalibrated")


def calibrate_once(schedule: Any, array: Any) -> tuple[Any, Any, Any]:
    """This module's estimate of one round and its report, and Argos's estimate of that round."""
    graph = gr.top_block()
    scheduler, stacker = tddcal.pilot_scheduler(schedule, rounds=1), tddcal.signal_stacker(schedule)
    for antenna in range(schedule.antennas):
        graph.connect((scheduler, antenna), (array, antenna), (stacker, antenna))
    calibrator, argos = tddcal.calibrator(), tddcal.calibrator("argos")
    monitor, status = tddcal.crb_monitor(), mailbox("status")
    graph.msg_connect(stacker, "observation", calibrator, "observation")
    graph.msg_connect(stacker, "observation", argos, "observation")
    graph.msg_connect(stacker, "status", status, "status")
    graph.msg_connect(calibrator, "estimate", monitor, "estimate")
    graph.run()
    if calibrator.latest() is None:
        why = tddcal.read_status(status.messages[0]).text if status.messages else "none was found"
        raise ValueError(f"the round of pilots was not used: {why}; raise --snr")
    return calibrator.latest(), monitor.latest(), argos.latest()


def compare_beams(users: Users, array: Any, estimate: Any, argos: Any,
                  snr_db: float) -> dict[str, np.ndarray]:
    """SINR in dB, as (subcarriers, users), for each way of knowing the downlink."""
    uplink, downlink = users.uplink(array), users.downlink(array)
    beams = {PERFECT: zero_forcing(downlink), CALIBRATED: zero_forcing(uplink, estimate),
             ARGOS: zero_forcing(uplink * argos.f[:, None, :]), UNCALIBRATED: zero_forcing(uplink)}
    is_served = beams[CALIBRATED].any(axis=(1, 2))  # the precoder mutes unmeasured subcarriers
    return {name: 10 * np.log10(sinr(downlink, weights, snr_db)[is_served])
            for name, weights in beams.items()}
