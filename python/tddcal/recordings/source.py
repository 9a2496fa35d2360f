# SPDX-License-Identifier: GPL-3.0-or-later
"""The Recording Source block."""
import math
import os
from typing import Any, Iterator, Sequence

import numpy as np
import pmt
from gnuradio import gr

from .. import _core
from . import open_recording
from .datetime_offsets import align_by_datetime
from .recording import Span
from .replay import MIN_RETIMING_GAP

WORK_DONE = -1


class recording_source(gr.sync_block):
    """Plays a recording, one output per channel. As a USRP source does, it tags rx_time, rx_rate
    and rx_freq at the start and after each gap. With a `schedule`, files are aligned by their
    core:datetime where the pilots confirm it."""

    def __init__(self, files: str | os.PathLike | Sequence[str | os.PathLike], channels: int,
                 sample_rate: float, datatype: str = "cf32", schedule: Any = None) -> None:
        paths = [files] if isinstance(files, (str, os.PathLike)) else files
        self._recording = open_recording(paths, channels, datatype)
        self._recording.check_channels(channels, "the block")
        self._recording.check_rate(sample_rate, "the block")
        if schedule:
            self._recording.check_channels(schedule.antennas, "the schedule")
            align_by_datetime(self._recording, schedule)
        super().__init__("recording_source", in_sig=None, out_sig=[np.complex64] * channels)
        self._rate = float(sample_rate)
        self._chunks = self._play()
        self._unsent = np.empty((channels, 0), np.complex64)
        self._log = gr.logger("recording_source")
        for note in self._recording.notes:
            self._log.warn(note)

    def _play(self) -> Iterator[np.ndarray]:
        captures = self._recording.captures
        # A device time cannot be negative. The stacker knows a restart by a time that goes back,
        # so each restart that the sample count does not show moves the earlier captures ahead.
        origins = [-min(0, min(math.floor(span.index + min(span.fractions))
                               for span, *_ in captures))] * len(captures)
        for number in reversed(range(len(captures) - 1)):
            last, following = captures[number][-1], captures[number + 1][0]
            gap = following.index - last.index - last.length
            is_hidden_restart = last.run != following.run and gap >= 0
            origins[number] = origins[number + 1] + is_hidden_restart * (gap + MIN_RETIMING_GAP)
        for capture, origin in zip(captures, origins):
            self._add_tags(capture[0], origin)
            yield from self._recording.chunks(capture, finite=False)

    def _add_tags(self, span: Span, origin: int) -> None:
        for port, fraction in enumerate(span.fractions):
            time = _core.DeviceTime.of_sample(origin + span.index, self._rate, fraction)
            tags = {"rx_time": pmt.make_tuple(pmt.from_uint64(time.seconds),
                                              pmt.from_double(time.fraction)),
                    "rx_rate": pmt.from_double(self._rate)}
            if span.carrier:
                tags["rx_freq"] = pmt.from_double(span.carrier)
            for key, value in tags.items():
                self.add_item_tag(port, self.nitems_written(port), pmt.intern(key), value)

    def work(self, input_items: list[np.ndarray], output_items: list[np.ndarray]) -> int:
        if not self._unsent.size:
            try:
                self._unsent = next(self._chunks)
            except StopIteration:
                return WORK_DONE
            except (OSError, ValueError) as error:  # an exception here would hang the flowgraph
                self._log.error(f"playback ends early: {error}")
                return WORK_DONE
        count = min(len(output_items[0]), self._unsent.shape[1])
        for output, samples in zip(output_items, self._unsent):
            output[:count] = samples[:count]
        self._unsent = self._unsent[:, count:]
        return count
