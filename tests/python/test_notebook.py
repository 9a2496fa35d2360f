# SPDX-License-Identifier: GPL-3.0-or-later
"""The Python interface as an interactive session uses it."""
import ast
import copy
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gnuradio import tddcal
from gnuradio.tddcal import _blocks, _core
from matplotlib.figure import Figure
from radio_helpers import white

STATEFUL_CLASSES = {"Tracker", "Stacker", "Merger", "CalibrationSession", "FileReplacement",
                    "Simulator", "StreamCorrector", "Precoder"}
F = np.array([1, 2j, -0.5, 1 + 1j])
HZ = np.linspace(-1e6, 1e6, 20)
Y = np.exp(1j * np.outer(range(1, 5), range(1, 5))) * F + 1e-3 * white((20, 4, 4))


@pytest.fixture(scope="module")
def instances(tmp_path_factory):
    directory, schedule = tmp_path_factory.mktemp("values"), tddcal.Schedule(4, grouping="argos")
    coupling = tddcal.Coupling("panel", 4, seed=3)
    array, stacker = tddcal.Simulator(coupling, schedule=schedule), tddcal.Stacker(schedule)
    event, = stacker.push(array.transmit(schedule.waveform())) + stacker.flush()
    estimate = tddcal.calibrate(Y, "vb", history=True, frequencies=HZ, carrier=1e9, names=[*"abcd"])
    (directory / "a.s1p").write_text("# Hz RI\n1 0.5 0.25")
    return {type(value).__name__: value for value in [
        schedule, schedule.layout, schedule.segments[1], coupling, array, stacker, event,
        event.part, event.observation, event.levels, event.stamp, estimate, estimate.setup,
        tddcal.assess(estimate), tddcal.Finding("jammed_link", 1, 2, "text"),
        tddcal.ObservationInfo(schedule.layout), tddcal.DeviceTime(2**40, 0.25),
        tddcal.read_touchstone(directory / "a.s1p"), tddcal.Fault("tone", 1, 3, frequency=1e5),
        tddcal.CalibrationTable([estimate]), tddcal.Link(schedule, 3, carriers=[-3, 5]),
        tddcal.Tracker(), tddcal.Merger(schedule), tddcal.CalibrationSession(),
        tddcal.FileReplacement(directory / "x"), tddcal.StreamCorrector(2, "receive"),
        tddcal.Precoder(4, 2, HZ)]}


def list_public_classes():
    return [name for name, value in vars(_core).items()
            if isinstance(value, type) and name[0] != "_"]


def expand(value):
    """A value's properties, recursively."""
    if isinstance(value, list):
        return [expand(item) for item in value]
    if type(value).__module__ != _core.__name__:
        return value
    return {name: expand(getattr(value, name)) for name in dir(value)
            if isinstance(getattr(type(value), name), property)} | (
        {"at": value.at(HZ)} if isinstance(value, tddcal.Coupling) else {})


@pytest.mark.parametrize("name", list_public_classes())
def test_every_class_has_a_short_repr(instances, name):
    text = repr(instances[name])
    assert text.startswith(f"<{name}: ") and " at 0x" not in text and len(text) < 250


def test_blocks_and_incomplete_estimates_have_a_repr():
    assert repr(tddcal.calibrator()).startswith("<calibrator block")
    assert [name for name, value in vars(_blocks).items() if isinstance(value, type)
            and value.__repr__ is object.__repr__] == []
    assert "unusable" in repr(tddcal.Estimate()) and tddcal.Estimate()._repr_html_() is None


@pytest.mark.parametrize("name", sorted({*list_public_classes()} - STATEFUL_CLASSES))
def test_value_classes_pickle_and_copy(instances, name):
    value = instances[name]
    clones = [pickle.loads(pickle.dumps(value, protocol)) for protocol in (0, 5)]
    for clone in *clones, copy.copy(value), copy.deepcopy(clones[0]):
        assert type(clone) is type(value) and clone is not value
        np.testing.assert_equal(expand(clone), expand(value))


