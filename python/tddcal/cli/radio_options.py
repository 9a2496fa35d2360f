# SPDX-License-Identifier: GPL-3.0-or-later
"""The options that describe a radio, for tddcal live and tddcal doctor."""
import argparse
import math
from importlib import import_module
from typing import Any, Iterable

from ..live.settings import Request, SetupError, SetupLog
from . import options

DEFAULT_TIMEOUT_S = 10
MAX_TIMEOUT_S = 1e6
OPEN_TIMEOUT_FACTOR = 6  # per device, which may have to load an FPGA image
BACKENDS = {"uhd": "usrp", "soapy": "soapy"}
HARDWARE_OPTIONS = ["device", "tx_gain", "rx_gain", "port", "tx_port", "rx_port", "subdev",
                    "clock_source", "time_source"]


def parse_timeout(text: str) -> float:
    return min(options.positive(text), MAX_TIMEOUT_S)


def add_radio_arguments(group: Any) -> None:
    group.add_argument("--frequency", type=options.positive, metavar="HZ")
    group.add_argument("--tx-gain", type=float, metavar="DB")
    group.add_argument("--rx-gain", type=float, metavar="DB")
    group.add_argument("--device", action="append", metavar="ARGS",
                       help="the driver's arguments; repeat it for devices that share the antennas")
    group.add_argument("--port", metavar="NAME",
                       help="the antenna connector, for each direction that has it (UHD: TX/RX)")
    group.add_argument("--tx-port", metavar="NAME", help="where the transmit connector differs")
    group.add_argument("--rx-port", metavar="NAME", help="where the receive connector differs")
    group.add_argument("--subdev", metavar="SPEC",
                       help="UHD's subdevice specification, or Soapy's frontend mapping")
    group.add_argument("--clock-source", metavar="NAME", help="(several USRPs: external)")
    group.add_argument("--time-source", metavar="NAME", help="(several USRPs: external)")
    group.add_argument("--timeout", type=parse_timeout, default=DEFAULT_TIMEOUT_S,
                       metavar="SECONDS",
                       help=f"for a driver that stops responding (default {DEFAULT_TIMEOUT_S}); "
                            f"opening may take {OPEN_TIMEOUT_FACTOR} times this per device")


def reject_options(args: argparse.Namespace, names: Iterable[str], reason: str) -> None:
    """Raises ValueError if any of these options was given."""
    if given := [options.flag(name) for name in names if getattr(args, name) is not None]:
        raise ValueError(f"{', '.join(given)}: {reason}")


def require_options(args: argparse.Namespace, names: Iterable[str]) -> None:
    missing = [options.flag(name) for name in names
               if getattr(args, name) is None or not math.isfinite(getattr(args, name))]
    if missing := missing + ["--device"] * (not args.device):
        raise ValueError(f"give {', '.join(missing)}; no radio is set up on a guess")


def open_hardware(args: argparse.Namespace, schedule: Any, log: SetupLog) -> Any:
    """Returns Radios. The GNU Radio runtime is imported only here, so that tddcal doctor can
    diagnose an installation in which it does not load."""
    from ..live.radios import expose_virtual_radio, get_driver_name
    from ..live.supervisor import guard_driver_calls

    if "tddcal" in map(get_driver_name, args.device):
        expose_virtual_radio()
    try:
        backend = import_module(f"..live.backends.{BACKENDS[args.radio]}", __package__)
    except ImportError as error:
        raise SetupError(f"GNU Radio's {args.radio} module does not load: {error}",
                         "install it") from None
    request = Request(args.frequency, args.tx_gain, args.rx_gain, args.port, args.tx_port,
                      args.rx_port, args.subdev, args.clock_source, args.time_source)
    with guard_driver_calls(args.command, "set up the radio",
                            OPEN_TIMEOUT_FACTOR * len(args.device) * args.timeout):
        return backend.open_radios(schedule, args.device, request, log)
