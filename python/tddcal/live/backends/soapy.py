# SPDX-License-Identifier: GPL-3.0-or-later
"""Full-duplex SoapySDR radios: continuous streams, because gr-soapy has no timed bursts."""
from dataclasses import dataclass
from typing import Any, Sequence

from gnuradio import soapy

from ..radios import Radios, count_channels, count_channels_per_device
from ..settings import (LOCK_TIMEOUT_S, CheckResult, Request, SetupError, SetupLog, check_choice,
                        check_read_back, configure_chains, wait_until)

TX_QUEUE_S = 0.25  # for LimeSuite, whose default of 4,194,304 samples can last many seconds
MAX_TX_QUEUE_LENGTH = 1 << 22


@dataclass
class SoapyChain:
    block: Any
    channel: int

    def set_sample_rate(self, sample_rate: float) -> None:
        self.block.set_sample_rate(self.channel, sample_rate)

    def get_sample_rate(self) -> float:
        return float(self.block.get_sample_rate(self.channel))

    def list_ports(self) -> list[str]:
        return list(self.block.list_antennas(self.channel))

    def set_port(self, name: str) -> None:
        self.block.set_antenna(self.channel, name)

    def get_port(self) -> str:
        return str(self.block.get_antenna(self.channel))

    def set_frequency(self, frequency: float) -> None:
        self.block.set_frequency(self.channel, frequency)

    def get_frequency(self) -> float:
        return float(self.block.get_frequency(self.channel))

    def disable_agc(self) -> None:
        if self.block.has_gain_mode(self.channel):
            self.block.set_gain_mode(self.channel, False)
            if self.block.get_gain_mode(self.channel):
                raise SetupError("the receiver's AGC stays on", "disable it in --device")

    def get_gain_range(self) -> tuple[float, float, float]:
        limits = self.block.get_gain_range(self.channel)
        return limits.minimum(), limits.maximum(), limits.step()

    def set_gain(self, gain_db: float) -> None:
        self.block.set_gain(self.channel, gain_db)

    def get_gain(self) -> float:
        return float(self.block.get_gain(self.channel))


def list_chains(blocks: Sequence[Any]) -> list[SoapyChain]:
    return [SoapyChain(block, channel) for block in blocks
            for channel in range(count_channels(block))]


def create_sink(device: str, channel_count: int, sample_rate: float) -> Any:
    queue_length = min(round(TX_QUEUE_S * sample_rate), MAX_TX_QUEUE_LENGTH)
    try:
        return soapy.sink(device, "fc32", channel_count, "", f"bufferLength={queue_length}", [""],
                          [""])
    except ValueError:  # gr-soapy refuses a stream argument that the driver does not list
        return soapy.sink(device, "fc32", channel_count, "", "", [""], [""])


def create_blocks(radios: Radios, schedule: Any, devices: Sequence[str]) -> str | CheckResult:
    """One source and one sink per device."""
    channel_count = count_channels_per_device(schedule, devices)
    radios.sources = [soapy.source(device, "fc32", channel_count, "", "", [""], [""])
                      for device in devices]
    radios.add_sinks_in_order([create_sink(device, channel_count, schedule.sample_rate)
                               for device in devices])
    if len(devices) > 1:
        return CheckResult("note", f"{len(devices)} devices, which gr-soapy cannot start together",
                           "unless they have a trigger of their own, use one multi-channel device")
    return "one device"


def select_references(sources: Sequence[Any], request: Request) -> str | CheckResult:
    for index, source in enumerate(sources):
        if request.clock_source:
            check_choice("--clock-source", request.clock_source, source.list_clock_sources())
            source.set_clock_source(request.clock_source)
            check_read_back("--clock-source", request.clock_source, source.get_clock_source())
        if request.time_source:
            check_choice("--time-source", request.time_source, source.list_time_sources())
            source.set_time_source(request.time_source)
            check_read_back("--time-source", request.time_source, source.get_time_source())
        if request.clock_source not in (None, "internal") and not wait_for_lock(source):
            raise SetupError(f"device {index} is not locked to its {request.clock_source} "
                             "reference", "check the reference cable and its level")
    if len(sources) > 1 and request.clock_source in (None, "internal"):
        return CheckResult("note", f"{len(sources)} devices may run on their own oscillators",
                           "connect one reference, and give --clock-source")
    return str(sources[0].get_clock_source()) or "the device's own"


def wait_for_lock(source: Any) -> bool:
    """True also for a driver that has no sensor for it."""
    return "ref_locked" not in source.list_sensors() or wait_until(
        lambda: str(source.read_sensor("ref_locked")).lower() == "true", LOCK_TIMEOUT_S)


def set_frontend_mappings(blocks: Sequence[Any], mapping: str) -> str:
    for block in blocks:
        block.set_frontend_mapping(mapping)
        check_read_back("--subdev", mapping, block.get_frontend_mapping())
    return mapping


def configure(radios: Radios, sample_rate: float, request: Request, log: SetupLog) -> None:
    sinks = [sink for sink, _ in radios.sinks]
    tx, rx = list_chains(sinks), list_chains(radios.sources)
    if request.subdev:
        log.run_step("Subdevices", set_frontend_mappings, [*radios.sources, *sinks], request.subdev)
    log.run_step("Reference", select_references, radios.sources, request)
    configure_chains(tx, rx, sample_rate, request, log)
    log.run_step("Streams", radios.read_back, tx, rx)


def open_radios(schedule: Any, devices: Sequence[str], request: Request, log: SetupLog) -> Radios:
    radios = Radios(is_timed=False)
    log.run_step("Devices", create_blocks, radios, schedule, devices)
    if log.results["Devices"].status != "FAIL":
        configure(radios, schedule.sample_rate, request, log)
    return radios


def configure_soapy(schedule: Any, sources: Sequence[Any], sinks: Sequence[Any], frequency: float,
                    tx_gain: float, rx_gain: float, **options: Any) -> None:
    """Sets up a flowgraph's Soapy blocks as `tddcal live` does. Call it before the flowgraph
    starts. `options` are those of Request. Raises ValueError if a setting does not hold."""
    radios = Radios(is_timed=False, sources=list(sources))
    radios.add_sinks_in_order(sinks)
    configure(radios, schedule.sample_rate, Request(frequency, tx_gain, rx_gain, **options),
              SetupLog())
