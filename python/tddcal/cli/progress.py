# SPDX-License-Identifier: GPL-3.0-or-later
"""The progress bar of long commands."""
import sys
from typing import Any, Iterable, Iterator

import numpy as np


class Progress:
    """A bar on a terminal, for a job that is long enough to need one."""
    LONG = 1 << 24  # samples over all channels

    def __init__(self, label: str, total: int, shown_above: int = LONG) -> None:
        self._bar: Any = None
        if total > shown_above and sys.stderr.isatty():
            from rich import console, progress

            self._bar = progress.Progress(console=console.Console(stderr=True), transient=True)
            self._task = self._bar.add_task(label, total=total)

    def __enter__(self) -> "Progress":
        if self._bar:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def advance(self, amount: int = 1) -> None:
        if self._bar:
            self._bar.advance(self._task, amount)

    def counting(self, chunks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for chunk in chunks:
            yield chunk
            self.advance(chunk.size)
