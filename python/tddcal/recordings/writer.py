# SPDX-License-Identifier: GPL-3.0-or-later
"""Writes an interleaved cf32 SigMF recording."""
import json
import os
from contextlib import contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, BinaryIO, Iterator, Sequence

import numpy as np

from .. import _core
from . import sigmf
from .sigmf_metadata import EXTENSION_VERSION, FRACTIONS_KEY, NAMESPACE, RESTART_KEY

SIGMF_VERSION = "1.2.5"


class SampleWriter:
    def __init__(self, file: BinaryIO, channels: int) -> None:
        self.length = 0
        self.captures: list[dict[str, Any]] = []
        self._file = file
        self._channels = channels

    def start_capture(self, index: int | None = None, carrier: float | None = None,
                      unix_time: float | None = None, fractions: Sequence[float] = (),
                      is_restart: bool = False) -> None:
        """Describes the samples that follow. `index` is the radio's count, which shows gaps.
        `fractions` and `is_restart` are those of a Segment."""
        time = unix_time and datetime.fromtimestamp(unix_time, timezone.utc).strftime(
            "%Y-%m-%dT%H:%M:%S.%fZ")
        known = {"core:sample_start": self.length, "core:global_index": index,
                 "core:frequency": carrier, "core:datetime": time or None,
                 FRACTIONS_KEY: list(fractions) if any(fractions) else None,
                 RESTART_KEY: is_restart or None}
        if self.captures and self.captures[-1]["core:sample_start"] == self.length:
            self.captures.pop()
        self.captures.append({key: value for key, value in known.items() if value is not None})

    def write(self, samples: np.ndarray) -> None:
        """Appends (channels, samples)."""
        if samples.ndim != 2 or len(samples) != self._channels:
            raise ValueError(f"the samples are {samples.shape}, but need {self._channels} rows")
        self._file.write(np.ascontiguousarray(samples.T, "<c8").data)
        self.length += samples.shape[1]


def pair_names(name: str | os.PathLike) -> tuple[Path, Path]:
    """(data, metadata), from the stem or either name."""
    stem = sigmf.stem(Path(name))
    return Path(stem + sigmf.DATA), Path(stem + sigmf.META)


@contextmanager
def write_sigmf(name: str | os.PathLike, channels: int, sample_rate: float | None,
                description: str, extension: dict[str, Any]) -> Iterator[SampleWriter]:
    """`extension` holds the tddcal: keys, such as "schedule" (a Schedule) and "antenna_map". An
    earlier recording of this name is replaced only once both new files are whole."""
    header = {"core:version": SIGMF_VERSION, "core:datatype": "cf32_le",
              "core:num_channels": channels, "core:sample_rate": sample_rate,
              "core:description": description, "core:recorder": "gr-tddcal",
              "core:extensions": [{"name": NAMESPACE, "version": EXTENSION_VERSION,
                                   "optional": True}],
              **{f"{NAMESPACE}:{key}": value for key, value in extension.items()}}
    data_name, meta_name = pair_names(name)
    with _core.FileReplacement(meta_name) as meta, _core.FileReplacement(data_name) as data:
        with data.open("wb") as file:
            writer = SampleWriter(file, channels)
            writer.start_capture()
            yield writer
        meta.write_text(json.dumps({
            "global": {key: value for key, value in header.items() if value},
            "captures": writer.captures, "annotations": []},
            indent=1, default=lambda schedule: json.loads(schedule.to_json())) + "\n")
