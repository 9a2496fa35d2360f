# SPDX-License-Identifier: GPL-3.0-or-later
"""What the block definitions call inside GNU Radio Companion. Generated programs do not use it.

GRC evaluates a definition's expressions without passing them the block or the port, and it answers
a failed port count by deleting wires. These functions find the element on the call stack instead.
Port counts reach this module through __import__, because GRC evaluates them before the imports.
"""
import inspect
import sys
from numbers import Integral
from typing import Any, Callable

from ._core import Link, Schedule

ARRAY_DOMAIN = "tddcal_array"  # of a port that carries all antennas on one wire
MAX_PORT_COUNT = 1024
VALUE_TYPES = {"schedule": Schedule, "link": Link}


class InvalidValue:
    """The value of a Schedule or Link variable whose parameters are invalid. The variable shows the
    cause. Other blocks see default attributes, so that they do not repeat it, but no port count."""

    def __init__(self, cause: str) -> None:
        self.cause = cause
        self._link = Link(Schedule(2, period=1))

    def __getattr__(self, name: str) -> Any:
        if name in ("antennas", "users") or name.startswith("_"):
            raise AttributeError(self.cause)
        return getattr(self._link if hasattr(self._link, name) else self._link.schedule, name)

    def __repr__(self) -> str:
        return f"<invalid: {self.cause}>"


def find_local(function_name: str, variable_name: str) -> Any:
    """A local variable of the innermost running GRC function that has it, or None."""
    frame = inspect.currentframe()
    while frame:
        if frame.f_code.co_name == function_name and variable_name in frame.f_locals:
            return frame.f_locals[variable_name]
        frame = frame.f_back
    return None


def has_parameter_errors(block: Any) -> bool:
    return any(not parameter.is_valid() for parameter in block.params.values())


def describe_error(error: Exception) -> str:
    """pybind11 answers a wrong type with every signature, and the cause last."""
    head, separator, arguments = str(error).partition("Invoked with:")
    return f"a parameter has the wrong type, among{arguments}" if separator else head


def make_value(factory: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """A variable's value. If `factory` fails, the variable shows the cause as its error."""
    for argument in arguments:
        if isinstance(argument, InvalidValue):
            return argument
    try:
        return factory(*arguments, **keywords)
    except (ValueError, TypeError, OSError) as error:
        block = find_local("_validate_var_value", "self")
        if block is not None and not has_parameter_errors(block):
            block.add_error_message(describe_error(error))
        return InvalidValue(describe_error(error))


def require(condition: Callable[[], Any], message: str = "") -> bool:
    """An assertion whose error is `message`, formatted with the block's parameters, or else the
    exception that `condition` raises."""
    block = find_local("_run_asserts", "self")
    try:
        is_met, error = bool(condition()), None
    except Exception as raised:
        is_met, error = False, raised
    if block is None:  # count_ports() is asking
        return is_met
    if not (is_met or has_parameter_errors(block)
            or any(isinstance(value, InvalidValue) for value in block.namespace.values())):
        block.add_error_message(describe_error(error) if error
                                else message.format_map(block.namespace))
    return True


def get_channels(port: Any) -> range:
    """The stream ports that an array port stands for."""
    counts, index = getattr(port, "master_port", port).channel_counts, int(port.key)
    return range(sum(counts[:index]), sum(counts[:index + 1]))


def check_block() -> bool:
    """An assertion for every block: its schedule or link is one, and its array wires fit."""
    block = find_local("_run_asserts", "self")
    if block is None:
        return True
    for name in VALUE_TYPES.keys() & block.params.keys():
        value, expected_type = block.namespace[name], VALUE_TYPES[name]
        parameter = block.params[name]
        is_omitted = value is None and parameter.default == "None"
        if parameter.is_valid() and not (is_omitted
                                         or isinstance(value, (expected_type, InvalidValue))):
            block.add_error_message(f"{name} is {value!r:.40}; it must be the ID of a "
                                    f"{expected_type.__name__} variable")
    for source, sink in (wire for port in block.sinks for wire in port.connections(enabled=True)):
        if all(port.domain == ARRAY_DOMAIN and hasattr(port, "channel_counts")
               for port in (source, sink)):
            sent, expected = len(get_channels(source)), len(get_channels(sink))
            if sent and expected and sent != expected:
                block.add_error_message(f"{source.parent_block.name} gives {sent} channels, but "
                                        f"the input {sink.name} takes {expected}")
    return True


def count_saved_ports(port: Any) -> int:
    """While a file loads, how many of the ports on this side of the block its wires need."""
    document = find_local("import_data", "data") or {}
    ends = (wire[:2] if port.is_source else wire[2:] for wire in document.get("connections", []))
    return max((int(key) + 1 for name, key in ends
                if name == port.parent_block.name and str(key).isdecimal()), default=1)


def count_ports(get_channel_counts: Callable[[], list[int]], wiring: str = "separate") -> int:
    """The multiplicity of a port. It never falls while the block is invalid, so no wire is lost.

    get_channel_counts  gives the size of each group of channels, such as [antennas, users]
    wiring              "separate" for a port per channel, or "array" for a port per group
    """
    port = find_local("default_eval_func", "instance")
    try:
        counts = list(get_channel_counts())
    except Exception:  # the assertions and the parameters report it
        counts = []
    if not all(isinstance(count, Integral) and 0 <= count <= MAX_PORT_COUNT for count in counts):
        counts = []
    port.channel_counts = [int(count) for count in counts if count]
    for each in port, *port.clones:
        each.domain = ARRAY_DOMAIN if wiring == "array" else "stream"
        for wire in each.connections():
            vars(wire).pop("type", None)  # its cached pair of domains
    port_count = len(port.channel_counts) if wiring == "array" else sum(port.channel_counts)
    block = port.parent_block
    namespace = block.namespace | {"tddcal": sys.modules[__package__]}
    if port_count and not has_parameter_errors(block) and all(eval(assertion, namespace)
                                                              for assertion in block.asserts):
        return port_count
    return max(port_count, 1 + len(port.clones), count_saved_ports(port))
