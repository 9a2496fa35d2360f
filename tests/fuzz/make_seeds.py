# SPDX-License-Identifier: GPL-3.0-or-later
"""Writes one small valid file of each kind into the folder given, for the fuzzer to start from."""
import os
import sys
from pathlib import Path

import numpy as np

from gnuradio import tddcal

os.chdir(sys.argv[1])
tddcal.Schedule(3).save("schedule.json")
tddcal.Schedule(7, grouping="avalanche", period=1).save("groups.json")
tddcal.save("calibration.json", tddcal.calibrate(np.ones((3, 3), complex), noise_var=0.25))
Path("observation.json").write_text("""{"frequencies": [0], "noise_var": [1], "unseen_var": [],
"layout": {"groups": [[0], [1]], "pilots": []}, "left_out": [{"cause": "missing_link",
"antenna": 0, "slot": 1, "first_row": -1, "last_row": -1, "text": ""}], "setup": {"carrier": null,
"sample_rate": 1, "antenna_map": ["a", "b"], "tx_gain_db": [], "rx_gain_db": []},
"stamp": {"index": 0, "epoch": 0, "seconds": 0, "unix_time": "NaN"}}""")
Path("one.s2p").write_text("! note\n# MHz S DB R 50\n1 0 0 -3 9 -4 8 0 0\n2 0 0 -3 9 -4 8 0 0\n"
                           "1 2 0.5 30 0.2\n")
Path("two.ts").write_text("""[Version] 2.0\n# GHz S RI R 50\n[Number of Ports] 3
[Two-Port Data Order] 21_12\n[Number of Frequencies] 1\n[Reference] 50 50\n50
[Matrix Format] Lower\n[Begin Information]\n[End Information]\n[Network Data]
1 0 0\n1 2 0 0\n3 4 5 6 0 0\n[Noise Data]\n[End]\n""")
