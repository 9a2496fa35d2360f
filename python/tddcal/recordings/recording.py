# SPDX-License-Identifier: GPL-3.0-or-later
"""Several files as one multi-channel stream, read a chunk at a time."""
from dataclasses import dataclass
from typing import Any, Iterator

import numpy as np

from .. import _core
from .time_tags import apply_time_tag_rules
from .track import FRACTION_DIGITS, Segment, Track

CHUNK_SAMPLES = 1 << 17  # over all channels: 1 MB, so that de-interleaving stays in cache
MIN_CHUNK_LENGTH = 1024
DEFAULT_ROUND_LENGTH = 1 << 14  # for the time tag rules without a schedule: about 6 antennas'


def chunk_length(channels: int) -> int:
    return max(MIN_CHUNK_LENGTH, CHUNK_SAMPLES // channels)


@dataclass(frozen=True)
class Span:
    """A stretch that every track holds."""
    run: int  # counts the times that the radio's sample count started again
    index: int
    length: int
    offsets: tuple[int, ...]  # in bytes, per track
    carrier: float | None
    unix_time: float | None
    fractions: tuple[float, ...]  # per channel: its first sample is at index + fraction samples


def by_run(segments: list[Segment]) -> Iterator[tuple[int, Segment]]:
    run, end = 0, segments[0].index
    for segment in segments:
        run += segment.index < end or segment.is_restart
        end = segment.index + segment.length
        yield run, segment


def common_spans(tracks: list[Track]) -> list[Span]:
    """What one channel lost is dropped from all, so that the channels stay aligned."""
    sources = [by_run(track.segments) for track in tracks]
    current = [next(source) for source in sources]
    spans, fault = [], "their sample counts or times never overlap"
    while True:
        segments = [segment for _, segment in current]
        ends = [(run, segment.index + segment.length) for run, segment in current]
        run, start = max((run, segment.index) for run, segment in current)
        end = min(ends)
        if (run, start) < end:
            offsets = tuple(segment.offset + (start - segment.index) * track.frame_size
                            for track, segment in zip(tracks, segments))
            time = segments[0].unix_time if segments[0].index == start else None
            carriers = [segment.carrier for segment in segments if segment.carrier]
            if carriers and _core.setup_mismatch(_core.RadioSetup(min(carriers)),
                                                 _core.RadioSetup(max(carriers))):
                fault = f"their carriers differ, from {min(carriers):g} to {max(carriers):g} Hz"
            else:
                fractions = tuple(fraction for track, segment in zip(tracks, segments)
                                  for fraction in track.get_fractions(segment))
                spans.append(Span(run, start, end[1] - start, offsets,
                                  carriers[0] if carriers else None, time, fractions))
        try:
            current = [next(source) if own_end == end else kept
                       for source, own_end, kept in zip(sources, ends, current)]
        except StopIteration:
            break
    if not spans:
        raise ValueError(f"{tracks[0].data.label} and the other channels are not one capture: "
                         f"{fault}")
    return spans


def joined(spans: list[Span]) -> list[list[Span]]:
    """Groups the spans between which nothing was lost or retuned."""
    groups = [[spans[0]]]
    for before, span in zip(spans, spans[1:]):
        if ((span.run, span.index, span.carrier, span.fractions)
                == (before.run, before.index + before.length, before.carrier, before.fractions)):
            groups[-1].append(span)
        else:
            groups.append([span])
    return groups


def compute_datetime_offset(reference: Track, track: Track,
                            sample_rate: float | None) -> tuple[int, float] | None:
    """The shift of `track`, in whole samples and a fraction, that core:datetime implies against
    `reference`. None if that is zero or unknown."""
    origins = []
    for each in reference, track:
        position = each.datetime and sample_rate and each.datetime.to_position(sample_rate)
        if not position:
            return None
        first = each.segments[0]
        origins.append((position[0] - first.index, position[1] - each.get_fractions(first)[0]))
    offset = origins[1][0] - origins[0][0], round(origins[1][1] - origins[0][1], FRACTION_DIGITS)
    return offset if sum(offset) else None


class Recording:
    """All channels of a capture. `captures` lists its unbroken stretches, each in one or more
    spans, and chunks() reads one of them."""

    def __init__(self, tracks: list[Track], round_length: int = DEFAULT_ROUND_LENGTH) -> None:
        for track in tracks:
            if not track.segments:
                raise ValueError(f"{track.data.label} holds no samples")
        self.tracks = tracks
        self.label = tracks[0].data.label + (" and the other files" if len(tracks) > 1 else "")
        self.files = [file for track in tracks for file in (track.data.path, *track.metadata)]
        self.channels = sum(track.channels for track in tracks)
        self.sample_rate = next((track.sample_rate for track in tracks if track.sample_rate), None)
        self.extension: dict[str, Any] = tracks[0].extension
        self.check_rate(self.sample_rate, "the first channel")
        self.align(round_length)

    def align(self, round_length: int) -> None:
        """Aligns the tracks by their sample counts and time tags, without core:datetime."""
        tracks, self.time_tag_notes = apply_time_tag_rules(self.tracks, self.sample_rate,
                                                           round_length)
        self.set_alignment(tracks, self.time_tag_notes + [
            f"By core:datetime, {track.data.label} starts {sum(offset):.9g} samples after "
            f"{tracks[0].data.label}. Without a schedule the pilots cannot confirm that, so "
            "core:datetime was ignored." for track in tracks[1:]
            if (offset := compute_datetime_offset(tracks[0], track, self.sample_rate))])

    def set_alignment(self, aligned_tracks: list[Track], notes: list[str]) -> None:
        self.aligned_tracks = aligned_tracks
        self.notes = [note for track in self.tracks for note in track.notes] + notes
        self.captures = joined(common_spans(aligned_tracks))
        self.length = sum(span.length for capture in self.captures for span in capture)

    def check_rate(self, rate: float | None, owner: str) -> None:
        for track in self.tracks:
            if _core.setup_mismatch(_core.RadioSetup(sample_rate=rate),
                                    _core.RadioSetup(sample_rate=track.sample_rate)):
                raise ValueError(f"{track.data.label} has a sample rate of {track.sample_rate:.10g}"
                                 f" S/s, but {owner} has {rate:.10g} S/s; they must be the same")

    def check_channels(self, antennas: int, owner: str) -> None:
        if self.channels != antennas:
            raise ValueError(f"{self.label}: {self.channels} channel(s) in all, but {owner} has "
                             f"{antennas} antennas; give one channel for each antenna")

    def chunks(self, capture: list[Span], finite: bool = True) -> Iterator[np.ndarray]:
        """(channels, samples) complex64, in either memory order. With `finite`, NaN is an error."""
        step = chunk_length(self.channels)
        for span in capture:
            for done in range(0, span.length, step):
                parts = [track.read(offset + done * track.frame_size,
                                    min(step, span.length - done), finite)
                         for track, offset in zip(self.tracks, span.offsets)]
                yield parts[0] if len(parts) == 1 else np.concatenate(parts)
