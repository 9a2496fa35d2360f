# SPDX-License-Identifier: GPL-3.0-or-later
import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest

from gnuradio import tddcal

MATRICES = "f std bound link_snr link_misfit channel".split()
VECTORS = "converged usable part frequencies noise_var row_misfit".split()


def full_estimate(rows=5, antennas=4):
    """Every member set, with a dead last antenna and the values that JSON lacks."""
    rng = np.random.default_rng(1)
    est = tddcal.Estimate()
    est.f = np.exp(rng.normal(size=(rows, antennas)) * (0.1 + 1j))
    est.std, est.bound = rng.random((2, rows, antennas))
    est.f[:, -1], est.std[:, -1] = 0, np.inf
    est.usable = np.arange(antennas) < antennas - 1
    est.part = est.usable - 1
    est.converged = np.arange(rows) != 2
    est.frequencies = np.arange(rows) * 15e3 - 30e3
    est.noise_var, est.row_misfit = rng.random(antennas), rng.random(rows)
    est.link_snr, est.link_misfit = rng.random((2, antennas, antennas))
    est.link_misfit[0, :2] = np.nan, -np.inf
    est.channel = 1j * rng.random((antennas, antennas))
    est.layout = tddcal.Grouping([[m] for m in range(antennas)])
    est.method, est.reference, est.rounds, est.misfit = "aml", 1, 7, np.nan
    est.findings = [tddcal.Finding("dead_antenna", antennas - 1, text='"Süd" is dead')]
    est.setup = tddcal.RadioSetup(2.4e9, 1e7, [f"é{m}" for m in range(antennas)])
    est.stamp.index, est.stamp.unix_time = 2**63 + 1, 1.7e9 + 0.25
    return est


@pytest.fixture
def saved(tmp_path):
    tddcal.save(tmp_path / "étalon 1.json", full_estimate())
    return tmp_path / "étalon 1.json"


def test_every_member_round_trips_exactly_as_strict_json(saved):
    est, back = full_estimate(), tddcal.load(saved)
    for name in MATRICES + VECTORS + ["method", "reference", "rounds", "misfit"]:
        np.testing.assert_array_equal(getattr(back, name), getattr(est, name), name)
    assert back.layout == est.layout and back.findings[0].text == '"Süd" is dead'
    assert (back.setup.carrier, back.setup.antenna_map) == (2.4e9, est.setup.antenna_map)
    assert (back.stamp.index, back.stamp.unix_time) == (2**63 + 1, 1.7e9 + 0.25)
    document = json.loads(saved.read_bytes(), parse_constant=pytest.fail)
    assert document["convention"].startswith("f = t / r")


def test_a_file_saved_again_by_an_editor_reads_the_same(saved):
    text = json.dumps(json.loads(saved.read_bytes()), indent="\t", sort_keys=True)
    saved.write_text(text, encoding="utf-8-sig", newline="\r\n")
    np.testing.assert_array_equal(tddcal.load(saved).f, full_estimate().f)


@pytest.mark.parametrize("key, value, message", [
    ("version", 2, "version 2 is newer"),
    ("format", "other", "not a calibration"),
    ("convention", "f = r / t", "convention"),
    ("reference", 4, "from 0 to 3"),
    ("reference", 0.5, "whole number"),
    ("reference", 2**32, "whole number"),
    ("usable", [True] * 4, "not zero where it is usable"),
    ("usable", [True], '"usable" has 1 entries'),
    ("std", [[1.0], [1.0, 2.0]], "one row has 2"),
    ("frequencies", ["NaN"] * 5, "finite"),
    ("frequencies", ["1,5"] * 5, "expected a number"),
    ("setup", {}, '"carrier" is missing'),
])
def test_bad_contents_are_refused_by_name(saved, key, value, message):
    saved.write_text(json.dumps(json.loads(saved.read_bytes()) | {key: value}))
    with pytest.raises(ValueError, match=f"étalon 1.json.*{message}"):
        tddcal.load(saved)


@pytest.mark.parametrize("contents, message", [
    (b'{"format": "tddcal-cal', "cut off"), (b"", "empty"), (b"\xff\xfe{\0", "UTF-8"),
    (b"[1e999]", "range"), (b"[" * 10**5 + b"]" * 10**5, "not a calibration")],
    ids=["truncated", "empty", "utf-16", "overflow", "deep"])
def test_what_is_not_json_is_refused(saved, contents, message):
    saved.write_bytes(contents)
    with pytest.raises(ValueError, match=message):
        tddcal.load(saved)


def test_system_faults_are_os_errors_that_name_the_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent.json"):
        tddcal.load(tmp_path / "absent.json")
    with pytest.raises(FileNotFoundError, match="cal.json"):
        tddcal.save(tmp_path / "absent" / "cal.json", full_estimate())
    with pytest.raises(IsADirectoryError):
        tddcal.save(tmp_path, full_estimate())


def test_saving_follows_a_link_and_keeps_permissions(saved):
    link = saved.with_name("latest.json")
    link.symlink_to(saved)
    saved.chmod(0o640)
    tddcal.save(link, full_estimate(rows=3))
    assert link.is_symlink() and saved.stat().st_mode & 0o777 == 0o640
    assert len(tddcal.load(saved).f) == 3


def test_a_failed_draft_leaves_no_trace(saved):
    before = saved.read_bytes()
    with pytest.raises(KeyError), tddcal.FileReplacement(saved) as draft:
        draft.write_text("half")
        raise KeyError
    assert saved.read_bytes() == before and os.listdir(saved.parent) == [saved.name]


def saver(saved, body):
    prelude = "import sys; from gnuradio import tddcal; p = sys.argv[1]; est = tddcal.load(p)\n"
    return subprocess.Popen([sys.executable, "-c", prelude + body, saved], text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def test_a_full_disk_leaves_the_old_file_whole(saved):
    before = saved.read_bytes()
    with saver(saved, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))\n"
                      "est.rounds = 8; tddcal.save(p, est)") as process:
        assert "File too large" in process.communicate()[1]
    assert saved.read_bytes() == before and os.listdir(saved.parent) == [saved.name]


def test_a_kill_while_saving_leaves_the_old_file_whole(saved):
    tddcal.save(saved, full_estimate(rows=300, antennas=16))
    before = saved.read_bytes()
    with saver(saved, "while True: tddcal.save(p, est)") as process:
        deadline = time.monotonic() + 60
        while not (writing := len(os.listdir(saved.parent)) > 1) and time.monotonic() < deadline:
            pass
        process.kill()
    assert writing and saved.read_bytes() == before


def test_a_setup_fits_unless_something_known_differs():
    saved = tddcal.RadioSetup(2.4e9, 1e7, ["a", "b"], [10, 10], [20, 20])
    assert tddcal.setup_mismatch(saved, tddcal.RadioSetup()) == ""
    assert tddcal.setup_mismatch(saved, tddcal.RadioSetup(2.4e9 + 2, 1e7 + 1e-3)) == ""
    for change, word in [({"carrier": 2.4001e9}, "carrier"), ({"sample_rate": 5e6}, "rate"),
                         ({"antenna_map": ["b", "a"]}, "map"), ({"tx_gain_db": [10, 11]}, "trans"),
                         ({"rx_gain_db": [20]}, "receive")]:
        assert word in tddcal.setup_mismatch(saved, tddcal.RadioSetup(**change))
