# SPDX-License-Identifier: GPL-3.0-or-later
"""Compares schedules by airtime and by the error that they give on simulated arrays."""
import math
from dataclasses import dataclass
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from .. import _core
from .trial import band_bound, band_error, decibels

MAX_REPETITIONS = 1024


@dataclass(frozen=True)
class Candidate:
    name: str
    schedule: Any
    snr_db: float    # in an entry of Y, with the repetitions
    bound_db: float  # misalignment: the per-subcarrier CRB
    error_db: float  # misalignment of the chosen estimator
    meets_goal: bool


def groupings(antennas: int) -> Iterator[tuple[str, Any]]:
    """Every preset that differs, and between the extremes, interleaved groups of one slot each."""
    made: list[Any] = []
    preset = _core.Grouping.preset
    named = [(name, preset(name, antennas)) for name in _core.Grouping.preset_names()
             if name != "orthogonal"]
    named += [(f"orthogonal, size {size}", preset("orthogonal", antennas, size))
              for size in sorted({antennas // 8, antennas // 4, antennas // 2}) if size > 1]
    fewest = preset("fewest", antennas).slots
    for slots in sorted({fewest * 3 // 2, antennas // 4, antennas // 2}):
        if fewest < slots < antennas:
            groups = [list(range(first, antennas, slots)) for first in range(slots)]
            named.append((f"interleaved in {slots}",
                          _core.Grouping(groups, [np.ones((len(group), 1)) for group in groups])))
    for name, layout in named:
        if layout not in made:
            made.append(layout)
            yield name, layout


class Planner:
    """`snr_db` is the mean link power over noise on a subcarrier, with one repetition."""

    def __init__(self, arrays: Sequence[Any], base: Any, snr_db: float, method: str) -> None:
        self._arrays, self._base, self._snr_db, self._method = arrays, base, snr_db, method

    def within(self, name: str, layout: Any, seconds: float) -> Candidate:
        """As many repetitions as fit the airtime."""
        once, twice = (self._schedule(layout, count).airtime for count in (1, 2))
        count = 1 + math.floor((seconds - once) / (twice - once) + 1e-9)
        return self._judge(name, layout, count, lambda plan, _: plan.airtime <= seconds * 1.000001)

    def reaching(self, name: str, layout: Any, error_db: float) -> Candidate:
        """About as few repetitions as reach the error, which falls nearly in proportion."""
        count = 1
        while True:
            found = self._judge(name, layout, count, lambda _, error: error <= error_db)
            if found.meets_goal or count == MAX_REPETITIONS:
                return found
            # Under its threshold an estimator fails outright, and its error hides the gap.
            short = min(found.error_db - error_db, 6.0 if found.error_db > -10 else 40.0)
            count = min(max(count + 1, math.ceil(count * 10 ** (short / 10))), MAX_REPETITIONS)

    def _schedule(self, layout: Any, repetitions: int) -> Any:
        return self._base.replace(grouping=layout, repetitions=repetitions, check_slots=0)

    def _judge(self, name: str, layout: Any, repetitions: int,
               meets: Callable[[Any, float], bool]) -> Candidate:
        plan = self._schedule(layout, min(max(repetitions, 1), MAX_REPETITIONS))
        snr_db = self._snr_db + decibels(plan.repetitions)
        errors, bounds = [], []
        some = plan.frequencies[::math.ceil(plan.subcarriers * plan.antennas / 800)]
        for array in self._arrays:
            array.set_snr(snr_db)
            errors.append(band_error(array, layout, plan.frequencies, self._method))
            try:
                bounds.append(band_bound(array, layout, some))
            except ValueError:  # this coupling lacks links that the grouping needs
                bounds.append(math.inf)
        error_db = decibels(np.mean(errors))
        return Candidate(name, plan, snr_db, decibels(np.mean(bounds)), error_db,
                         meets(plan, error_db))
