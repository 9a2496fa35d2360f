# SPDX-License-Identifier: GPL-3.0-or-later
"""Applies a request to a radio's chains, and reads every setting back. Drivers clip, round or
ignore a setting without raising an error."""
import math
import time
from dataclasses import dataclass, field
from typing import Any, Callable, NamedTuple, Protocol, Sequence

from .. import _core

DEFAULT_GAIN_STEP_DB = 1.0  # LimeSuite and libbladeRF round to this, but may report no step
# A synthesiser's step is within this of the request. A frequency that was clipped is not.
MAX_RELATIVE_TUNING_ERROR = 1e-6
LOCK_TIMEOUT_S = 2  # for a reference PLL
POLL_INTERVAL_S = 0.01
SHARED_PORT = "TX/RX"  # UHD's name for the connector that both transmits and receives
DRIVER_ERRORS = (RuntimeError, LookupError, ValueError)  # as pybind11 translates them


@dataclass(frozen=True)
class Request:
    frequency: float
    tx_gain: float | None  # None selects the minimum
    rx_gain: float | None
    port: str | None = None  # for each direction that has it
    tx_port: str | None = None
    rx_port: str | None = None
    subdev: str | None = None
    clock_source: str | None = None
    time_source: str | None = None
    use_host_time: bool = False  # sets device time to Unix time, so that several hosts agree


class SetupError(ValueError):
    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(f"{problem}; {fix}")
        self.problem, self.fix = problem, fix


class CheckResult(NamedTuple):
    status: str  # ok, note or FAIL
    text: str
    fix: str = ""


@dataclass
class SetupLog:
    """The result of each step of a setup, in order."""
    continues_after_failure: bool = False
    results: dict[str, CheckResult] = field(default_factory=dict)

    def run_step(self, name: str, step: Callable[..., str | CheckResult], *arguments: Any) -> None:
        try:
            result = step(*arguments)
            self.results[name] = CheckResult("ok", result) if isinstance(result, str) else result
        except DRIVER_ERRORS as error:
            failure = error if isinstance(error, SetupError) else SetupError(
                f"the driver failed at the step '{name}': {' '.join(str(error).split())}",
                "check --device, --antennas and the other radio options, and the connection")
            self.results[name] = CheckResult("FAIL", failure.problem, failure.fix)
            if not self.continues_after_failure:
                raise failure from None


class Chain(Protocol):
    """One channel of a source or a sink."""
    def set_sample_rate(self, sample_rate: float) -> None: ...
    def get_sample_rate(self) -> float: ...
    def list_ports(self) -> list[str]: ...
    def set_port(self, name: str) -> None: ...
    def get_port(self) -> str: ...
    def set_frequency(self, frequency: float) -> None: ...
    def get_frequency(self) -> float: ...
    def disable_agc(self) -> None: ...
    def get_gain_range(self) -> tuple[float, float, float]: ...  # minimum, maximum, step
    def set_gain(self, gain_db: float) -> None: ...
    def get_gain(self) -> float: ...


def wait_until(condition: Callable[[], bool], timeout_s: float) -> bool:
    """Returns whether `condition` became true. It is polled at least once after the timeout."""
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        if condition():
            return True
        time.sleep(POLL_INTERVAL_S)
    return condition()


def check_choice(option: str, requested: str, choices: Sequence[str]) -> None:
    if requested not in choices:
        raise SetupError(f"{option} is '{requested}', which the radio does not have",
                         f"give one of {', '.join(choices)}" if choices else f"leave out {option}")


def check_read_back(option: str, requested: str, actual: str) -> None:
    if actual != requested:
        raise SetupError(f"{option} is '{requested}', but it reads back as '{actual}'",
                         f"the driver ignores that setting, so leave out {option}")


def set_sample_rates(chains: Sequence[Chain], sample_rate: float) -> str:
    for chain in chains:
        chain.set_sample_rate(sample_rate)
    for actual in [chain.get_sample_rate() for chain in chains]:  # chains may share a clock
        if _core.setup_mismatch(_core.RadioSetup(sample_rate=sample_rate),
                                _core.RadioSetup(sample_rate=actual)):
            raise SetupError(f"the radio runs at {actual:.9g} S/s, not {sample_rate:.9g}",
                             "give a --sample-rate that it has")
    return f"{sample_rate:.9g} S/s on all {len(chains)} chains"


