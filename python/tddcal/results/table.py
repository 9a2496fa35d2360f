# SPDX-License-Identifier: GPL-3.0-or-later
"""Summaries for the terminal."""
from typing import Any, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from ..text import printable
from .summary import COLUMNS, facts, left_out, number

MAX_LINES = 12  # of advice or findings; the JSON and the report hold them all


def antenna_table(rows: list[dict[str, Any]], columns: Sequence[tuple[str, str, str]]) -> Table:
    named = any(row["name"] for row in rows)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column("Antenna")
    for _, heading, _ in columns:
        table.add_column(heading.replace(" (", "\n("), justify="right", no_wrap=True)
    table.add_column("Status")
    for row in rows:
        label = f"{row['antenna']} {printable(row['name'])}" if named else str(row["antenna"])
        table.add_row(label, *(number(row[key], spec) for key, _, spec in columns), row["status"],
                      style=None if row["status"] in ("ok", "reference") else "bold red")
    return table


def print_antennas(rows: list[dict[str, Any]], columns: Sequence[tuple[str, str, str]]) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000  # a file has no right edge at which to cut names short
    console.print(antenna_table(rows, columns))


def print_lines(lines: list[str]) -> None:
    for line in lines[:MAX_LINES]:
        print(f"- {printable(line)}")
    if len(lines) > MAX_LINES:
        print(f"- and {len(lines) - MAX_LINES} more, which --json and --report list")


def print_summary(summary: dict[str, Any]) -> None:
    print(summary["verdict"])
    print_lines(summary["advice"])
    print_antennas(summary["antennas"], COLUMNS)
    for name, text in facts(summary).items():
        print(f"{name + ':':<12}{text}")
    print_lines([line for line in left_out(summary) if line not in summary["advice"]])
