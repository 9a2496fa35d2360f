# SPDX-License-Identifier: GPL-3.0-or-later
"""Extracts the samples around each round from the received streams, for replay."""
from collections import deque
from dataclasses import dataclass
from typing import Any, Callable, Sequence

import numpy as np
import pmt
from gnuradio import gr, tddcal

from ..recordings.writer import SampleWriter

STATUS = pmt.intern("status")
RX_TIME = pmt.intern("rx_time")
MAX_MARGIN = 32768  # samples; the Signal Stacker's default limit on the skew between channels
MAX_LAG = 1 << 21  # samples by which sources, the stacker's report and the recorder may lag
PEAK_RATIO = 2  # by which a peak must exceed the previous one to replace `peak_capture`


@dataclass(frozen=True)
class Capture:
    index: int  # of the first sample, on the stream's clock
    samples: np.ndarray  # (channels, samples)
    fractions: tuple[float, ...]  # per channel: its first sample is at index + fraction
    unix_time: float | None = None
    epoch: int | None = None


class CaptureWriter:
    """Writes captures in order, and the overlap of two only once."""

    def __init__(self, writer: SampleWriter, carrier: float | None) -> None:
        self._writer, self._carrier = writer, carrier
        self._previous: Capture | None = None

    def write_capture(self, capture: Capture) -> None:
        previous, self._previous = self._previous, capture
        is_restart = previous is not None and previous.epoch != capture.epoch
        overlap = previous.index + previous.samples.shape[1] - capture.index if previous else -1
        if is_restart or not 0 <= overlap <= capture.samples.shape[1]:
            overlap = 0
            self._writer.start_capture(capture.index, self._carrier, capture.unix_time,
                                       capture.fractions, is_restart)
        self._writer.write(capture.samples[:, overlap:])


class round_recorder(gr.basic_block):
    """The stacker reports a round after its samples have passed, so each channel has a ring buffer
    that is indexed by the stream's clock. Connect the stacker's messages to "status". Each round is
    passed to all `consumers`. Until the first, `peak_capture` holds the strongest signal."""

    def __init__(self, schedule: Any, consumers: Sequence[Callable[[Capture], None]],
                 use_time: bool) -> None:
        super().__init__("round_recorder", [np.complex64] * schedule.antennas, None)
        self.set_tag_propagation_policy(gr.TPP_DONT)
        self.recorded_count = self.missed_count = 0
        self.error: OSError | None = None
        self.peak_capture: Capture | None = None
        self._schedule, self._consumers, self._use_time = schedule, consumers, use_time
        self._margin = min(schedule.round_length // 2, MAX_MARGIN)
        self._rings = np.zeros((schedule.antennas, 3 * schedule.round_length + MAX_LAG),
                               np.complex64)
        self._contiguous_since = [0] * schedule.antennas
        self._ends = [0] * schedule.antennas
        self._fractions = [0.0] * schedule.antennas
        self._peak = 0.0
        self._peak_index: int | None = None
        self._stamps: deque[Any] = deque()
        self.message_port_register_in(STATUS)
        self.set_msg_handler(STATUS, self.handle_status)

    def handle_status(self, message: Any) -> None:
        event = tddcal.read_status(message)
        if event.kind in ("accepted", "dropped"):
            self._stamps.append(event.stamp)

    def forecast(self, noutput_items: int, inputs: int) -> list[int]:
        return [1] * inputs

    def general_work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        for channel, samples in enumerate(inputs):
            count = self._apply_time_tags(channel, len(samples)) if self._use_time else len(samples)
            ring = self._rings[channel]
            offset = self._ends[channel] % len(ring)
            count = min(count, len(ring) - offset)
            ring[offset:offset + count] = samples[:count]
            if count and not self.recorded_count:
                self._track_peak(samples[:count], self._ends[channel])
            self._ends[channel] += count
            self.consume(channel, count)
        self._emit_rounds(self._margin)
        self._capture_peak()
        return 0

    def has_read(self, stamp: Any) -> bool:
        """Whether all samples of a round have arrived. The stacker may be well ahead."""
        end = self._get_round_start(stamp) + self._schedule.round_length
        return bool(min(self._ends) >= end - self._schedule.guard // 2)

    def finish(self) -> None:
        """After the run: emits the last rounds, without waiting for their margin."""
        while (message := self.to_basic_block().delete_head_nowait(STATUS)) is not None:
            self.handle_status(message)
        self._emit_rounds(-self._schedule.guard // 2)
        self.missed_count += len(self._stamps)

    def _apply_time_tags(self, channel: int, count: int) -> int:
        """Applies a time tag on the next sample. Returns how many samples precede a later one."""
        for tag in self.get_tags_in_window(channel, 0, count, RX_TIME):
            if distance := tag.offset - self.nitems_read(channel):
                return int(distance)
            time = tddcal.DeviceTime(*pmt.to_python(tag.value))
            if position := time.to_position(self._schedule.sample_rate):
                offset = position[0] - self._ends[channel]
                jump = round(offset + position[1] - self._fractions[channel])
                if jump or not tag.offset:  # as in the stacker, a smaller change is jitter
                    self._ends[channel], self._fractions[channel] = position
                    self._contiguous_since[channel] = position[0]
        return count

    def _get_round_start(self, stamp: Any) -> int:
        return int(round(stamp.seconds * self._schedule.sample_rate))

    def _get_oldest_index(self) -> int:
        return int(max(*self._contiguous_since, max(self._ends) - self._rings.shape[1]))

    def _extract_capture(self, first: int, end: int, stamp: Any = None) -> Capture:
        first, end = max(first, self._get_oldest_index()), min(end, *self._ends)
        return Capture(first, self._rings[:, np.arange(first, end) % self._rings.shape[1]],
                       tuple(self._fractions), stamp and stamp.unix_time, stamp and stamp.epoch)

    def _track_peak(self, samples: np.ndarray, first_index: int) -> None:
        magnitudes = abs(samples)
        if magnitudes.max() > PEAK_RATIO * self._peak:
            self._peak = float(magnitudes.max())
            self._peak_index = first_index + int(magnitudes.argmax())

    def _capture_peak(self) -> None:
        length, index = self._schedule.round_length + self._margin, self._peak_index
        if index is not None and min(self._ends) >= max(index, self._get_oldest_index()) + length:
            index = max(index, self._get_oldest_index())
            self.peak_capture = self._extract_capture(index - length, index + length)
            self._peak_index = None

    def _emit_rounds(self, required_margin: int) -> None:
        while self._stamps and not self.error:
            start = self._get_round_start(self._stamps[0])
            end = start + self._schedule.round_length
            if not (self._get_oldest_index() - self._schedule.guard // 2 <= start
                    <= max(self._ends) + MAX_LAG):
                self.missed_count += 1  # an overflow cut it, or the disk was too slow
            elif min(self._ends) < end + required_margin:
                return
            else:
                self._emit(self._extract_capture(start - self._margin, end + self._margin,
                                                 self._stamps[0]))
            self._stamps.popleft()

    def _emit(self, capture: Capture) -> None:
        try:
            for consume in self._consumers:
                consume(capture)
            self.recorded_count += 1
        except OSError as error:  # raising it here would hang the flowgraph
            self.error = error
