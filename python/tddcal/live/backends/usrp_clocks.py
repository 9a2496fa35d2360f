# SPDX-License-Identifier: GPL-3.0-or-later
"""The reference, the master clock and the time of USRP motherboards."""
import math
import time
from contextlib import suppress
from typing import Any, Callable, NamedTuple, Sequence

from gnuradio import uhd

from ..radios import count_channels
from ..settings import (LOCK_TIMEOUT_S, CheckResult, Request, SetupError, check_choice,
                        check_read_back, wait_until)

AD9361_MAX_CLOCK_HZ = 61.44e6  # shared among the channels of a streamer
B2XX_MAX_DECIMATION = 512
PPS_TIMEOUT_S = 2.2  # two pulses, because the first may come while the source is switched
TIME_ATTEMPT_COUNT = 3  # the host may be held up past a pulse while it sets the boards
MAX_TIME_ERROR_S = 1e-4  # far above a tick, and far below what a missed pulse leaves


class Board(NamedTuple):
    source: Any
    number: int  # within the source's device

    def get_last_pps(self) -> Any:
        return self.source.get_time_last_pps(self.number)

    def get_time(self) -> Any:
        return self.source.get_time_now(self.number)


def list_boards(sources: Sequence[Any]) -> list[Board]:
    return [Board(source, number) for source in sources
            for number in range(source.get_num_mboards())]


def get_model(source: Any) -> str:
    with suppress(LookupError, RuntimeError):  # a bridged device may lack a serial number
        return str(source.get_usrp_info(0)["mboard_id"])
    return ""


def poll_boards(boards: Sequence[Board], is_done: Callable[[int], bool],
                timeout_s: float) -> list[int]:
    """Returns the indices of the boards for which `is_done` stayed false until the timeout."""
    def list_pending() -> list[int]:
        return [index for index in range(len(boards)) if not is_done(index)]

    return [] if wait_until(lambda: not list_pending(), timeout_s) else list_pending()


def pin_master_clocks(sources: Sequence[Any], sample_rate: float) -> str:
    """A B2xx otherwise changes its master clock with the rate, and again when a two-channel stream
    starts. Each change rescales its time."""
    for source in filter(lambda source: get_model(source).startswith("B2"), sources):
        max_clock_hz = AD9361_MAX_CLOCK_HZ / count_channels(source)
        if sample_rate > max_clock_hz:
            raise SetupError(f"--sample-rate is {sample_rate:.9g}, and {count_channels(source)} "
                             f"channel(s) of a {get_model(source)} allow {max_clock_hz:.9g}",
                             "lower it")
        # UHD's own rule (ad936x_manager.cpp): the largest power of two, but not 2.
        decimation = min(2 ** math.floor(math.log2(max_clock_hz / sample_rate)),
                         B2XX_MAX_DECIMATION)
        source.set_clock_rate(sample_rate * (1 if decimation == 2 else decimation), 0)
    rates = {f"{source.get_clock_rate(0):.9g} Hz" for source in sources}
    return ", ".join(sorted(rates))


def select_references(boards: Sequence[Board], request: Request) -> str | CheckResult:
    """Several boards need one reference and one PPS, which default to the external inputs."""
    default = "external" if len(boards) > 1 else None
    clock, pps = request.clock_source or default, request.time_source or default
    for source, number in boards:
        if clock == pps == "external" and get_model(source).endswith("mini"):
            raise SetupError(f"a {get_model(source)} has one input for either 10 MHz or PPS, and "
                             "several boards need both", "use B200s or B210s")
        if clock:
            check_choice("--clock-source", clock, source.get_clock_sources(number))
            source.set_clock_source(clock, number)
        if pps:
            check_choice("--time-source", pps, source.get_time_sources(number))
            source.set_time_source(pps, number)
    for source, number in boards:  # on an N3xx, one setting can change the other
        if clock:
            check_read_back("--clock-source", clock, source.get_clock_source(number))
        if pps:
            check_read_back("--time-source", pps, source.get_time_source(number))

    def is_locked(index: int) -> bool:
        source, number = boards[index]
        return ("ref_locked" not in source.get_mboard_sensor_names(number)
                or source.get_mboard_sensor("ref_locked", number).to_bool())

    if clock in (None, "internal"):
        if len(boards) > 1 and pps != "sfp0":  # White Rabbit disciplines the internal clock
            return CheckResult("note", f"{len(boards)} boards run on their own oscillators",
                               "connect one 10 MHz reference, and leave out --clock-source")
        return f"{boards[0].source.get_clock_source(0)}, on {len(boards)} board(s)"
    if unlocked := poll_boards(boards, is_locked, LOCK_TIMEOUT_S):
        raise SetupError(f"board {unlocked[0]} is not locked to its {clock} reference",
                         "check the 10 MHz cable and its level")
    return f"{len(boards)} board(s) locked to {clock}"


def wait_for_pps(boards: Sequence[Board]) -> str:
    """Returns just after a pulse. UHD's set_time_unknown_pps checks only the first board."""
    previous = [board.get_last_pps() for board in boards]

    def has_pulsed(index: int) -> bool:
        return subtract_times(boards[index].get_last_pps(), previous[index]) != 0

    if missing := poll_boards(boards, has_pulsed, PPS_TIMEOUT_S):
        source, number = boards[missing[0]]
        raise SetupError(f"board {missing[0]} had no PPS from its {source.get_time_source(number)} "
                         f"time source in {PPS_TIMEOUT_S:g} s", "check the PPS cable and its level")
    return f"present on {len(boards)} board(s)"


def subtract_times(first: Any, second: Any) -> float:
    return float((first - second).get_real_secs())


def describe_time_error(boards: Sequence[Board]) -> str:
    """Empty if each board's time lies between two readings of the first board's."""
    for index, board in enumerate(boards[1:], 1):
        before, reading, after = boards[0].get_time(), board.get_time(), boards[0].get_time()
        error_s = max(subtract_times(before, reading), subtract_times(reading, after))
        if error_s > MAX_TIME_ERROR_S:
            return f"the time of board {index} is {error_s:.6f} s from that of board 0"
    return ""


def set_common_time(boards: Sequence[Board], use_host_time: bool) -> str:
    """Call it just after a pulse. It returns once every board has taken the time."""
    for _ in range(TIME_ATTEMPT_COUNT):
        expected = uhd.time_spec(round(time.time()) + 1 if use_host_time else 0)
        for source in {id(board.source): board.source for board in boards}.values():
            source.set_time_next_pps(expected)
        wait_for_pps(boards)
        problem = describe_time_error(boards)
        # The pulse that sets the time may latch the old one, so the last PPS time is no evidence.
        elapsed_s = subtract_times(boards[0].get_time(), expected)
        if not problem and not 0 <= elapsed_s < PPS_TIMEOUT_S:
            problem = f"board 0 is {elapsed_s:.3f} s from the time that it was set to"
        if not problem:
            return f"equal on {len(boards)} board(s)"
    raise SetupError(problem, "connect every board to one PPS, and select it with --time-source")
