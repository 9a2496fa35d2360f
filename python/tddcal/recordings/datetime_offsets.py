# SPDX-License-Identifier: GPL-3.0-or-later
"""Start offsets between files from SigMF's core:datetime. Recorders take it either from the radio
or from the host's clock, so an offset is used only where the pilots confirm it."""
from itertools import accumulate
from math import inf
from typing import Any

from .. import _core
from .recording import Recording, compute_datetime_offset
from .track import Track

MAX_CHAIN_SKEW_S = 200e-9  # between the receive chains of USRPs
TIMING_ERROR_SAMPLES = 6  # of two round starts that are found separately, with multipath
ROUND_COUNT = 2  # found in each file; with one, the two files could report different rounds
MAX_SEARCH_PERIODS = 64
MAX_SEARCH_S = 5


def measure_residual(tracks: list[Track], receivers: list[range], schedule: Any) -> float:
    """The samples between a round's start in two aligned tracks; infinite if either has none."""
    try:
        pair = Recording(tracks, schedule.round_length)
    except ValueError:  # they do not overlap
        return inf
    remaining = max(MAX_SEARCH_PERIODS * schedule.period_length,
                    MAX_SEARCH_S * schedule.sample_rate)
    for capture in pair.captures:
        stackers = [_core.Stacker(schedule, receivers=list(antennas)) for antennas in receivers]
        events: list[list[Any]] = [[], []]
        for chunk in pair.chunks(capture, finite=False):
            rows = chunk[:tracks[0].channels], chunk[tracks[0].channels:]
            for stacker, samples, accepted in zip(stackers, rows, events):
                accepted += [event for event in stacker.push(samples) if event.part]
            remaining -= chunk.shape[1]
            if min(map(len, events)) >= ROUND_COUNT or remaining < 0:
                break
        first, second = ([event.part.start for event in accepted + stacker.flush() if event.part]
                         for stacker, accepted in zip(stackers, events))
        if (first and second) or remaining < 0:
            return min((abs(a - b) for a in first for b in second), default=inf)
    return inf


def align_by_datetime(recording: Recording, schedule: Any) -> None:
    """Realigns `recording` for this schedule, and notes what became of each core:datetime."""
    recording.align(schedule.round_length)
    reference, *others = tracks = recording.aligned_tracks
    ends = list(accumulate((track.channels for track in tracks), initial=0))
    tolerance = TIMING_ERROR_SAMPLES + MAX_CHAIN_SKEW_S * schedule.sample_rate
    aligned, notes = [reference], []
    for number, track in enumerate(others, 1):
        if offset := compute_datetime_offset(reference, track, schedule.sample_rate):
            shifted = track.shift_by(*offset)
            receivers = [range(ends[1]), range(ends[number], ends[number + 1])]
            residual_with, residual_without = (
                measure_residual([reference, candidate], receivers, schedule)
                for candidate in (shifted, track))
            text = (f"By core:datetime, {track.data.label} starts {sum(offset):.9g} samples after "
                    f"{reference.data.label}")
            # A tie means an offset under one sample, or one of whole periods.
            is_better = residual_with < residual_without or abs(sum(offset)) < 1
            if residual_with <= tolerance and is_better:
                track = shifted
                notes.append(f"{text}. The pilots agree to {residual_with} samples, so that offset "
                             "was used.")
            elif residual_without <= tolerance:
                notes.append(f"{text}, but the pilots show that they start together, so "
                             "core:datetime was ignored.")
            else:
                notes.append(f"{text}, but the pilots confirm neither that nor a common start, "
                             "so core:datetime was ignored, and f includes the true offset.")
        aligned.append(track)
    if notes:
        recording.set_alignment(aligned, recording.time_tag_notes + notes)
