# SPDX-License-Identifier: GPL-3.0-or-later
"""Samples without metadata: raw files, and NumPy arrays such as UHD's rx_to_file.py writes."""
from dataclasses import replace
from pathlib import Path

import numpy as np

from .datatypes import Datatype
from .sigmf import DATA
from .track import Extent, Track

PLANAR_SUFFIX = "_planar"  # of a datatype: the channels follow each other
MIN_SAMPLES_PER_CHANNEL = 256  # under the shortest round; a link matrix has fewer slots
MIN_ASPECT_RATIO = 8  # samples over channels; a link matrix is about square


def make_tracks(data: Extent, datatype: Datatype, channel_count: int,
                is_planar: bool) -> list[Track]:
    tracks = [Track(data, datatype, channel_count)]
    if is_planar:
        if data.size % (channel_count * datatype.size):
            raise ValueError(f"{data.label} has {data.size} bytes, which {channel_count} equal "
                             "channels do not fill; check the datatype and the channel count")
        size = data.size // channel_count
        tracks = [Track(replace(data, offset=data.offset + channel * size, size=size), datatype, 1)
                  for channel in range(channel_count)]
    for track in tracks:
        track.add_segment(0, track.data.size, 0)
    return tracks


def read_raw_tracks(path: Path, datatype: str, channel_count: int) -> list[Track]:
    tracks = make_tracks(Extent.whole(path), Datatype.parse(datatype.removesuffix(PLANAR_SUFFIX)),
                         channel_count, datatype.endswith(PLANAR_SUFFIX))
    if path.suffix.lower() == DATA:
        tracks[0].notes.append(f"{path} has no metadata, so it was read as raw {datatype}.")
    return tracks


def is_sample_array(path: Path) -> bool:
    """Whether a .npy file holds (samples,), (channels, samples) or (samples, channels)."""
    if path.suffix.lower() != ".npy" or not path.is_file():
        return False
    try:
        shape = np.lib.format.open_memmap(path, "r").shape
    except Exception:  # the reader of link files reports the damage
        return False
    channel_count = min(shape) if len(shape) == 2 else 1
    return len(shape) in (1, 2) and max(shape) >= max(MIN_SAMPLES_PER_CHANNEL,
                                                      MIN_ASPECT_RATIO * channel_count)


def read_npy_tracks(path: Path) -> list[Track]:
    array = np.lib.format.open_memmap(path, "r")
    part = array.dtype[0] if array.dtype.names else array.real.dtype
    if 2 * part.itemsize != array.itemsize or part.kind not in "fi" or part.itemsize > 8:
        raise ValueError(f"{path} holds {array.dtype} samples; calibration needs complex64, "
                         "complex128 or (re, im) pairs of signed integers")
    stored_shape = array.shape if array.flags.c_contiguous else array.shape[::-1]
    return make_tracks(Extent(path, array.offset, array.nbytes, str(path)), Datatype(part),
                       array.size // max(array.shape), stored_shape[-1] == max(array.shape))
