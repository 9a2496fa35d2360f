# SPDX-License-Identifier: GPL-3.0-or-later
"""Applies the Signal Stacker's rules for unreliable time tags to the tracks of a recording."""
from dataclasses import replace
from itertools import accumulate

from .. import _core
from .track import Track


def keeps_jumping(track: Track, round_length: int) -> bool:
    """Whether the jump score exceeds its limit without `round_length` contiguous samples between
    the jumps."""
    score = contiguous_count = 0
    for previous, segment in zip(track.segments, track.segments[1:]):
        contiguous_count += previous.length
        if jump := segment.index - previous.index - previous.length:
            score = 0 if contiguous_count >= round_length else score
            score += _core.DeviceTime.BACKWARD_JUMP_SCORE if jump < 0 else 1
            contiguous_count = 0
            if score > _core.DeviceTime.MAX_JUMP_SCORE:
                return True
    return False


def discard_times(track: Track) -> Track:
    """Indexes the segments by sample count alone."""
    indices = accumulate((segment.length for segment in track.segments), initial=0)
    return replace(track, segments=[replace(segment, index=index, fractions=())
                                    for segment, index in zip(track.segments, indices)])


def apply_time_tag_rules(tracks: list[Track], sample_rate: float | None,
                         round_length: int) -> tuple[list[Track], list[str]]:
    """Returns the tracks on one clock, and a note for each time that was not used."""
    for track in tracks:
        if track.has_time_tags and keeps_jumping(track, round_length):
            return list(map(discard_times, tracks)), [
                f"The rx_time tags of {track.data.label} keep jumping, so all times were ignored, "
                "and rounds are found by correlation alone."]
    reference = next((track for track in tracks if not track.lacks_start_time), tracks[0])
    start = reference.segments[0]
    aligned, notes = [], []
    for track in tracks:
        offset = start.index - track.segments[0].index
        is_unrelated = sample_rate and (abs(offset) / sample_rate
                                        > _core.DeviceTime.MAX_START_OFFSET_S)
        if offset and (is_unrelated or track.lacks_start_time):
            cause = "has no start time" if track.lacks_start_time else (
                f"has a start time more than {_core.DeviceTime.MAX_START_OFFSET_S:g} s from it")
            notes.append(f"{track.data.label} was taken to start with {reference.data.label}, "
                         f"because it {cause}.")
            track = track.shift_by(offset, reference.get_fractions(start)[0]
                                   - track.get_fractions(track.segments[0])[0])
        aligned.append(track)
    return aligned, notes
