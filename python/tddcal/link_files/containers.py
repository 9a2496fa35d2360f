# SPDX-License-Identifier: GPL-3.0-or-later
"""The variables of a NumPy, MATLAB, Octave or HDF5 file, with the axes that its writer showed."""
import re
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator

import numpy as np

from ..recordings import is_sample_array
from .links import PART_NAMES

# Keys are paths such as "struct/field". Values are read on demand: a file may hold much else.
Variables = dict[str, Callable[[], np.ndarray]]
NamedReaders = Iterator[tuple[str, Callable[[], np.ndarray]]]

SUFFIXES = (".npy", ".npz", ".mat", ".h5", ".hdf5", ".hdf")
OCTAVE_TEXT = b"# Created by Octave"
SIGNATURES = (b"\x93NUMPY", b"PK", b"MATLAB", b"\x89HDF", OCTAVE_TEXT)


def read_signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(OCTAVE_TEXT))


def is_matlab_v4(path: Path) -> bool:
    """Version 4 has no signature, so the test is whether its first header parses."""
    import scipy.io

    try:
        return bool(scipy.io.whosmat(path)[0][0].isidentifier())
    except Exception:  # SciPy raises many exception types for other content
        return False


def is_array_file(path: Path) -> bool:
    """Raw recordings may have any extension, so an array file must also start like one."""
    if path.suffix.lower() not in SUFFIXES or is_sample_array(path):
        return False
    return read_signature(path).startswith(SIGNATURES) or (path.suffix.lower() == ".mat"
                                                           and is_matlab_v4(path))


def join_complex_fields(values: np.ndarray) -> np.ndarray:
    fields = values.dtype.names or ()
    for patterns in PART_NAMES:
        parts = [name for pattern in patterns for name in fields
                 if re.fullmatch(pattern, name, re.I)]
        if len(parts) == len(fields) == 2:
            return values[parts[0]] + 1j * values[parts[1]]
    return values


def decode_char_matrix(codes: np.ndarray, dtype: str, encoding: str) -> np.ndarray:
    return np.array([row.astype(dtype).tobytes().decode(encoding, "replace").rstrip("\0")
                     for row in np.atleast_2d(codes)])


def read_dataset(dataset: Any, default_class: str = "") -> np.ndarray:
    values = np.asarray(dataset[()])
    matlab_class = np.bytes_(dataset.attrs.get("MATLAB_class", default_class))
    if matlab_class == b"cell":
        return np.concatenate([read_dataset(dataset.file[cell], "char") for cell in values.ravel()])
    if matlab_class == b"char":
        return decode_char_matrix(values.T, "<u2", "utf-16-le")
    return values.T if matlab_class else values  # MATLAB is column-major


def read_octave_variable(group: Any) -> np.ndarray:
    octave_type, value = group["type"][()], group["value"]
    if octave_type == b"cell":
        keys = sorted(key for key in value if key.startswith("_"))  # zero-padded indices
        return np.concatenate([read_octave_variable(value[key]) for key in keys])
    values = np.asarray(value[()]).T  # Octave is column-major
    if octave_type.endswith(b"string"):
        return decode_char_matrix(values, "i1", "utf-8")
    if octave_type.endswith(b"range"):
        base, limit, increment = (values[key] for key in ("base", "limit", "increment"))
        return base + increment * np.arange(np.floor((limit - base) / increment + 1e-9) + 1)
    return values


def list_hdf5_variables(item: Any, path: str) -> NamedReaders:
    import h5py

    if "OCTAVE_NEW_FORMAT" in item.attrs:
        if item["type"][()].endswith(b"struct"):
            yield from list_hdf5_variables(item["value"], path)
        else:
            yield path, partial(read_octave_variable, item)
        return
    if isinstance(item, h5py.Dataset):
        yield path, partial(read_dataset, item)
    elif isinstance(item, h5py.Group):
        for name in item:
            if name != "#refs#" and isinstance(item.get(name, getlink=True), h5py.HardLink):
                yield from list_hdf5_variables(item[name], f"{path}/{name}")
    for name in item.attrs:
        if not name.startswith(("MATLAB_", "H5PATH")):
            yield f"{path}/{name}", partial(read_attribute, item, name)


def read_attribute(item: Any, name: str) -> np.ndarray:
    return np.asarray(item.attrs[name])


def reject_struct_array(path: str, size: int) -> np.ndarray:
    raise ValueError(f"{path} is a field of an array of {size} structs; save one struct, or stack "
                     "the field along a further axis")


def list_matlab_variables(values: np.ndarray, path: str) -> NamedReaders:
    if values.dtype.names is None:
        yield path, values.view
    for name in values.dtype.names or ():
        if values.size == 1:
            yield from list_matlab_variables(np.asarray(values[name].item()), f"{path}/{name}")
        else:
            yield f"{path}/{name}", partial(reject_struct_array, f"{path}/{name}", values.size)


def list_variables(path: Path) -> NamedReaders:
    if path.suffix.lower() == ".npy":
        yield "Y", partial(np.load, path)
    elif path.suffix.lower() == ".npz":
        archive = np.load(path)
        yield from ((name, partial(archive.get, name)) for name in archive.files)
    elif read_signature(path) == OCTAVE_TEXT:
        raise ValueError("it is in Octave's text format; save it with -v7 or -hdf5")
    else:
        import h5py  # slow to import
        import scipy.io

        if h5py.is_hdf5(path):  # which includes MATLAB's -v7.3
            yield from list_hdf5_variables(h5py.File(path, "r"), "")
            return
        for name, values in scipy.io.loadmat(path).items():
            if isinstance(values, np.ndarray):
                yield from list_matlab_variables(values, name)


def read_variables(path: Path) -> Variables:
    return {name.lstrip("/"): read for name, read in list_variables(path)}
