# SPDX-License-Identifier: GPL-3.0-or-later
"""tddcal doctor: checks the installation or a radio, and prints the fix for whatever is wrong."""
import argparse
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from .. import _core, build_info, calibrate
from ..live.settings import CheckResult as Result
from ..live.settings import SetupLog
from ..text import printable
from . import options, radio_options

PACKAGE = Path(__file__).resolve().parents[1]
LIBRARIES = {"scipy": "scipy", "matplotlib": "matplotlib", "h5py": "h5py", "rich": "rich",
             "mako": "mako", "dateutil": "python-dateutil"}  # import name: conda's name
REBUILD = "delete the build folder, then build and install gr-tddcal again"


def last_line(done: subprocess.CompletedProcess[str]) -> str:
    lines = (done.stderr if done.returncode else done.stdout).strip().splitlines()
    return lines[-1] if lines else f"exit status {done.returncode}"


def ask_python(python: str, code: str) -> tuple[bool, str]:
    """Whether a new interpreter, as GRC would start it, ran the code; and its last line."""
    done = subprocess.run([python, "-c", code], capture_output=True, text=True, cwd="/")
    return done.returncode == 0, last_line(done)


def install_command(packages: dict[str, str]) -> str:
    """For packages given as {Debian's name: conda's name}."""
    if (Path(sys.prefix) / "conda-meta").is_dir():
        return "conda install -c conda-forge " + " ".join(packages.values())
    return "sudo apt-get install " + " ".join(packages)


def prepend(variable: str, folder: Path) -> str:
    return f'export {variable}={shlex.quote(str(folder))}"${{{variable}:+:${variable}}}"'


def interpreter() -> Result:
    worked, found = ask_python(sys.executable,
                               "from gnuradio import tddcal; print(tddcal.__path__[0])")
    if not worked:
        return Result("FAIL", f"{sys.executable} does not find the module: {found}",
                      prepend("PYTHONPATH", PACKAGE.parents[1]))
    if Path(found).resolve() != PACKAGE:
        return Result("FAIL", f"Python loads another copy, {found}, ahead of {PACKAGE}",
                      f"uninstall that copy, or {prepend('PYTHONPATH', PACKAGE.parents[1])}")
    default = shutil.which("python3")
    if default and not ask_python(default, "from gnuradio import tddcal")[0]:
        return Result("note", f"{default}, the first python3 on PATH, is not GNU Radio's",
                      f"run flowgraphs and scripts with {sys.executable}")
    return Result("ok", f"{sys.executable} loads {PACKAGE}")


def libraries() -> Result:
    missing = [name for name in LIBRARIES if find_spec(name) is None]
    if not missing:
        return Result("ok", ", ".join(LIBRARIES))
    return Result("FAIL", "missing " + ", ".join(missing),
                  install_command({f"python3-{name}": LIBRARIES[name] for name in missing}))


def pybind11() -> Result:
    """Versions may differ and still agree, so the test is whether the blocks load."""
    from gnuradio import gr

    built = f"built with {build_info.PYBIND11} for GNU Radio {build_info.GNURADIO}"
    worked, error = ask_python(sys.executable,
                               f"import sys; sys.path.insert(0, {str(PACKAGE.parents[1])!r}); "
                               "import gnuradio.tddcal._blocks")
    if worked:
        return Result("ok", f"{built}; the blocks load on {gr.version()}")
    return Result("FAIL", f"{built}, but on {gr.version()} the blocks do not load: {error}",
                  "install the pybind11 that `gnuradio-config-info --pybind` names, and the "
                  f"compiler that built GNU Radio; {REBUILD}")


def grc_search_path() -> list[Path]:
    """From the banner of GRC's own compiler, because the rules differ between 3.10 releases."""
    done = subprocess.run([sys.executable, "-c", "from gnuradio.grc.compiler import main; main()",
                           "no flowgraph"], capture_output=True, text=True, cwd="/")
    _, banner, paths = done.stdout.partition("Block paths:")
    if not banner:
        raise RuntimeError(f"GRC does not start: {last_line(done)}")
    return [Path(line[1:]).resolve() for line in paths.splitlines() if line.startswith("\t")]


