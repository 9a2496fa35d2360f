# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs the benchmarks that are named, or all of them, and prints each as a Markdown table."""
import argparse
from importlib import import_module

NAMES = ("solver", "stacker", "precoder", "radio_blocks", "commands",
         "accuracy", "faults", "lab_campaign", "imperfect_radios", "long_run")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    for name in parser.parse_args().names or NAMES:
        if name not in NAMES:
            parser.error(f"there is no benchmark '{name}'; choose from {', '.join(NAMES)}")
        rows = list(import_module(name).run())  # so that no block's log lands inside the table
        print(f"\n## {name}\n\n| What | Measured | Target |\n|---|---|---|")
        for row in rows:
            print(f"| {row['what']} | {row['figure']} | {row['target']} |", flush=True)
