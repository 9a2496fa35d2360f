# SPDX-License-Identifier: GPL-3.0-or-later
"""One SigMF recording's metadata. Sloppiness is accepted where the meaning is clear."""
import json
import math
import re
from datetime import timezone
from typing import Any

from dateutil.parser import isoparse

from .. import _core
from .datatypes import Datatype
from .track import Extent, Track

NAMESPACE = "tddcal"
EXTENSION_VERSION = "1.1.0"
MAX_METADATA_BYTES = 1 << 28
FRACTIONS_KEY = f"{NAMESPACE}:sample_fractions"
RESTART_KEY = f"{NAMESPACE}:restart"
MAX_FRACTION = 2  # samples; an index may be rounded either way, on two clocks


def fields(value: Any, name: str) -> dict[str, Any]:
    """An object's members in lower case, without "core:" and without those that are empty."""
    if not isinstance(value, dict):
        raise ValueError(f'"{name}" is missing or not an object, so this is not SigMF metadata')
    return {key.strip().lower().removeprefix("core:"): item for key, item in value.items()
            if item not in (None, "")}


def read_document(source: Extent) -> dict[str, Any]:
    if source.size > MAX_METADATA_BYTES:
        raise ValueError(f"{source.size} bytes is too large for metadata, which may have up to "
                         f"{MAX_METADATA_BYTES}")
    data = source.read(0, source.size)
    try:
        return fields(json.loads(data.decode(json.detect_encoding(data), "replace")), "global")
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON: {error}") from None


def number(members: dict[str, Any], key: str) -> float | None:
    if key not in members:
        return None
    try:
        if math.isfinite(value := float(str(members[key]))):
            return value
    except ValueError:
        pass
    raise ValueError(f"core:{key} is {members[key]!r:.40}, but it must be a plain number")


def count(members: dict[str, Any], key: str, default: int, least: int = 0) -> int:
    value = number(members, key)
    if value is None:
        return default
    if not (least <= value < 2**64 and value.is_integer()):
        raise ValueError(f"core:{key} is {value:g}, but it must be a whole number from {least} up")
    return members[key] if isinstance(members[key], int) else int(value)  # exact past 2^53


def parse_datetime(capture: dict[str, Any]) -> Any:
    """Unix time as a DeviceTime, with every decimal of the seconds. None if it cannot be read."""
    text = str(capture.get("datetime")).strip().upper()
    decimals = re.search(r"[.,](\d+)", text)
    try:
        moment = isoparse(text).replace(microsecond=0)
        seconds = round(moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp())
    except (ValueError, OverflowError):
        return None
    fraction = float(f"0.{decimals[1]}") if decimals else 0.0
    return _core.DeviceTime(seconds, fraction) if seconds >= 0 else None


def parse_fractions(capture: dict[str, Any], channel_count: int) -> tuple[float, ...]:
    fractions = capture.get(FRACTIONS_KEY, [])
    if not (isinstance(fractions, list) and len(fractions) in (0, channel_count)
            and all(isinstance(value, (int, float)) and abs(value) <= MAX_FRACTION
                    for value in fractions)):
        raise ValueError(f"{FRACTIONS_KEY} is {fractions!r:.60}, but it must list {channel_count} "
                         f"numbers from -{MAX_FRACTION} to {MAX_FRACTION}")
    return tuple(fractions)


def own_keys(header: dict[str, Any]) -> dict[str, Any]:
    declared = header.get("extensions")
    for entry in declared if isinstance(declared, list) else []:
        if isinstance(entry, dict) and entry.get("name") == NAMESPACE:
            version = str(entry.get("version", EXTENSION_VERSION))
            if version.split(".")[0] != EXTENSION_VERSION.split(".")[0]:
                raise ValueError(f"its {NAMESPACE} extension has version {version}, and this "
                                 f"release reads {EXTENSION_VERSION}; upgrade gr-tddcal")
    prefix = f"{NAMESPACE}:"
    return {key.removeprefix(prefix): item for key, item in header.items()
            if key.startswith(prefix)}


def add_captures(track: Track, header: dict[str, Any], listed: Any) -> None:
    listed = listed if isinstance(listed, list) else [listed]
    captures = [fields(capture, "captures") for capture in listed or [{}]]
    if sum("sample_start" not in capture for capture in captures) > 1:
        raise ValueError("several captures have no core:sample_start, so their places are unknown")
    captures.sort(key=lambda capture: count(capture, "sample_start", 0))
    starts = [count(capture, "sample_start", 0) for capture in captures]

    # With core:offset, writers count either from it or from the start of the file.
    origin = count(header, "offset", 0)
    shift = origin if starts[0] >= origin else 0
    lost = origin - shift
    position = (starts[0] - shift) * track.frame_size
    last_byte = track.data.size - count(header, "trailing_bytes", 0)
    carrier = number(header, "frequency")
    for capture, start, following in zip(captures, starts, starts[1:] + [-1]):
        lost = count(capture, "global_index", start + lost) - start
        carrier = number(capture, "frequency") or carrier
        position += count(capture, "header_bytes", 0)
        end = last_byte if following < 0 else position + (following - start) * track.frame_size
        time = parse_datetime(capture)
        if not track.segments:
            track.datetime = time
        track.add_segment(position, end, start + lost, carrier,
                          time and time.seconds + time.fraction,
                          parse_fractions(capture, track.channels),
                          capture.get(RESTART_KEY) is True)
        position = end


def describe_track(document: dict[str, Any], data: Extent) -> Track:
    header = fields(document.get("global"), "global")
    if "datatype" not in header:
        raise ValueError('core:datatype is missing; add it to "global", such as "cf32_le"')
    track = Track(data, Datatype.parse(str(header["datatype"])),
                  count(header, "num_channels", 1, least=1), number(header, "sample_rate") or None,
                  extension=own_keys(header))
    add_captures(track, header, document.get("captures", []))
    return track
