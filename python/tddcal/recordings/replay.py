# SPDX-License-Identifier: GPL-3.0-or-later
"""Feeds a recording, with its gaps and retunes, to a Stacker."""
from bisect import bisect
from itertools import chain
from typing import Any, Callable, Iterable, Iterator

import numpy as np

from .. import _core
from .recording import Recording, Span

# The stacker takes a time tag within half a sample of its prediction for jitter. A gap of this
# many samples makes it accept new fractions.
MIN_RETIMING_GAP = 8


def lost_between(last: Span | None, span: Span) -> int:
    """The samples by which the stacker's clock advances before `span`."""
    is_retimed = any(span.fractions) if last is None else span.fractions != last.fractions
    lost = span.index - last.index - last.length if last and last.run == span.run else 0
    return min(max(lost, MIN_RETIMING_GAP * is_retimed), 2**53)


class WallClock:
    """From the stacker's clock, which counts lost samples too, to the recording's dates."""

    def __init__(self, recording: Recording, rate: float) -> None:
        self._dates: list[tuple[float, float]] = []
        position, last = 0, None
        for span in chain.from_iterable(recording.captures):
            position += lost_between(last, span)
            if span.unix_time:
                self._dates.append((position / rate, span.unix_time))
            position, last = position + span.length, span

    def at(self, seconds: float) -> float:
        """0 where unknown."""
        if not self._dates:
            return 0.0
        start, date = self._dates[max(0, bisect(self._dates, (seconds, np.inf)) - 1)]
        return date + seconds - start


def stream_events(recording: Recording, stacker: Any,
                  read: Callable[[list[Span]], Iterable[np.ndarray]]) -> Iterator[Any]:
    last: Span | None = None
    position = 0  # on the stacker's clock
    for capture in recording.captures:
        first = capture[0]
        if last and last.run != first.run:
            yield from stacker.invalidate("the recording's sample count starts again, or its "
                                          "radio was restarted")
        lost = lost_between(last, first)
        position += lost
        if recording.sample_rate and (last is None or last.fractions != first.fractions):
            for channel, fraction in enumerate(first.fractions):
                time = _core.DeviceTime.of_sample(position, recording.sample_rate, fraction)
                yield from stacker.tag(time=(time.seconds, time.fraction),
                                       rate=recording.sample_rate, channel=channel)
        elif lost:
            yield from stacker.skip(lost)
        position += sum(span.length for span in capture)
        yield from stacker.tag(carrier=first.carrier)
        for chunk in read(capture):
            interleaved = chunk.flags.f_contiguous
            yield from stacker.push_interleaved(chunk.T) if interleaved else stacker.push(chunk)
        last = capture[-1]
    yield from stacker.flush()
