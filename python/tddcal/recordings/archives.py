# SPDX-License-Identifier: GPL-3.0-or-later
"""The members of a tar or zip archive, as byte ranges that can be read in any order."""
import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, Any, Iterator

from .track import Extent


@dataclass(frozen=True)
class UnpackedExtent(Extent):
    """Part of a temporary file, which is deleted with the last reference to it."""
    temporary_file: Any


def is_plain_tar(path: Path) -> bool:
    magic_offset, magic = 257, b"ustar"  # POSIX.1-1988
    return path.is_file() and Extent.whole(path).read(magic_offset, len(magic)) == magic


def iterate_members(path: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    """(name, size, contents) of each regular file."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zip_file:
            yield from ((entry.filename, entry.file_size, zip_file.open(entry))
                        for entry in zip_file.infolist() if not entry.is_dir())
    else:
        with tarfile.open(path) as tar_file:
            for member in tar_file:
                if member.isfile() and (contents := tar_file.extractfile(member)):
                    yield member.name, member.size, contents


def unpack_members(path: Path) -> dict[PurePath, Extent]:
    """Member names never become paths: all members go into one temporary file."""
    file = tempfile.NamedTemporaryFile(prefix="tddcal-")
    members: dict[PurePath, Extent] = {}
    for name, size, contents in iterate_members(path):
        if size > (free_bytes := shutil.disk_usage(file.name).free):
            raise ValueError(f"{path}: {name} unpacks to {size} bytes, but {tempfile.gettempdir()} "
                             f"has {free_bytes} free; set TMPDIR to a larger file system")
        members[PurePath(name)] = UnpackedExtent(Path(file.name), file.tell(), size,
                                                 f"{path}: {name}", file)
        shutil.copyfileobj(contents, file)
    file.flush()
    return members


def read_members(path: Path) -> dict[PurePath, Extent]:
    """An uncompressed tar archive is read in place."""
    try:
        if path.suffix.lower() not in (".sigmf", ".tar") and not is_plain_tar(path):
            return unpack_members(path)
        with tarfile.open(path, "r:") as archive:
            listed = [member for member in archive if member.isfile()]
        if any(member.issparse() for member in listed):
            return unpack_members(path)
    except (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError,
            RuntimeError) as error:  # zipfile raises RuntimeError for an encrypted member
        raise ValueError(f"{path} is not a whole archive of the type that its name states: "
                         f"{error}") from None
    return {PurePath(member.name): Extent(path, member.offset_data, member.size,
                                          f"{path}: {member.name}") for member in listed}