def grc_blocks() -> Result:
    folder = build_info.DATA / "grc" / "blocks"
    blocks = list(folder.glob("tddcal_*.block.yml"))
    if not blocks:
        return Result("FAIL", f"{folder} holds none of the block definitions", REBUILD)
    if find_spec("gnuradio.grc") is None:
        return Result("note", "GRC is not installed", install_command({"gnuradio": "gnuradio-grc"}))
    # GRC searches each folder to any depth.
    if not any(folder.is_relative_to(path) for path in grc_search_path()):
        return Result("FAIL", f"GRC does not search {folder}", prepend("GRC_BLOCKS_PATH", folder))
    return Result("ok", f"{len(blocks)} blocks in {folder}")


def instruction_set() -> Result:
    return Result("ok", f"the solver runs on {_core.instruction_set()}")


def calibration() -> Result:
    """A noisy array whose f is known."""
    rng = np.random.default_rng(0)
    rows, antennas, noise = 32, 8, 1e-2
    f = np.exp(rng.normal(size=(rows, antennas)) * (0.1 + 1j))
    f /= f[:, :1]
    h, error = rng.normal(size=(2, rows, antennas, antennas, 2)) @ [1, 1j] / np.sqrt(2)
    found = calibrate((h + h.transpose(0, 2, 1)) * f[:, None] + noise * error)
    error_db = 10 * np.log10(np.mean(np.abs(found.f - f) ** 2))
    text = f"{antennas} antennas with {found.method}: error {error_db:.1f} dB"
    if found.converged.all() and error_db < -35:
        return Result("ok", text)
    return Result("FAIL", f"{text}, not under -35 dB", f"without -ffast-math, {REBUILD}")


CHECKS = {"Python": interpreter, "Libraries": libraries, "pybind11": pybind11,
          "GRC blocks": grc_blocks, "Vector unit": instruction_set, "Calibration": calibration}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The exit status is 1 if a check fails."
    radio = parser.add_argument_group(
        "radio", "With --radio, it checks that setup instead, and transmits nothing. The options "
                 "are those of tddcal live; a gain that is left out is set to its minimum.")
    radio.add_argument("--radio", choices=list(radio_options.BACKENDS))
    radio_options.add_radio_arguments(radio)
    options.add_schedule_arguments(parser)


def print_result(name: str, result: Result) -> None:
    print(f"{result.status:<5}{name:<13}{printable(result.text)}", flush=True)
    if result.fix:
        print(f"{'':<5}{'fix:':<13}{printable(result.fix)}", flush=True)


def check_installation() -> int:
    print(f"gr-tddcal {build_info.VERSION}; examples are in {build_info.DATA}/examples/tddcal")
    has_failed = False
    for name, check in CHECKS.items():
        try:
            result = check()
        except (ImportError, ValueError, RuntimeError) as error:
            result = Result("FAIL", str(error), f"reinstall GNU Radio; {REBUILD}")
        print_result(name, result)
        has_failed |= result.status == "FAIL"
    return int(has_failed)


def check_radio(args: argparse.Namespace) -> int:
    from ..live.stream_check import check_streaming  # these need the GNU Radio runtime
    from ..live.supervisor import Supervisor

    radio_options.require_options(args, ["frequency"])
    schedule = options.schedule_from(args)
    supervisor = Supervisor("doctor", args.timeout)

    def run_checks() -> int:
        log = SetupLog(continues_after_failure=True)
        radios = radio_options.open_hardware(args, schedule, log)
        if "Sample rate" in log.results and log.results["Sample rate"].status == "ok":
            log.run_step("Streaming", check_streaming, radios, schedule.sample_rate, supervisor)
        for name, result in log.results.items():
            print_result(name, result)
        return int(any(result.status == "FAIL" for result in log.results.values()))

    return supervisor.run_command(run_checks)


def run(args: argparse.Namespace) -> int:
    if args.radio:
        return check_radio(args)
    radio_options.reject_options(
        args, ["frequency", *radio_options.HARDWARE_OPTIONS, "schedule", *options.SCHEDULE_OPTIONS],
        "for a radio only; add --radio uhd or --radio soapy")
    return check_installation()
