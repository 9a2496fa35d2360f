# SPDX-License-Identifier: GPL-3.0-or-later
"""tddcal live: calibrates UHD, Soapy or simulated radios round after round."""
import argparse
from contextlib import ExitStack
from typing import Any

from .. import _core
from ..live.diagnostics import Diagnostics
from ..live.levels import set_levels
from ..live.radios import Radios, open_simulated
from ..live.recorder import CaptureWriter, round_recorder
from ..live.session import Session
from ..live.settings import SetupLog
from ..live.supervisor import Supervisor
from ..live.watch import Watch
from ..recordings.writer import pair_names, write_sigmf
from ..text import checked_names, printable
from . import options, radio_options
from .simulate import add_array_arguments, parse_fault

DEFAULT_PERIOD_S = 0.1
DEFAULT_LEAD_S = 0.1
DEFAULT_PAD = 128


def add_simulator_arguments(group: Any) -> None:
    add_array_arguments(group)
    group.add_argument("--loudness", type=float, default=-10, metavar="DB",
                       help="of the loudest receiver, if all sent at full scale (default -10)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--radio", choices=["simulator", "uhd", "soapy"], default="simulator",
                        help="uhd sends timed bursts; soapy sends continuous streams, and needs a "
                             "duplexer on each antenna (default simulator)")
    parser.add_argument("-o", "--output", metavar="FILE", help="keeps the latest good calibration")
    parser.add_argument("--record", metavar="STEM", help="keeps the raw rounds, as SigMF")
    parser.add_argument("--diagnostics", metavar="FILE",
                        help="saves a bug report: the settings, the driver's events and the last "
                             "rounds, which tddcal calibrate replays")
    parser.add_argument("--rounds", type=options.whole, default=0, metavar="N",
                        help="stop after this many (default: at Ctrl-C)")
    parser.add_argument("--levels", action="store_true",
                        help="instead, ramp the pilots' amplitude and recommend settings")
    parser.add_argument("--method", choices=_core.method_names(), default="sbl")
    parser.add_argument("--reference", type=options.whole, default=0, metavar="ANTENNA")
    options.add_names_argument(parser)

    radio = parser.add_argument_group("radio", "Hardware needs the frequency and both gains.")
    radio_options.add_radio_arguments(radio)
    radio.add_argument("--lead", type=options.positive, metavar="SECONDS",
                       help=f"how early timed bursts leave (default {DEFAULT_LEAD_S})")
    radio.add_argument("--pad", type=options.whole, metavar="SAMPLES",
                       help=f"zeros in which a transmitter settles (default {DEFAULT_PAD})")
    add_simulator_arguments(parser.add_argument_group("simulator"))
    options.add_schedule_arguments(parser)


def check_options(args: argparse.Namespace, schedule: Any) -> None:
    options.protect([args.schedule, args.coupling], args.output, args.diagnostics,
                    *(pair_names(args.record) if args.record else []))
    if args.reference >= schedule.antennas:
        raise ValueError(f"--reference is {args.reference}; give 0 to {schedule.antennas - 1}")
    if args.levels and (args.output or args.record or args.rounds):
        raise ValueError("--levels makes no calibration; leave out -o, --record and --rounds")
    if args.radio == "simulator":
        radio_options.reject_options(args, radio_options.HARDWARE_OPTIONS,
                                     "for hardware only; add --radio uhd or --radio soapy")
        return
    radio_options.require_options(args, ["frequency", "tx_gain", "rx_gain"])
    simulator = argparse.ArgumentParser()
    add_simulator_arguments(simulator)
    radio_options.reject_options(
        args, [name for name, default in vars(simulator.parse_args([])).items()
               if getattr(args, name) != default],
        "for --radio simulator only; the virtual radio takes its settings in --device")
    if args.radio == "soapy":
        radio_options.reject_options(args, ["lead", "pad"],
                                     "for timed bursts only, which --radio soapy does not have")


