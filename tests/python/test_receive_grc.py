# SPDX-License-Identifier: GPL-3.0-or-later
"""The Schedule variable in each of its forms, and the receive blocks, through grcc."""
import subprocess
import sys

import yaml

from gnuradio import tddcal

SCHEDULES = {"schedule": dict(antennas="5", grouping="orthogonal", group_size="2"),
             "given": dict(grouping="given", groups="[[0, 2], [1]]", fft_size="128")}


def block(kind, name, **parameters):
    return {"id": kind, "name": name, "parameters": parameters,
            "states": {"coordinate": [0, 0], "rotation": 0, "state": "enabled"}}


def test_the_generated_program_builds_every_block(tmp_path):
    tddcal.Schedule(7).save(tmp_path / "plan.json")
    array = tddcal.Simulator(tddcal.Coupling("rayleigh", 5))
    tddcal.save(tmp_path / "old.json", tddcal.solve(array.observe([0.0, 1e3]), "aml"))
    schedules = SCHEDULES | {"saved": dict(grouping="file", file=str(tmp_path / "plan.json"))}
    graph = {
        "options": {"parameters": {"id": "chain", "generate_options": "no_gui"},
                    "states": block("", "")["states"]},
        "blocks": [
            block("variable", "samp_rate", value="2e6"),
            *(block("variable_tddcal_schedule", name, **kw) for name, kw in schedules.items()),
            block("blocks_null_source", "air", num_outputs="2"),
            block("tddcal_signal_stacker", "stacker", receivers="[4, 1]", carrier="1e9"),
            block("tddcal_merge", "merge"), block("tddcal_calibrator", "calibrator"),
            block("tddcal_crb_monitor", "monitor"), block("tddcal_calibration_sink", "sink"),
            block("tddcal_calibration_source", "source", file="old.json", follow="True")],
        "connections": [
            ["air", "0", "stacker", "0"], ["air", "1", "stacker", "1"],
            ["stacker", "observation", "merge", "observation"],
            ["merge", "observation", "calibrator", "observation"],
            ["merge", "observation", "source", "observation"],
            ["calibrator", "estimate", "monitor", "estimate"],
            ["source", "estimate", "monitor", "estimate"],
            ["monitor", "report", "sink", "estimate"]],
        "metadata": {"file_format": 1}}
    (tmp_path / "chain.grc").write_text(yaml.safe_dump(graph))
    made = subprocess.run(["grcc", "chain.grc"], cwd=tmp_path, capture_output=True, text=True)
    assert made.returncode == 0, made.stdout + made.stderr
    probe = ("from chain import chain; c = chain();"
             "print(c.schedule.groups, c.schedule.sample_rate, c.given.fft_size, c.saved.antennas)")
    said = subprocess.check_output([sys.executable, "-c", probe], cwd=tmp_path, text=True)
    assert said.strip() == "[[0, 1], [2, 3], [4]] 2000000.0 128 7"
