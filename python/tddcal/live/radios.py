# SPDX-License-Identifier: GPL-3.0-or-later
"""UHD, Soapy and simulated radios as one set of blocks. Opening them sends nothing."""
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Sequence

from gnuradio import tddcal

from .. import build_info
from .settings import Chain, SetupError, read_settings

LENGTH_TAG = "packet_len"
PLUGIN_PATH = "SOAPY_SDR_PLUGIN_PATH"
Port = tuple[Any, int]  # a block and one of its streams


@dataclass
class Radios:
    is_timed: bool  # timed bursts and rx_time, as against continuous streams
    carrier: float | None = None
    sources: list[Any] = field(default_factory=list)  # they share the antennas equally, in order
    sinks: list[tuple[Any, list[int]]] = field(default_factory=list)  # with their antennas
    tx_dsp_offsets: list[float] = field(default_factory=list)  # per sink
    is_restart_sensitive: bool = False  # an overflow changes f
    settings: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # per antenna

    def add_sinks_in_order(self, sinks: Sequence[Any]) -> None:
        """Gives their channels the next antenna numbers."""
        for sink in sinks:
            first = sum(len(antennas) for _, antennas in self.sinks)
            self.sinks.append((sink, list(range(first, first + count_channels(sink)))))

    def get_rx_ports(self) -> list[Port]:
        return [(source, channel) for source in self.sources
                for channel in range(count_channels(source))]

    def get_gains(self, direction: str) -> list[float]:
        return [chain["gain_db"] for chain in self.settings.get(direction, [])]

    def read_back(self, tx: Sequence[Chain], rx: Sequence[Chain]) -> str:
        """`tx` is in the order of the sinks and their channels."""
        antennas = [antenna for _, share in self.sinks for antenna in share]
        by_antenna = dict(zip(antennas, tx))
        self.settings = {"tx": [read_settings(by_antenna[antenna]) for antenna in sorted(antennas)],
                         "rx": list(map(read_settings, rx))}
        self.carrier = self.settings["rx"][0]["frequency"]
        return f"{len(rx)} antennas on {len(self.sources)} source(s) and {len(self.sinks)} sink(s)"


def count_channels(block: Any) -> int:
    return int(block.output_signature().max_streams() or block.input_signature().max_streams())


def count_channels_per_device(schedule: Any, devices: Sequence[str]) -> int:
    if schedule.antennas % len(devices):
        raise SetupError(f"{len(devices)} devices cannot share {schedule.antennas} antennas "
                         "equally", "check --antennas and --device")
    if len(set(devices)) < len(devices):
        raise SetupError("two --device options are the same", "give each radio's serial")
    return int(schedule.antennas // len(devices))


def get_driver_name(device: str) -> str:
    """The SoapySDR driver that device arguments name; empty for none."""
    pairs = (pair.partition("=") for pair in device.split(","))
    return next((value.strip() for key, _, value in pairs if key.strip() == "driver"), "")


def expose_virtual_radio() -> None:
    """Adds this installation's virtual radio to SoapySDR's search path."""
    if not build_info.SOAPY_MODULE_DIRECTORY:
        raise SetupError("the virtual radio was not built",
                         "install libsoapysdr-dev, then build and install gr-tddcal again")
    directory = (Path(build_info.__file__).parent / build_info.SOAPY_MODULE_DIRECTORY).resolve()
    searched = list(filter(None, os.environ.get(PLUGIN_PATH, "").split(":")))
    if directory not in [Path(name).resolve() for name in searched]:
        os.environ[PLUGIN_PATH] = ":".join([*searched, str(directory)])


def open_simulated(schedule: Any, carrier: float | None, **options: Any) -> Radios:
    carrier = carrier or 3.5e9
    radios = Radios(is_timed=True, carrier=carrier)
    rack = tddcal.SimulatedUsrp(schedule, carrier=carrier, **options)
    radios.sinks = [(tddcal.simulated_usrp_sink(rack, group, LENGTH_TAG), group)
                    for group in schedule.groups]
    radios.sources = [tddcal.simulated_usrp_source(rack)]
    return radios
