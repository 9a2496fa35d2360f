# SPDX-License-Identifier: GPL-3.0-or-later
"""USRPs, and Soapy devices behind UHD's bridge: timed bursts against a continuous receiver."""
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Sequence

from gnuradio import uhd

from ..radios import (LENGTH_TAG, Radios, count_channels, count_channels_per_device,
                      get_driver_name)
from ..settings import (CheckResult, Request, SetupError, SetupLog, check_read_back,
                        configure_chains, find_shared_port)
from . import usrp_clocks

# gr-uhd starts a multi-channel source 0.1 s ahead, and its default timeout is 0.1 s too. After a
# timeout the scheduler sleeps 250 ms, and the Device Clock would take the backlog for the present.
RECV_TIMEOUT_S = 1.0
# By the start of a Soapy driver's name, or of its hardware key: why the bridge is of no use.
UNTIMED_DEVICES = {
    "lime": "LimeSuite discards queued samples when the bridge ends a burst",
    "bladerf": "a bladeRF has one transmit stream, and no PPS to share a time with another",
    "hackrf": "a HackRF has no timestamps",
    "pluto": "a Pluto has no timestamps"}


@dataclass
class UsrpChain:
    block: Any
    channel: int
    dsp_offset: float = 0.0

    def set_sample_rate(self, sample_rate: float) -> None:
        if self.channel == 0:  # the block sets all its channels
            self.block.set_samp_rate(sample_rate)

    def get_sample_rate(self) -> float:
        return float(self.block.get_samp_rate())

    def list_ports(self) -> list[str]:
        return list(self.block.get_antennas(self.channel))

    def set_port(self, name: str) -> None:
        if (shared_port := find_shared_port(self.list_ports())) not in (None, name):
            raise SetupError(f"the port is {name}, but only {shared_port} both transmits and "
                             "receives", f"connect the antennas to {shared_port}, and give no port")
        self.block.set_antenna(name, self.channel)

    def get_port(self) -> str:
        return str(self.block.get_antenna(self.channel))

    def set_frequency(self, frequency: float) -> None:
        self.dsp_offset = self.block.set_center_freq(frequency, self.channel).actual_dsp_freq

    def get_frequency(self) -> float:
        return float(self.block.get_center_freq(self.channel))

    def disable_agc(self) -> None:
        with suppress(RuntimeError):  # most USRPs have no AGC, and say so
            self.block.set_rx_agc(False, self.channel)

    def get_gain_range(self) -> tuple[float, float, float]:
        limits = self.block.get_gain_range(self.channel)
        return limits.start(), limits.stop(), limits.step()

    def set_gain(self, gain_db: float) -> None:
        self.block.set_gain(gain_db, self.channel)

    def get_gain(self) -> float:
        return float(self.block.get_gain(self.channel))


def list_chains(block: Any) -> list[UsrpChain]:
    return [UsrpChain(block, channel) for channel in range(count_channels(block))]


def check_timed_bursts(name: str) -> None:
    for prefix, reason in UNTIMED_DEVICES.items():
        if name.lower().removeprefix("adalm-").startswith(prefix):
            raise SetupError(f"{name} cannot send timed bursts through UHD: {reason}",
                             "a full-duplex radio with duplexers can use --radio soapy")


