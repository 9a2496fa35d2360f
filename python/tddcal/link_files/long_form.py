# SPDX-License-Identifier: GPL-3.0-or-later
"""Long-form CSV: a header, then one line per link and subcarrier."""
import csv
import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .. import _core
from ..recordings.sigmf import natural_order
from .links import CARRIER_NAME, FREQUENCY_NAME, PART_NAMES, Links, get_hz_per_unit, normalize_name

DELIMITERS = ",;\t| "
MAX_TITLE_LINES = 100
MAX_FILE_BYTES = 1 << 28
MAX_LINK_COUNT = 1 << 26  # rounds x rows x receivers x slots: 1 GiB of complex128
MAX_ANTENNA_NUMBER = 1024
INDEX_SUFFIX = "(?:antenna|ant|channel|port)?(?:index|idx|id|no|number|name)?"
RX_NAME = f"(?:rx|receiver?|receiving){INDEX_SUFFIX}"
TX_NAME = f"(?:tx|transmit(?:ter|ting)?|slot){INDEX_SUFFIX}"
ROW_NAME = f"(?:k|row|subcarrier|bin|capture|snapshot){INDEX_SUFFIX}"
ROUND_NAME = f"round{INDEX_SUFFIX}"
MAGNITUDE_NAME, PHASE_NAME = "(?:magnitude|mag|amplitude|abs)", "(?:phase|angle)"
MISSING_CELLS = ("", "na", "n/a", "#n/a", "null")


@dataclass
class Table:
    header: list[str]
    rows: list[list[str]]
    line_numbers: list[int]
    decimal_mark: tuple[str, int] | None = None  # the first one seen, and its line number

    def find_column(self, pattern: str) -> int | None:
        columns = [index for index, name in enumerate(self.header)
                   if re.fullmatch(pattern, normalize_name(name))]
        if len(columns) > 1:
            raise ValueError(f"the columns {' and '.join(self.header[c] for c in columns)} name "
                             "the same quantity; keep one")
        return columns[0] if columns else None

    def parse_number(self, cell: str, column: int, line_number: int) -> float:
        """A file has one decimal mark. With both, one would be a thousands separator."""
        for mark in set(cell) & {".", ","}:
            self.decimal_mark = self.decimal_mark or (mark, line_number)
            if mark != self.decimal_mark[0]:
                raise ValueError(f"line {line_number}: {self.header[column]} is {cell!r:.40}, but "
                                 f"line {self.decimal_mark[1]} has '{self.decimal_mark[0]}' in a "
                                 "number; use one decimal mark and no thousands separator")
        try:
            return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            if cell.lower() in MISSING_CELLS:
                return np.nan
            raise ValueError(f"line {line_number}: {self.header[column]} is {cell!r:.40}, which is "
                             "not a plain number") from None

    def read_numbers(self, column: int, allow_missing: bool = False) -> np.ndarray:
        values = np.array([self.parse_number(row[column], column, line_number)
                           for row, line_number in zip(self.rows, self.line_numbers)])
        if (is_bad := np.isinf(values) if allow_missing else ~np.isfinite(values)).any():
            raise ValueError(f"line {self.line_numbers[is_bad.argmax()]}: {self.header[column]} is "
                             "missing or infinite")
        return values

    def read_hz(self, pattern: str) -> np.ndarray | None:
        column = self.find_column(f"(?:{pattern})(?:in)?(?:[kmg]?hz)?")
        return None if column is None else self.read_numbers(column) * get_hz_per_unit(
            self.header[column], pattern)


def split_cells(lines: list[str], delimiter: str) -> list[list[str]]:
    return [[cell.strip() for cell in row]
            for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)]


def find_header(lines: list[str]) -> tuple[int, str]:
    """The index and the delimiter of the first line with rx and tx columns and a value."""
    for delimiter in DELIMITERS:
        for index, line in enumerate(lines[:MAX_TITLE_LINES]):
            names = [normalize_name(cell) for cell in split_cells([line], delimiter)[0]]
            if len(names) > 2 and all(any(re.fullmatch(pattern, name) for name in names)
                                      for pattern in (RX_NAME, TX_NAME)):
                return index, delimiter
    raise ValueError(f"none of its first {MAX_TITLE_LINES} lines is a header with the columns rx "
                     "and tx; write one line per link under frequency_hz,rx,tx,re,im")


def read_table(path: Path) -> Table:
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(f"it has {size} bytes, and CSV may have {MAX_FILE_BYTES}; use .npz")
    data = path.read_bytes()
    lines = data.decode(json.detect_encoding(data), "replace").splitlines()
    start, delimiter = find_header(lines)
    header, *rows = split_cells([lines[start].lstrip("#% "), *lines[start + 1:]], delimiter)
    while not header[-1]:
        header.pop()
    table = Table(header, [], [])
    for line_number, row in enumerate(rows, start + 2):
        if not any(row) or row[0].startswith("#") or row[:len(header)] == header:
            continue
        if len(row) < len(header) or any(row[len(header):]):
            raise ValueError(f"line {line_number} has {len(row)} cells, but the header has "
                             f"{len(header)}; remove text below the table, and with decimal commas "
                             "separate the cells by semicolons")
        table.rows.append(row)
        table.line_numbers.append(line_number)
    if not table.rows:
        raise ValueError("it has a header but no links")
    return table


