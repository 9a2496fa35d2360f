# SPDX-License-Identifier: GPL-3.0-or-later
"""Users' text inside messages."""
import unicodedata
from contextlib import contextmanager
from typing import Any, Iterator


def printable(text: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def checked_names(names: Any, antennas: int) -> list[str]:
    if names and (not isinstance(names, (list, tuple)) or len(names) != antennas):
        raise ValueError(f"the names {names!r:.60} are not a list of one for each of the "
                         f"{antennas} antennas; give them with --names")
    return [unicodedata.normalize("NFC", str(name).encode(errors="replace").decode())
            for name in names or []]


def choose_time_unit(seconds: float) -> tuple[str, int]:
    """The largest unit that fits twice into `seconds`, and its length in seconds."""
    units = ("days", 86400), ("h", 3600), ("min", 60)
    return next((unit for unit in units if abs(seconds) >= 2 * unit[1]), ("s", 1))


def format_duration(seconds: float) -> str:
    unit, length = choose_time_unit(seconds)
    return f"{seconds / length:.1f} {unit}"


@contextmanager
def blaming(label: object) -> Iterator[None]:
    """Puts the name of the file in front of any complaint about its contents."""
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{label}: {error}") from None
