# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads SigMF, raw and file_meta_sink recordings as one kind of stream."""
import json
import os
from pathlib import Path
from typing import Any, Sequence

from .. import _core
from ..text import blaming
from . import meta_sink, sigmf
from .datetime_offsets import align_by_datetime
from .raw import is_sample_array, read_npy_tracks, read_raw_tracks
from .recording import Recording

__all__ = ["Recording", "is_sample_array", "open_recording", "open_with_schedule", "read_schedule",
           "read_setup"]


def open_recording(files: Sequence[str | os.PathLike], antennas: int | None = None,
                   datatype: str = "cf32") -> Recording:
    """The channels of `files`, in that order. Raw files share the `antennas` equally."""
    # A shell pattern such as rx* names both files of a pair, which count once.
    named: dict[Path, Path] = {}
    for path in map(Path, files):
        source = sigmf.resolve(path) or meta_sink.data_file(path)
        if named.get(source) == path:
            raise ValueError(f"{path} is named twice; give each channel once")
        named[source] = path
    if not named:
        raise ValueError("name at least one recording")

    tracks = []
    for path in named:
        if sigmf.resolve(path):
            tracks += sigmf.read_tracks(path)
        elif is_sample_array(path):
            tracks += read_npy_tracks(path)
        elif located := meta_sink.locate(path):
            tracks.append(meta_sink.read_track(*located))
        elif antennas is None:
            raise ValueError(f"{path} has no metadata to say what was sent; "
                             "pass --schedule")
        elif antennas % len(named):
            raise ValueError(f"{len(named)} raw files cannot hold the {antennas} channels needed; "
                             "give one file per antenna, or one interleaved file")
        else:
            tracks += read_raw_tracks(path, datatype, antennas // len(named))
    return Recording(tracks)


def embedded_schedule(extension: dict[str, Any], label: object) -> Any:
    if "schedule" not in extension:
        raise ValueError(f"{label} carries no schedule; pass --schedule with the .sigmf-meta that "
                         "tddcal pilots wrote, or with a schedule file")
    with blaming(f"{label}, in tddcal:schedule"):
        return _core.Schedule.from_json(json.dumps(extension["schedule"]))


def read_schedule(name: _core.Schedule | str | os.PathLike) -> _core.Schedule:
    """From a schedule file, or from SigMF under any of its names."""
    if isinstance(name, _core.Schedule):
        return name
    if source := sigmf.resolve(Path(name)):
        return embedded_schedule(sigmf.read_extension(source), source)
    return _core.Schedule.load(name)


def open_with_schedule(files: Sequence[str | os.PathLike],
                       schedule_file: _core.Schedule | str | os.PathLike | None = None,
                       datatype: str = "cf32") -> tuple[Recording, Any]:
    """A recording of pilots, and the schedule that it was checked against."""
    schedule = read_schedule(schedule_file) if schedule_file else None
    recording = open_recording(files, schedule.antennas if schedule else None, datatype)
    schedule = schedule or embedded_schedule(recording.extension, files[0])
    recording.check_channels(schedule.antennas, "the schedule")
    recording.check_rate(schedule.sample_rate, "the schedule")
    align_by_datetime(recording, schedule)
    if isinstance(schedule_file, (str, os.PathLike)) and (
            source := sigmf.resolve(Path(schedule_file))):
        recording.extension.setdefault("antenna_map",
                                       sigmf.read_extension(source).get("antenna_map"))
    return recording, schedule


def read_setup(recording: Recording, carrier: float | None, names: list[str]) -> Any:
    """The radio setup that a recording states, with the gains that tddcal live records."""
    setup = _core.RadioSetup(carrier, recording.sample_rate, names)
    for name in "tx_gain_db", "rx_gain_db":
        try:
            setattr(setup, name, recording.extension.get(name, []))
        except TypeError:
            raise ValueError(f"{recording.label}: tddcal:{name} is not a list of numbers") from None
    return setup