def read_values(table: Table) -> np.ndarray:
    for patterns in PART_NAMES:
        real, imaginary = (table.find_column(f"[yhs]?(?:{pattern})") for pattern in patterns)
        if real is not None and imaginary is not None:
            return table.read_numbers(real, True) + 1j * table.read_numbers(imaginary, True)
    linear, decibel, degrees, radians = map(table.find_column, (
        f"{MAGNITUDE_NAME}(?:lin|linear)?", f"{MAGNITUDE_NAME}db", f"{PHASE_NAME}deg(?:rees)?",
        f"{PHASE_NAME}rad(?:ians)?"))
    magnitude = linear if decibel is None else decibel
    phase = radians if degrees is None else degrees
    if magnitude is None or phase is None:
        raise ValueError(f"its columns are {', '.join(table.header)}; links need re and im, or "
                         "magnitude or magnitude_db with phase_deg or phase_rad")
    level, angle = table.read_numbers(magnitude, True), table.read_numbers(phase, True)
    if decibel is None and (level < 0).any():
        raise ValueError(f"{table.header[magnitude]} is negative on line "
                         f"{table.line_numbers[(level < 0).argmax()]}; for decibels, name the "
                         "column magnitude_db")
    return (level if decibel is None else 10 ** (level / 20)) * np.exp(
        1j * (angle if degrees is None else np.radians(angle)))


def read_antennas(table: Table) -> tuple[np.ndarray, list[str], list[str]]:
    """(receiver and slot indices as (2, lines), the antennas' names, notes)."""
    columns = [table.find_column(pattern) or 0 for pattern in (RX_NAME, TX_NAME)]
    labels = [[row[column] for row in table.rows] for column in columns]
    receivers, transmitters = set(labels[0]), set(labels[1])
    if not any(re.fullmatch(r"[-+\d.,e]*", label) for label in receivers | transmitters):
        names = sorted(receivers | transmitters, key=natural_order)
        if receivers != transmitters:
            raise ValueError(f"the antenna {min(receivers ^ transmitters)!r:.40} is in only one of "
                             "the columns rx and tx; spell each name the same way in both")
        indices = {name: index for index, name in enumerate(names)}
        return np.array([[indices[label] for label in column] for column in labels]), names, [
            "The antennas are in order of name: " + ", ".join(names)]
    numbers = np.array([table.read_numbers(column) for column in columns])
    is_bad = ((numbers % 1 != 0) | (numbers < 0) | (numbers > MAX_ANTENNA_NUMBER)).any(axis=0)
    if is_bad.any():
        raise ValueError(f"line {table.line_numbers[is_bad.argmax()]}: rx and tx must be integers "
                         f"from 0 to {MAX_ANTENNA_NUMBER}, or all be names")
    if numbers.min() == 0:
        return numbers.astype(int), [], []
    return numbers.astype(int) - 1, [], ["The file has no antenna 0, so it was taken to count from "
                                         "1: its antenna 1 is antenna 0 here."]


def read_index_column(table: Table, pattern: str) -> np.ndarray:
    column = table.find_column(pattern)
    return np.zeros(len(table.rows)) if column is None else table.read_numbers(column)


def read_long_form(path: Path, layout: _core.Grouping | None) -> Links:
    table = read_table(path)
    values, frequencies = read_values(table), table.read_hz(FREQUENCY_NAME)
    (receivers, slots), names, notes = read_antennas(table)
    antenna_count = max(receivers.max(), slots.max()) + 1
    link_shape = (layout.antennas, layout.slots) if layout else (antenna_count, antenna_count)
    if receivers.max() >= link_shape[0] or slots.max() >= link_shape[1]:
        raise ValueError(f"it has {receivers.max() + 1} receivers and {slots.max() + 1} slots, but "
                         "the schedule has {} and {}".format(*link_shape))
    round_keys, rounds = np.unique(read_index_column(table, ROUND_NAME), return_inverse=True)
    row_keys, rows = np.unique(read_index_column(table, ROW_NAME) if frequencies is None
                               else frequencies, return_inverse=True)
    shape = (len(round_keys), len(row_keys), *link_shape)
    if np.prod(shape, dtype=float) > MAX_LINK_COUNT:
        raise ValueError(f"its rounds, rows, receivers and slots span {shape}, and at most "
                         f"{MAX_LINK_COUNT} links are supported; all links must share frequencies")
    indices = np.ravel_multi_index((rounds, rows, receivers, slots), shape)
    order = np.argsort(indices, kind="stable")
    if (is_repeat := np.diff(indices[order]) == 0).any():
        first, second = (table.line_numbers[order[is_repeat.argmax() + step]] for step in (0, 1))
        raise ValueError(f"lines {first} and {second} give the same link at the same frequency; "
                         "add a frequency_hz or round column, or save frequencies with more digits")
    Y = np.full(shape, np.nan, complex)
    Y.flat[indices] = values
    carriers = table.read_hz(CARRIER_NAME)
    if carriers is not None and np.ptp(carriers):
        raise ValueError(f"it holds {len(set(carriers))} carriers; save one file for each")
    return Links(Y, None if frequencies is None else row_keys,
                 None if carriers is None else float(carriers[0]), None, names, notes)
