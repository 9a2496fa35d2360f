# SPDX-License-Identifier: GPL-3.0-or-later
"""The installed copy, as the shell, GRC and another CMake project meet it."""
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from gnuradio.tddcal import build_info

PREFIX = build_info.DATA.parents[1]


def run(*words, **options):
    return subprocess.run(list(map(str, words)), text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, timeout=300, **options)


def test_the_doctor_prints_fixes_that_work(tmp_path):
    bare = {name: value for name, value in os.environ.items()
            if name not in ("PYTHONPATH", "GRC_BLOCKS_PATH")}
    first = run("tddcal", "doctor", env=bare, cwd=tmp_path)
    fixes = re.findall(r"fix: .*(export .*)", first.stdout)
    assert first.returncode == bool(fixes) and first.stdout.count("FAIL") == len(fixes)
    second = run("sh", "-c", "\n".join([*fixes, "tddcal doctor"]), env=bare, cwd=tmp_path)
    assert second.returncode == 0 and re.search("ok +Calibration", second.stdout), second.stdout


@pytest.mark.parametrize("setting", [None, "GRC_BLOCKS_PATH", "GR_CONF_GRC_LOCAL_BLOCKS_PATH",
                                     "GR_CONF_GRC_GLOBAL_BLOCKS_PATH"])
def test_the_doctor_and_grc_agree_on_whether_the_blocks_are_found(setting, tmp_path):
    """GNU Radio 3.10.5 obeys the last setting, while 3.10.12 looks under its prefix instead."""
    environment = {name: value for name, value in os.environ.items() if name != "GRC_BLOCKS_PATH"}
    environment |= {setting: str(build_info.DATA / "grc")} if setting else {}
    example = build_info.DATA / "examples" / "tddcal" / "headless.grc"
    run("grcc", "-o", tmp_path, example, env=environment)
    compiles = any("tddcal." in program.read_text() for program in tmp_path.glob("*.py"))
    verdict = re.search(r"(\w+) +GRC blocks", run("tddcal", "doctor", env=environment).stdout)
    assert verdict[1] == ("ok" if compiles else "FAIL")


def test_the_doctor_notices_blocks_that_do_not_load(tmp_path):
    copy = shutil.copytree(PREFIX, tmp_path / "moved here", symlinks=True) if (
        PREFIX.name in ("install", "stage")) else pytest.skip("the prefix holds other software")
    assert re.search("ok +pybind11", run(copy / "bin" / "tddcal", "doctor").stdout)
    next(copy.rglob("_blocks*.so")).write_bytes(b"")
    assert re.search("FAIL pybind11.*\n.*fix:", run(copy / "bin" / "tddcal", "doctor").stdout)
    next(copy.rglob("_core*.so")).write_bytes(b"")
    assert "build and install gr-tddcal again" in run(copy / "bin" / "tddcal", "doctor").stdout


@pytest.mark.parametrize("layer", ["core", "blocks"])
def test_an_outside_project_links_and_calibrates(layer, repository, tmp_path):
    hidden = ["-DCMAKE_DISABLE_FIND_PACKAGE_Gnuradio=ON"] if layer == "core" else []
    for step in (["-S", repository / "tests" / "consumer", "-B", tmp_path, "-G", "Ninja",
                  f"-DLAYER={layer}", f"-DCMAKE_PREFIX_PATH={PREFIX}", *hidden],
                 ["--build", tmp_path]):
        done = run("cmake", *step)
        assert done.returncode == 0, done.stdout
    f = np.loadtxt(run(tmp_path / "calibrate").stdout.splitlines()) @ [1, 1j]
    np.testing.assert_allclose(f, [1, 2j, -0.5, 1 + 1j], atol=1e-3)
    if layer == "blocks":
        assert run(tmp_path / "block").stdout == "4\n"


def test_cmake_stops_on_another_pybind11_release(repository, tmp_path):
    (tmp_path / "pybind11Config.cmake").touch()
    (tmp_path / "pybind11ConfigVersion.cmake").write_text("set(PACKAGE_VERSION 2.4.3)")
    (tmp_path / "gnuradio-config-info").symlink_to(shutil.which("gnuradio-config-info"))
    done = run("cmake", "-S", repository, "-B", tmp_path / "build", "-G", "Ninja",
               f"-Dpybind11_DIR={tmp_path}", f"-DPYTHON_EXECUTABLE={build_info.PYTHON}",
               f"-DGNURADIO_CONFIG_INFO={tmp_path / 'gnuradio-config-info'}")  # outside conda
    assert done.returncode and re.search(r"pybind11 2\.4\.3 in.*does\s+not\s+match", done.stdout,
                                         re.DOTALL), done.stdout


def test_uninstall_removes_the_module_and_nothing_else(repository, tmp_path):
    package = tmp_path / "é p" / "gnuradio" / "tddcal"
    ours = [package / "cli" / "a.py", package / "b.py", package.parent / "tddcal_x.block.yml"]
    for file in [*ours, package / "cli" / "__pycache__" / "a.pyc", package.parent / "other.py"]:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    (tmp_path / "install_manifest.txt").write_text("\n".join(map(str, ours)), encoding="utf-8")
    assert run("cmake", "-P", repository / "cmake" / "Uninstall.cmake", cwd=tmp_path).stdout == ""
    assert os.listdir(package.parent) == ["other.py"]