def find_shared_port(ports: Sequence[str]) -> str | None:
    """An X4xx lists it as TX/RX0."""
    return next((name for name in ports if name.startswith(SHARED_PORT)), None)


def set_ports(tx: Sequence[Chain], rx: Sequence[Chain], request: Request) -> str | CheckResult:
    all_ports = sorted({name for chain in (*tx, *rx) for name in chain.list_ports()})
    if request.port and not (request.port == SHARED_PORT and find_shared_port(all_ports)):
        check_choice("--port", request.port, all_ports)
    unchosen = []
    for option, chains, requested in ("--tx-port", tx, request.tx_port), (
            "--rx-port", rx, request.rx_port):
        for chain in chains:
            choices = chain.list_ports()
            name = requested or (request.port if request.port in choices else None)
            if name in (None, SHARED_PORT):
                name = find_shared_port(choices) or name
            if name:
                check_choice(option, name, choices)
                chain.set_port(name)
                check_read_back(option, name, chain.get_port())
            elif len(choices) > 1:
                unchosen.append(f"{option} ({', '.join(choices)})")
    text = f"transmitting on {tx[0].get_port()}, receiving on {rx[0].get_port()}"
    if unchosen:
        return CheckResult("note", f"{text}, with the driver's default", "if that is not where the "
                           f"antennas are, give {' and '.join(dict.fromkeys(unchosen))}")
    return text


def tune_chains(chains: Sequence[Chain], frequency: float) -> str:
    for chain in chains:
        chain.set_frequency(frequency)
    carriers = [chain.get_frequency() for chain in chains]
    for actual in carriers:
        if not math.isclose(actual, frequency, rel_tol=MAX_RELATIVE_TUNING_ERROR):
            raise SetupError(f"the radio tuned to {actual:.10g} Hz, not {frequency:.10g}",
                             "give a --frequency within its range")
    if _core.setup_mismatch(_core.RadioSetup(min(carriers)), _core.RadioSetup(max(carriers))):
        raise SetupError(f"the chains are tuned apart, from {min(carriers):.12g} to "
                         f"{max(carriers):.12g} Hz", "give a --frequency that all of them reach")
    return f"{carriers[0]:.10g} Hz"


def set_gain(chain: Chain, option: str, gain_db: float | None) -> None:
    minimum, maximum, step = chain.get_gain_range()
    gain_db = minimum if gain_db is None else gain_db
    if not minimum <= gain_db <= maximum:
        raise SetupError(f"{option} is {gain_db:g} dB, which is out of the radio's range",
                         f"give {minimum:g} to {maximum:g} dB")
    chain.set_gain(gain_db)
    actual_db, step = chain.get_gain(), step or DEFAULT_GAIN_STEP_DB
    if not abs(actual_db - gain_db) < step:
        raise SetupError(f"{option} is {gain_db:g} dB, but it reads back as {actual_db:g} dB, and "
                         f"the radio's step is {step:g} dB", "give a gain that the radio has")


def set_gains(tx: Sequence[Chain], rx: Sequence[Chain], request: Request) -> str:
    """After tuning, because the ranges depend on the band."""
    for chain in tx:
        set_gain(chain, "--tx-gain", request.tx_gain)
    for chain in rx:
        chain.disable_agc()
        set_gain(chain, "--rx-gain", request.rx_gain)
    return f"transmit {tx[0].get_gain():g} dB, receive {rx[0].get_gain():g} dB, AGC off"


def configure_chains(tx: Sequence[Chain], rx: Sequence[Chain], sample_rate: float,
                     request: Request, log: SetupLog) -> None:
    log.run_step("Sample rate", set_sample_rates, [*rx, *tx], sample_rate)
    log.run_step("Ports", set_ports, tx, rx, request)
    log.run_step("Frequency", tune_chains, [*rx, *tx], request.frequency)
    log.run_step("Gains", set_gains, tx, rx, request)


def read_settings(chain: Chain) -> dict[str, Any]:
    return {"sample_rate": chain.get_sample_rate(), "frequency": chain.get_frequency(),
            "gain_db": chain.get_gain(), "port": chain.get_port()}
