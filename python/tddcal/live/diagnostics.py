# SPDX-License-Identifier: GPL-3.0-or-later
"""A bug report in one file: a SigMF archive of the last rounds, with the settings and events."""
import platform
import tarfile
import tempfile
from collections import deque
from pathlib import Path
from typing import Any

from gnuradio import gr

from .. import _core, build_info
from ..recordings.writer import pair_names, write_sigmf
from .recorder import Capture, CaptureWriter

MAX_CAPTURE_COUNT = 4
MAX_SAMPLE_BYTES = 1 << 26  # beyond which only the last round is kept
MEMBER_STEM = "diagnostics"


class Diagnostics:
    def __init__(self, file: str, schedule: Any) -> None:
        self._file, self._schedule = file, schedule
        self._captures: deque[Capture] = deque(maxlen=MAX_CAPTURE_COUNT)

    def add_capture(self, capture: Capture) -> None:
        self._captures.append(capture)
        while (len(self._captures) > 1
               and sum(kept.samples.nbytes for kept in self._captures) > MAX_SAMPLE_BYTES):
            self._captures.popleft()

    def save(self, carrier: float | None, extension: dict[str, Any],
             report: dict[str, Any]) -> None:
        """`extension` holds the recording's tddcal: keys; `report` becomes tddcal:diagnostics."""
        versions = {"tddcal": build_info.VERSION, "gnuradio": gr.version(),
                    "platform": platform.platform()}
        extension = extension | {"diagnostics": {"versions": versions} | report}
        with tempfile.TemporaryDirectory() as directory, _core.FileReplacement(self._file) as file:
            stem = Path(directory) / MEMBER_STEM
            with write_sigmf(stem, self._schedule.antennas, self._schedule.sample_rate,
                             "Diagnostics of a live run", extension) as writer:
                capture_writer = CaptureWriter(writer, carrier)
                for capture in self._captures:
                    capture_writer.write_capture(capture)
            with tarfile.open(file, "w") as archive:
                for path in pair_names(stem):
                    archive.add(path, f"{MEMBER_STEM}/{path.name}")