class LiveCommand:
    def __init__(self, args: argparse.Namespace, schedule: Any) -> None:
        self._args, self._schedule = args, schedule
        self._names = checked_names(args.names, schedule.antennas)
        self._setup_log = SetupLog()
        self.supervisor = Supervisor("live", args.timeout)
        self._diagnostics = Diagnostics(args.diagnostics, schedule) if args.diagnostics else None
        self._recorder: round_recorder | None = None
        self._carrier: float | None = None
        self._settings: dict[str, Any] = {}
        self._extension = {"schedule": schedule, "antenna_map": self._names}  # of recordings

    def run(self) -> int:
        result = "success"
        try:
            session = self._create_session(self._open_radios())
            if self._args.levels:
                if recorder := self._create_recorder(session, []):
                    session.connect_recorder(recorder)
                set_levels(session)
            else:
                self._calibrate(session)
            return 0
        except BaseException as error:
            result = str(error) or type(error).__name__
            raise
        finally:
            self._save_diagnostics(result)

    def _open_radios(self) -> Radios:
        args = self._args
        if args.radio == "simulator":
            faults = [_core.Fault("clipping"), *map(parse_fault, args.fault)]
            return open_simulated(self._schedule, args.frequency, coupling=args.coupling,
                                  faults=faults, snr_db=args.snr, level_db=args.loudness,
                                  skew=args.skew, seed=args.seed)
        radios: Radios = radio_options.open_hardware(args, self._schedule, self._setup_log)
        for result in self._setup_log.results.values():
            if result.status == "note":
                print(printable(f"Note: {result.text}; {result.fix}."), flush=True)
        return radios

    def _create_session(self, radios: Radios) -> Session:
        args = self._args
        self._carrier, self._settings = radios.carrier, radios.settings
        self._extension |= {f"{side}_gain_db": radios.get_gains(side) for side in ("tx", "rx")}
        return Session(self._schedule, radios, self.supervisor, self._names,
                       args.lead or DEFAULT_LEAD_S, DEFAULT_PAD if args.pad is None else args.pad,
                       0 if args.levels else args.rounds or None)

    def _create_recorder(self, session: Session, consumers: list[Any]) -> round_recorder | None:
        if self._diagnostics:
            consumers.append(self._diagnostics.add_capture)
        if consumers:
            self._recorder = round_recorder(self._schedule, consumers, session.radios.is_timed)
        return self._recorder

    def _calibrate(self, session: Session) -> None:
        args = self._args
        with ExitStack() as stack:
            consumers = []
            if args.record:
                writer = stack.enter_context(write_sigmf(
                    args.record, self._schedule.antennas, self._schedule.sample_rate,
                    "Rounds of a live run", self._extension))
                consumers.append(CaptureWriter(writer, self._carrier).write_capture)
            recorder = self._create_recorder(session, consumers)
            watch = Watch(session, args.method, args.reference, args.output, args.rounds or None,
                          recorder)
            watch.run()
            if args.record and recorder and not recorder.recorded_count:  # keeps an earlier one
                raise ValueError("no round could be recorded: "
                                 + (watch.problem or "samples were lost"))
        if args.record and recorder:
            print(f"Recorded {recorder.recorded_count} round(s) in {pair_names(args.record)[0]}"
                  + f", and missed {recorder.missed_count}" * bool(recorder.missed_count) + ".")
        watch.report()

    def _save_diagnostics(self, result: str) -> None:
        if not self._diagnostics:
            return
        if self._recorder and self._recorder.peak_capture and not self._recorder.recorded_count:
            self._diagnostics.add_capture(self._recorder.peak_capture)
        self._diagnostics.save(self._carrier, self._extension, {
            "result": result, "options": vars(self._args), "settings": self._settings,
            "setup": {name: step._asdict() for name, step in self._setup_log.results.items()},
            "events": list(self.supervisor.events)})
        print(f"Saved diagnostics in {self._args.diagnostics}.")


def run(args: argparse.Namespace) -> int:
    schedule = options.schedule_from(args)
    if not schedule.period and args.period is None:
        schedule = schedule.replace(period=max(DEFAULT_PERIOD_S, 4 * schedule.airtime))
    check_options(args, schedule)
    command = LiveCommand(args, schedule)
    return command.supervisor.run_command(command.run)
