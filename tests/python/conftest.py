# SPDX-License-Identifier: GPL-3.0-or-later
from pathlib import Path
from types import SimpleNamespace

import pytest

from gnuradio.tddcal.cli import main


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def shared_data(repository):
    """Other people's data, which is kept beside the repository and never in it."""
    folder = repository.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is absent")
    return folder


@pytest.fixture(autouse=True)
def floating_point_mode_is_left_alone():
    """Some VOLK kernels leave the caller's thread flushing subnormal numbers to zero."""
    yield
    assert float("1e-308") / 1000 > 0


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs `tddcal WORDS...` in this process, in a scratch folder; gives .status, .out, .err."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        capsys.readouterr()
        status = main([str(word) for word in words])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run
