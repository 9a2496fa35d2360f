# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds the recordings behind a SigMF name: a pair of files, a collection or an archive."""
import re
from pathlib import Path, PurePath
from typing import Any, Callable

from ..text import blaming
from .archives import is_plain_tar, read_members
from .sigmf_metadata import describe_track, fields, own_keys, read_document
from .track import Extent, Track

META, DATA, COLLECTION, ARCHIVE = ".sigmf-meta", ".sigmf-data", ".sigmf-collection", ".sigmf"
ARCHIVE_NAME = r"\.sigmf(\.tar)?(\.(gz|xz|bz2|zip))?$"
Finder = Callable[[PurePath], Extent | None]  # looks on disk, or inside an archive


def stem(path: PurePath) -> str:
    return re.sub(r"\.sigmf(-meta|-data|-collection)?$", "", str(path), flags=re.IGNORECASE)


def partner(path: PurePath, suffix: str) -> Path:
    return Path(stem(path) + (suffix.upper() if path.suffix in (META.upper(), DATA.upper())
                              else suffix))


def is_archive(path: PurePath) -> bool:
    """By its name, or by its contents: tddcal live --diagnostics writes one under any name."""
    return bool(re.search(ARCHIVE_NAME, path.name, re.IGNORECASE)) or is_plain_tar(Path(path))


def names_dataset(meta: Path, dataset: Path) -> bool:
    try:
        stated = fields(read_document(Extent.whole(meta)).get("global"), "global").get("dataset")
    except (ValueError, OSError, RecursionError):  # the metadata of another recording
        return False
    return PurePath(str(stated)).name == dataset.name


def find_dataset_metadata(dataset: Path) -> Path | None:
    """The metadata file beside a non-conforming dataset whose core:dataset names it."""
    found = [meta for meta in sorted(dataset.parent.glob(f"*{META}"))
             if names_dataset(meta, dataset)]
    if len(found) > 1:
        raise ValueError(f"{dataset} is the core:dataset of {' and '.join(map(str, found))}; name "
                         "one of those instead")
    return found[0] if found else None


def resolve(path: Path) -> Path | None:
    """The metadata, collection or archive that a name stands for; None if it is not SigMF."""
    if path.suffix.lower() in (META, COLLECTION) or is_archive(path):
        return path
    if path.suffix.lower() == DATA and partner(path, META).exists():
        return partner(path, META)
    if path.is_file():
        return find_dataset_metadata(path)
    candidates = (Path(f"{path}{suffix}") for suffix in (META, COLLECTION, ARCHIVE))
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def on_disk(path: PurePath) -> Extent | None:
    return Extent.whole(Path(path)) if Path(path).is_file() else None


def read_pair(name: PurePath, find: Finder) -> Track:
    meta = find(name)
    if meta is None:
        raise ValueError(f"{name} is missing")
    with blaming(meta.label):
        document = read_document(meta)
        dataset = fields(document.get("global"), "global").get("dataset")
        # A renamed pair often keeps its old core:dataset, so the usual name is tried too.
        choices = [name.parent / PurePath(str(dataset)).name] if dataset else []
        choices.append(partner(name, DATA))
        data = next(filter(None, map(find, choices)), None)
        if data is None:
            raise ValueError(f"its data file {choices[0].name} is missing")
        track = describe_track(document, data)
        track.metadata.append(meta.path)
        return track


def read_collection(name: PurePath, source: Extent, find: Finder) -> list[Track]:
    with blaming(source.label):
        streams = fields(read_document(source).get("collection"), "collection").get("streams")
        if not isinstance(streams, list) or not streams:
            raise ValueError("core:streams lists no recordings")
        tracks = [read_pair(name.parent / (stem(PurePath(stream_name(entry))) + META), find)
                  for entry in streams]
        tracks[0].metadata.append(source.path)
        return tracks


def stream_name(entry: Any) -> str:
    """SigMF has had both [name, hash] and {"name", "hash"}."""
    if isinstance(entry, dict):
        entry = fields(entry, "core:streams").get("name")
    elif isinstance(entry, list) and entry:
        entry = entry[0]
    if not isinstance(entry, str):
        raise ValueError("an entry of core:streams has no name")
    return entry


def natural_order(name: PurePath | str) -> list[Any]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", str(name))]


def read_archive(path: Path) -> list[Track]:
    members = read_members(path)

    def named(suffix: str) -> list[PurePath]:  # macOS adds a "._" twin of every file
        return sorted((name for name in members if name.suffix.lower() == suffix
                       and not name.name.startswith("._")), key=natural_order)

    collections, recordings = named(COLLECTION), named(META)
    if len(collections) > 1 or not recordings:
        raise ValueError(f"{path} must hold recordings and at most one collection, but it has "
                         f"{len(recordings)} and {len(collections)}")
    if collections:
        # An archive's collection may sit above its recordings' own folders.
        by_name = {name.name: extent for name, extent in members.items()}
        return read_collection(collections[0], members[collections[0]],
                               lambda name: members.get(name) or by_name.get(name.name))
    tracks = [read_pair(name, members.get) for name in recordings]
    if len(tracks) > 1:
        tracks[0].notes.append(f"{path} has no collection, so its channels are in order of name: "
                               + ", ".join(name.stem for name in recordings))
    return tracks


def read_tracks(path: Path) -> list[Track]:
    """Takes what resolve() gave."""
    if is_archive(path):
        tracks = read_archive(path)
        tracks[0].metadata.append(path)
        return tracks
    if path.suffix.lower() == COLLECTION:
        return read_collection(path, Extent.whole(path), on_disk)
    return [read_pair(path, on_disk)]


def read_extension(path: Path) -> dict[str, Any]:
    """This module's own keys. A metadata file is enough for them, without its data."""
    if path.suffix.lower() != META:
        return read_tracks(path)[0].extension
    meta = Extent.whole(path)
    with blaming(path):
        return own_keys(fields(read_document(meta).get("global"), "global"))
