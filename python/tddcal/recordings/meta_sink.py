# SPDX-License-Identifier: GPL-3.0-or-later
"""The files of GNU Radio's file_meta_sink, with inline or detached headers."""
import math
import struct
from pathlib import Path
from typing import Any, Iterator

from .. import _core
from ..text import blaming
from .datatypes import Datatype
from .track import Extent, Track

HEADER_SIZE = 149  # of the fixed part; a dictionary of other tags may follow
MAX_HEADER_SIZE = 1 << 24
DATATYPES = {0: "i8", 1: "i16", 2: "i32", 3: "i32", 5: "f32", 6: "f64"}  # by gr_file_types
FIELDS = {"rx_rate": float, "rx_time": tuple, "size": int, "type": int, "cplx": bool, "strt": int,
          "bytes": int}
PMT_LAYOUTS = {b"\x03": ">i", b"\x04": ">d", b"\x0b": ">Q", b"\x0d": ">q",
               b"\x0c\0\0\0\x02\x0b": ">Qxd"}  # by type code; the last is a time's tuple
Header = dict[str, Any]


def is_header(data: bytes) -> bool:
    return len(data) == HEADER_SIZE and data.startswith(b"\x09\x07\x02") and b"rx_rate" in data


def data_file(path: Path) -> Path:
    """Detached headers stand for their data."""
    detached = path.suffix == ".hdr" and is_header(Extent.whole(path).read(0, HEADER_SIZE))
    return path.with_suffix("") if detached else path


def locate(path: Path) -> tuple[Extent, Extent] | None:
    """(headers, data), which are the same for inline headers; None for any other kind of file."""
    detached = Path(f"{path}.hdr")
    headers = Extent.whole(detached if detached.is_file() else path)
    if not is_header(headers.read(0, HEADER_SIZE)):
        return None
    return headers, Extent.whole(path) if detached.is_file() else headers


def lookup(serialised: bytes, key: str) -> Any:
    """A plain value of a serialised PMT dictionary, or None. GNU Radio's own reader is no use on
    damaged files: it allocates whatever length they state."""
    _, found, rest = serialised.partition(b"\x07\x02" + len(key).to_bytes(2, "big") + key.encode())
    for prefix, layout in PMT_LAYOUTS.items():
        if found and rest.startswith(prefix) and len(rest) >= len(prefix) + struct.calcsize(layout):
            values = struct.unpack_from(layout, rest, len(prefix))
            if all(map(math.isfinite, values)):
                return values if len(values) > 1 else values[0]
    return {b"\x00": True, b"\x01": False}.get(rest[:1])


def parse_header(headers: Extent, position: int) -> Header:
    fixed = headers.read(position, HEADER_SIZE)
    header = {key: lookup(fixed, key) for key in FIELDS}
    if not (all(isinstance(header[key], kind) for key, kind in FIELDS.items())
            and HEADER_SIZE <= header["strt"] <= MAX_HEADER_SIZE
            and header["bytes"] >= 0 and header["rx_rate"] > 0):
        raise ValueError(f"the file_meta_sink header at byte {position} is damaged")

    header["position"] = _core.DeviceTime(*header["rx_time"]).to_position(header["rx_rate"])
    tuned = lookup(headers.read(position + HEADER_SIZE, header["strt"] - HEADER_SIZE), "rx_freq")
    header["rx_freq"] = tuned if type(tuned) in (int, float) else None
    return header


def walk(headers: Extent, data: Extent) -> Iterator[tuple[Header, int, int]]:
    """Each header, with the first and the end byte of its samples."""
    inline = headers is data
    position = end = 0
    while is_header(headers.read(position, HEADER_SIZE)):
        header = parse_header(headers, position)
        position += header["strt"]
        start = position if inline else end
        end = start + header["bytes"]
        if inline:
            position = min(end, data.size)
        # A sink that was killed never wrote the size of its last segment.
        if end == start and not is_header(headers.read(position, HEADER_SIZE)):
            yield header, start, data.size
            return
        yield header, start, end
    if headers.size - position >= HEADER_SIZE:
        raise ValueError(f"the file_meta_sink header at byte {position} is damaged")


def describe_track(header: Header, data: Extent) -> Track:
    if header["type"] not in DATATYPES:
        raise ValueError(f"its sample type {header['type']} is none of {list(DATATYPES)}")
    datatype = Datatype.parse(("c" if header["cplx"] else "r") + DATATYPES[header["type"]])
    channels, spare = divmod(header["size"], datatype.size)
    if spare or channels < 1:
        raise ValueError(f"its items have {header['size']} bytes, which is not a whole number of "
                         f"{datatype.size}-byte samples")
    return Track(data, datatype, channels, header["rx_rate"])


def read_track(headers: Extent, data: Extent) -> Track:
    with blaming(headers.label):
        track = describe_track(parse_header(headers, 0), data)
        track.metadata.append(headers.path)
        track.has_time_tags = True
        stated_index = index = length = 0
        fraction = stated_fraction = 0.0
        for header, start, end in walk(headers, data):
            if header["rx_rate"] != track.sample_rate:
                raise ValueError(f"its sample rate changes from {track.sample_rate:g} to "
                                 f"{header['rx_rate']:g} S/s; record each rate to its own file")
            index += length
            if header["position"]:
                new_index, new_fraction = header["position"]
                step = round(new_index - stated_index + new_fraction - stated_fraction)
                # A tag other than rx_time opens a segment with the old time, and the sink counts
                # on from there. Only a time that is neither of these comes from the radio.
                if not track.segments:
                    index, fraction = new_index, new_fraction
                elif step not in (0, length):
                    jump = round(new_index - index + new_fraction - fraction)
                    if jump:  # as in the stacker, under half a sample is the tag's own jitter
                        fraction = new_index - index - jump + new_fraction
                        index += jump
                stated_index, stated_fraction = new_index, new_fraction
            if not track.segments:  # until its first tag, the sink states a time of 0
                track.lacks_start_time = (index, fraction) == (0, 0)
            track.add_segment(start, end, index, header["rx_freq"],
                              fractions=(fraction,) * track.channels)
            length = (end - start) // track.frame_size
        return track
