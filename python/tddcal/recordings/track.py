# SPDX-License-Identifier: GPL-3.0-or-later
"""Where the samples of one file lie, in the file and in time. Every format is reduced to this."""
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from .datatypes import Datatype

FRACTION_DIGITS = 6  # of a sample; beyond them a time tag holds only rounding errors


@dataclass(frozen=True)
class Extent:
    """A file, or a member of an archive."""
    path: Path
    offset: int
    size: int
    label: str

    @classmethod
    def whole(cls, path: Path) -> "Extent":
        size = path.stat().st_size
        if not path.is_file():
            raise ValueError(f"{path} is not a regular file; name the recording's own files")
        return cls(path, 0, size, str(path))

    def read(self, start: int, count: int) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.offset + start)
            return file.read(max(0, min(count, self.size - start)))


@dataclass(frozen=True)
class Segment:
    """Samples without a gap."""
    offset: int  # bytes into the extent
    length: int  # samples per channel
    index: int  # of the first sample on the radio's own count, which lost samples also advance
    carrier: float | None = None
    unix_time: float | None = None
    fractions: tuple[float, ...] = ()  # per channel: its time in samples, less `index`; () for 0
    is_restart: bool = False  # the chains' phases may have changed since the previous segment


@dataclass
class Track:
    """The channels that are interleaved in one file."""
    data: Extent
    datatype: Datatype
    channels: int
    sample_rate: float | None = None
    segments: list[Segment] = field(default_factory=list)
    extension: dict[str, Any] = field(default_factory=dict)  # this module's SigMF keys
    metadata: list[Path] = field(default_factory=list)  # the other files that describe it
    notes: list[str] = field(default_factory=list)
    has_time_tags: bool = False  # the indices come from rx_time, which a driver may make up
    lacks_start_time: bool = False
    datetime: Any = None  # the first segment's core:datetime, as a DeviceTime

    @property
    def frame_size(self) -> int:
        return self.channels * self.datatype.size

    def get_fractions(self, segment: Segment) -> tuple[float, ...]:
        return tuple(round(fraction, FRACTION_DIGITS)
                     for fraction in segment.fractions or (0.0,) * self.channels)

    def shift_by(self, sample_count: int, fraction: float) -> "Track":
        """Returns a copy whose times are later by sample_count + fraction samples."""
        return replace(self, segments=[
            replace(segment, index=segment.index + sample_count,
                    fractions=tuple(old + fraction for old in self.get_fractions(segment)))
            for segment in self.segments])

    def add_segment(self, start: int, end: int, index: int, carrier: float | None = None,
                    unix_time: float | None = None, fractions: tuple[float, ...] = (),
                    is_restart: bool = False) -> None:
        """Takes the whole samples between two byte positions, as far as the file holds them."""
        length, spare = divmod(max(0, min(end, self.data.size) - start), self.frame_size)
        cut_off = f"{self.data.label} was cut off; only its whole rounds count."
        if (spare or end > self.data.size) and cut_off not in self.notes:
            self.notes.append(cut_off)
        if length:
            self.segments.append(Segment(start, length, index, carrier or None, unix_time,
                                         fractions, is_restart))

    def read(self, offset: int, count: int, finite: bool) -> np.ndarray:
        """(channels, count) complex64, still interleaved in memory."""
        wanted = 2 * count * self.channels
        parts = np.fromfile(self.data.path, self.datatype.part, wanted,
                            offset=self.data.offset + offset)
        if parts.size < wanted:
            raise ValueError(f"{self.data.label} is shorter than it was when opened")
        frames = self.datatype.decode(parts).reshape(count, self.channels)
        if finite and not self.datatype.is_integer and not np.isfinite(frames.view("f4")).all():
            sample, channel = np.argwhere(~np.isfinite(frames))[0]
            raise ValueError(f"{self.data.label} holds NaN or infinity, first on its channel "
                             f"{channel} near sample {offset // self.frame_size + sample}; check "
                             "the datatype, or pass --allow-nan to go on")
        return frames.T