def test_copy_of_an_estimate_shares_no_array(instances):
    clone = copy.copy(instances["Estimate"])
    clone.f[:] = 0
    assert instances["Estimate"].f.all()


def test_plot_and_html_show_the_truth():
    estimate = tddcal.calibrate(Y, frequencies=HZ + 1e9, carrier=1e9, names=["<b>", *"bcd"])
    gains, phases = estimate.plot(Figure()).axes[:2]
    for antenna, f in enumerate(F):
        np.testing.assert_allclose(gains.lines[antenna].get_xdata(), HZ / 1e6, atol=1e-9)
        np.testing.assert_allclose(10 ** (gains.lines[antenna].get_ydata() / 20) * np.exp(
            1j * np.radians(phases.lines[antenna].get_ydata())), f, atol=0.01)
    page = estimate._repr_html_()
    assert "<td>6.02</td>" in page and "&lt;b&gt;" in page and "1000 MHz" in page


@pytest.mark.parametrize("name, value", [
    ("method", 3), ("reference", "0"), ("reference", 1.5), ("threads", 2**40), ("groups", [0, 1]),
    ("noise_var", "low"), ("names", "abcd"), ("names", ["a"]), ("carrier", "2.4 GHz"),
    ("carrier", -1), ("initial", "x"), ("constraint", None), ("tolerance", None)])
def test_wrong_argument_gets_a_short_error_that_names_it(name, value):
    with pytest.raises((TypeError, ValueError), match=f"^{name} [^\n]{{10,130}}$"):
        tddcal.calibrate(Y, **{name: value})


def test_one_call_does_what_each_command_does(cli):
    cli("pilots", "--antennas", 4, "--rounds", 2, "-o", "tx")
    cli("simulate", "tx", "-o", "rx")
    cli("calibrate", "rx", "-o", "cal.json", "--report", "expected.html")
    cli("export", "cal.json", "-o", "expected.csv", "--as", "1/f", "--fft-size", 16)
    result = tddcal.calibrate_file("rx", tddcal.Schedule(4))
    tddcal.write_report("actual.html", pickle.loads(pickle.dumps(result)))
    tddcal.export("actual.csv", result.estimate, "1/f", fft_size=16)
    for suffix in "html", "csv":
        with open(f"actual.{suffix}") as actual, open(f"expected.{suffix}") as expected:
            assert actual.read() == expected.read()


def test_installed_stubs_let_mypy_catch_a_wrong_call(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "mypy.ini").write_text("[mypy]\nignore_missing_imports = True\n")
    (tmp_path / "user.py").write_text(
        "from gnuradio import tddcal\n"
        "rounds: int = tddcal.calibrate_file('rx').estimate.rounds\n"
        "tddcal.precoder(tddcal.Schedule(4))\ntddcal.load('a').no_such_member\n")
    output = subprocess.run([sys.executable, "-m", "mypy", "user.py"], cwd=tmp_path, text=True,
                            capture_output=True).stdout
    assert [line[:9] for line in output.splitlines() if "error:" in line] == [
        "user.py:3", "user.py:4"], output


@pytest.mark.parametrize("module", [_core, _blocks])
def test_stubs_list_every_public_name(module):
    def list_names(nodes):
        return {getattr(node, "name", None) or node.target.id: node for node in nodes
                if isinstance(node, (ast.ClassDef, ast.FunctionDef, ast.AnnAssign))}

    def select_public(names):
        return {name for name in names if name[0] != "_"}

    stub = Path(module.__file__).with_name(module.__name__.rpartition(".")[2] + ".pyi")
    declared = list_names(ast.parse(stub.read_text()).body)
    assert select_public(declared) == select_public(vars(module))
    for name, node in declared.items():
        if isinstance(node, ast.ClassDef) and hasattr(module, name):
            assert select_public(list_names(node.body)) == select_public(
                vars(getattr(module, name))), name
