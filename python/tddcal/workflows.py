# SPDX-License-Identifier: GPL-3.0-or-later
"""What `tddcal calibrate` does, as one call."""
import copy
import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Sequence

from . import _core
from .link_files import is_link_file, read_links
from .offline import calibrate_links, calibrate_recording
from .recordings import Recording, open_with_schedule, read_schedule, read_setup
from .results.summary import Outcome, summarise
from .text import checked_names

FileName = str | os.PathLike


@dataclass(repr=False)
class CalibrationResult:
    """The calibration of each carrier of a file, in the order in which they were last used."""
    outcomes: list[Outcome]
    failures: list[str] = field(default_factory=list)  # of the carriers that gave none

    @property
    def estimate(self) -> _core.Estimate:
        """That of the last carrier."""
        return self.outcomes[-1].estimate

    @property
    def table(self) -> _core.CalibrationTable:
        return _core.CalibrationTable([outcome.estimate for outcome in self.outcomes])

    def get_summary(self) -> dict[str, Any]:
        """What `tddcal calibrate --json` prints."""
        *others, last = (summarise(outcome, _core.assess(outcome.estimate))
                         for outcome in self.outcomes)
        return last | {"other_carriers": others} if others else last

    def save(self, file: FileName) -> None:
        """Writes a calibration file, or a table if there are several carriers."""
        if len(self.outcomes) > 1:
            self.table.save(file)
        else:
            _core.save(file, self.estimate)

    def __repr__(self) -> str:
        return f"<CalibrationResult: {', '.join(repr(each.estimate) for each in self.outcomes)}>"

    def _repr_html_(self) -> str:
        from .results.report import render_table

        return "".join(map(render_table, self.outcomes))


def check_reference(reference: int, antenna_count: int) -> None:
    if not 0 <= reference < antenna_count:
        raise ValueError(f"--reference is {reference}, but the antennas are 0 to "
                         f"{antenna_count - 1}")


def is_other_carrier(first: float | None, second: float | None) -> bool:
    return bool(_core.setup_mismatch(_core.RadioSetup(first), _core.RadioSetup(second)))


def split_by_carrier(recording: Recording) -> list[tuple[float | None, Recording]]:
    """The last stretch at each carrier, in time order. A retune can move the phases, so an earlier
    stretch at the same carrier is out of date."""
    parts: list[tuple[float | None, Recording]] = []
    for capture in recording.captures:
        carrier = capture[0].carrier
        if parts and not is_other_carrier(parts[-1][0], carrier):
            parts[-1] = parts[-1][0] or carrier, parts[-1][1]
        else:
            parts = [part for part in parts if is_other_carrier(part[0], carrier)]
            parts.append((carrier, copy.copy(recording)))
            parts[-1][1].captures, parts[-1][1].length = [], 0
        parts[-1][1].captures.append(capture)
        parts[-1][1].length += sum(span.length for span in capture)
    return parts


def select_carriers(recording: Recording,
                    carrier: float | None) -> list[tuple[float | None, Recording]]:
    parts = split_by_carrier(recording)
    selected = [(stated or carrier, part) for stated, part in parts
                if not is_other_carrier(stated, carrier)]
    if not selected:
        raise ValueError(f"{recording.label} states a carrier of "
                         + " and ".join(f"{stated:.10g}" for stated, _ in parts)
                         + f" Hz, not {carrier:.10g}; leave out --carrier, or correct the metadata")
    for stated, part in parts if len(parts) > 1 else []:
        part.label = f"{recording.label} at {(stated or 0) / 1e6:.10g} MHz"
    return selected


def calibrate_parts(part_count: int, calibrate_part: Callable[[int], Outcome],
                    require_last: bool) -> CalibrationResult:
    result = CalibrationResult([])
    for index in range(part_count):
        try:
            result.outcomes.append(calibrate_part(index))
        except ValueError as error:
            if index == part_count - 1 and (require_last or not result.outcomes):
                raise ValueError(
                    str(error) + "; the radio was retuned to that carrier" * (part_count > 1)
                    + ", and --carrier or --table gives the earlier carriers"
                    * bool(result.outcomes)) from None
            result.failures.append(str(error))
    *others, last = result.outcomes
    last.notes += result.failures
    if others:
        last.notes.append("These figures are for the rounds after the last retune. The result also "
                          "holds: " + "; ".join(_core.describe_setup(other.estimate.setup)
                                                for other in others))
    return result


def calibrate_file(
        files: FileName | Sequence[FileName], schedule: _core.Schedule | FileName | None = None, *,
        method: str = "sbl", reference: int = 0, carrier: float | None = None,
        names: Sequence[str] | None = None, datatype: str = "cf32", full_scale: float = 0.0,
        max_skew: int = 0, allow_nan: bool = False, variable: str | None = None,
        axes: str | None = None, require_last: bool = True,
        on_open: Callable[[list[Path]], None] | None = None,
        make_progress: Callable[[int], AbstractContextManager[Any]] | None = None,
) -> CalibrationResult:
    """Calibrates from a recording of pilots, or from a link file. The options are those of
    `tddcal calibrate`. Raises ValueError, with the cause, if there is no calibration.

    files          one name, or those of a recording's channels in antenna order
    schedule       a Schedule, or a file that holds one; by default the recording's
    carrier        in Hz: selects one of a recording's carriers, or gives one that is not stated
    require_last   fail if the last of several carriers gives no calibration, although others do
    on_open        gets the paths of all input files before the work starts
    make_progress  gives a progress bar for a number of samples
    """
    paths = [Path(file) for file in ([files] if isinstance(files, (str, os.PathLike)) else files)]
    if paths and is_link_file(paths[0]):
        if len(paths) > 1:
            raise ValueError(f"{paths[0]} is a link file, which holds the whole array; name it "
                             "alone")
        if on_open:
            on_open(paths)
        layout = read_schedule(schedule).layout if schedule else None
        links = read_links(paths[0], variable, axes, layout, carrier)
        check_reference(reference, links.Y.shape[2])
        return CalibrationResult([calibrate_links(
            str(paths[0]), links, layout, checked_names(names or links.names, links.Y.shape[2]),
            method, reference)])

    recording, plan = open_with_schedule(paths, schedule, datatype)
    if on_open:
        on_open(recording.files)
    check_reference(reference, plan.antennas)
    antenna_names = checked_names(names or recording.extension.get("antenna_map"), plan.antennas)
    carriers, parts = zip(*select_carriers(recording, carrier))

    def calibrate_part(index: int) -> Outcome:
        part = parts[index]
        stacker = _core.Stacker(plan, max_skew=max_skew, full_scale=full_scale,
                                setup=read_setup(part, carriers[index], antenna_names))
        with make_progress(part.length * part.channels) if make_progress else nullcontext() as bar:
            count_samples = bar.counting if bar else iter
            return calibrate_recording(
                part, plan, stacker, lambda spans: count_samples(part.chunks(spans, not allow_nan)),
                method, reference)

    return calibrate_parts(len(parts), calibrate_part, require_last)