def create_blocks(radios: Radios, schedule: Any, devices: Sequence[str]) -> str:
    """One source per device, and one sink for each group's share of a device."""
    def make_stream_args(channels: Sequence[int]) -> Any:
        return uhd.stream_args(cpu_format="fc32", channels=list(channels))

    channel_count = count_channels_per_device(schedule, devices)
    for index, device in enumerate(devices):
        check_timed_bursts(get_driver_name(device))
        source = uhd.usrp_source(device, make_stream_args(range(channel_count)))
        model = usrp_clocks.get_model(source)
        check_timed_bursts(model)
        shares = [share for group in schedule.groups
                  if (share := [antenna for antenna in group if antenna // channel_count == index])]
        if len(shares) > 1 and model.startswith("B2"):
            raise SetupError("a B210's two channels transmit together, so they must be in one "
                             "group", "give --grouping orthogonal --group-size 2")
        radios.sources.append(source)
        radios.sinks += [
            (uhd.usrp_sink(device, make_stream_args([antenna % channel_count for antenna in share]),
                           LENGTH_TAG), share) for share in shares]
    return ", ".join(usrp_clocks.get_model(source) or "unknown" for source in radios.sources)


def set_subdevices(blocks: Sequence[Any], specification: str) -> str:
    for block in blocks:
        for board in range(block.get_num_mboards()):
            block.set_subdev_spec(specification, board)
            actual = block.get_subdev_spec(board)
            requested = specification.split()  # UHD completes "A" or "A:" to "A:0"
            if not (len(actual.split()) == len(requested)
                    and all(map(str.startswith, actual.split(), requested))):
                check_read_back("--subdev", specification, actual)
    return specification


def read_dsp_offsets(radios: Radios, tx: Sequence[list[UsrpChain]], rx: list[UsrpChain]) -> str:
    for (_, antennas), chains in zip(radios.sinks, tx):
        offsets = [chain.dsp_offset for chain in chains]
        if max(offsets) != min(offsets):
            raise SetupError(f"antennas {antennas} share a sink, but have the DSP offsets "
                             f"{offsets} Hz", "put them in different groups")
        radios.tx_dsp_offsets.append(offsets[0])
    # An overflow restarts a source's oscillators. That phase cancels only if all chains share it.
    rx_offsets = {chain.dsp_offset for chain in rx}
    radios.is_restart_sensitive = len(rx_offsets) > 1 or (any(rx_offsets)
                                                          and len(radios.sources) > 1)
    return f"transmit {radios.tx_dsp_offsets[0]:.6g} Hz, receive {rx[0].dsp_offset:.6g} Hz"


def configure(radios: Radios, sample_rate: float, request: Request, log: SetupLog,
              unpinned_sources: Sequence[Any]) -> None:
    """The time comes last, because any change of a clock or a rate can disturb it."""
    sinks = [sink for sink, _ in radios.sinks]
    boards = usrp_clocks.list_boards(radios.sources)
    tx_by_sink = list(map(list_chains, sinks))
    tx = [chain for chains in tx_by_sink for chain in chains]
    rx = [chain for source in radios.sources for chain in list_chains(source)]
    for source in radios.sources:
        source.set_recv_timeout(RECV_TIMEOUT_S, True)
    if request.subdev:
        log.run_step("Subdevices", set_subdevices, [*radios.sources, *sinks], request.subdev)
    log.run_step("Reference", usrp_clocks.select_references, boards, request)
    if unpinned_sources:
        log.run_step("Master clock", usrp_clocks.pin_master_clocks, unpinned_sources, sample_rate)
    configure_chains(tx, rx, sample_rate, request, log)
    log.run_step("DSP offsets", read_dsp_offsets, radios, tx_by_sink, rx)
    log.run_step("Streams", radios.read_back, tx, rx)
    if len(boards) == 1 and not request.time_source and not request.use_host_time:
        log.results["PPS"] = CheckResult("ok", "not needed for one board")
        return
    log.run_step("PPS", usrp_clocks.wait_for_pps, boards)
    if log.results["PPS"].status == "ok":
        log.run_step("Device times", usrp_clocks.set_common_time, boards, request.use_host_time)


def open_radios(schedule: Any, devices: Sequence[str], request: Request, log: SetupLog) -> Radios:
    radios = Radios(is_timed=True)
    log.run_step("Devices", create_blocks, radios, schedule, devices)
    if log.results["Devices"].status == "ok":
        configure(radios, schedule.sample_rate, request, log,
                  [source for source, device in zip(radios.sources, devices)
                   if "master_clock_rate" not in device])
    return radios


def configure_usrps(schedule: Any, scheduler: Any, sources: Sequence[Any], sinks: Sequence[Any],
                    frequency: float, tx_gain: float, rx_gain: float, **options: Any) -> None:
    """Sets up a flowgraph's UHD blocks as `tddcal live` does, and gives the Pilot Scheduler their
    DSP offsets. Call it before the flowgraph starts, with `sinks` in the scheduler's order.
    Sinks beyond the schedule's antennas, such as those of a link's users, are only set up.
    `options` are those of Request. Raises ValueError if a setting does not hold."""
    radios = Radios(is_timed=True, sources=list(sources))
    radios.add_sinks_in_order(sinks)
    configure(radios, schedule.sample_rate, Request(frequency, tx_gain, rx_gain, **options),
              SetupLog(), sources)
    scheduler.set_dsp_offset([offset for offset, (_, antennas)
                              in zip(radios.tx_dsp_offsets, radios.sinks)
                              if antennas[0] < schedule.antennas])
