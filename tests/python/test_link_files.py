# SPDX-License-Identifier: GPL-3.0-or-later
import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io

from gnuradio import tddcal

NAMES = ["a", "Süd", "ccc", "d", "e"]
HZ = np.arange(-1, 2) * 1e5


def links(rows=3):
    """Y[k, rx, tx] of five antennas, nearly free of noise, and its f."""
    rng = np.random.default_rng(0)
    f = np.exp(rng.normal(size=5) * (0.2 + 1j))
    h, noise = rng.normal(size=(2, rows, 5, 5, 2)) @ [1, 1j]
    return (h + h.transpose(0, 2, 1)) * f + 1e-5 * noise, np.tile(f / f[0], (rows, 1))


def save_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.create_group("lab").update(arrays | {"names": NAMES})


def save_mat(path, **arrays):
    scipy.io.savemat(path, arrays | {"names": np.array(NAMES, object)})


def save_mat_73(path, Y, frequencies, names):
    """As MATLAB does: behind a text header, with reversed axes and names in cells."""
    with h5py.File(path, "w", userblock_size=512) as file:
        file["Y"] = np.rec.fromarrays([Y.T.real, Y.T.imag], names="real,imag")
        file["frequencies"] = frequencies[:, None]
        file["names"] = np.array([[file.create_dataset(
            f"#refs#/{index}", data=np.array([[ord(c)] for c in name], "u2")).ref]
            for index, name in enumerate(names)], h5py.ref_dtype)
        for name, kind in [("Y", "double"), ("frequencies", "double"), ("names", "cell")]:
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def solved(cli, *words):
    done = cli("calibrate", *words, "-o", "cal.json")
    assert done.status == 0, done.err
    return tddcal.load("cal.json")


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0)])
@pytest.mark.parametrize("name, save", [("é 1.npz", np.savez), ("é 1.mat", save_mat),
                                        ("é 1.h5", save_hdf5), ("é 1.MAT", save_mat_73)])
def test_every_container_gives_f_with_its_frequencies_and_names(cli, name, save, order):
    Y, f = links()
    save(name, Y=Y.transpose(order), frequencies=HZ, names=NAMES)
    estimate = solved(cli, name)
    np.testing.assert_allclose(estimate.f, f, rtol=1e-3)
    assert (list(estimate.frequencies), estimate.setup.antenna_map) == (list(HZ), NAMES)


@pytest.mark.parametrize("missing", [np.nan, 0])
def test_links_may_be_missing(cli, missing):
    Y, f = links()
    Y[:, 1, 3] = Y[:, 4, 2] = Y[:, 2, 4] = missing
    np.save("Y.npy", Y)
    np.testing.assert_allclose(solved(cli, "Y.npy").f, f, rtol=1e-3)


def test_links_may_be_missing_from_some_rows_only(cli):
    Y, f = links()
    Y[0, 4, :2] = Y[1, 3, 2] = Y[2, 0, 1] = np.nan
    np.save("Y.npy", Y)
    np.testing.assert_allclose(solved(cli, "Y.npy").f, f, rtol=1e-3)


def test_empty_guard_subcarriers_are_left_out(cli):
    Y, f = links()
    np.savez("Y.npz", Y=np.pad(Y, ((2, 2), (0, 0), (0, 0))), frequencies=np.arange(-3, 4) * 1e5)
    estimate = solved(cli, "Y.npz", "--strict")
    np.testing.assert_allclose(estimate.f, f, rtol=1e-3)
    assert list(estimate.frequencies) == list(HZ)


def test_an_ambiguous_axis_order_is_asked_for(cli):
    Y, f = links(rows=5)
    np.save("Y.npy", Y.transpose(2, 0, 1))
    assert "--axes" in cli("calibrate", "Y.npy").err
    np.testing.assert_allclose(solved(cli, "Y.npy", "--axes", "tx,k,rx").f, f, rtol=1e-3)
    done = cli("calibrate", "Y.npy", "--axes", "tx,round,rx", "--json", "--report", "r.html")
    assert json.loads(done.out)["rounds_used"] == 5


def test_touchstone_gives_baseband_frequencies_around_its_middle(cli):
    Y, f = links()
    Path("array.s5p").write_text("# Hz S RI R 50\n" + "".join(
        f"{2e9 + hz} " + "".join(" ".join(map(str, row.view(float))) + "\n" for row in matrix)
        for hz, matrix in zip(HZ, Y)))
    estimate = solved(cli, "array.s5p")
    np.testing.assert_allclose(estimate.f, f, rtol=1e-3)
    assert (list(estimate.frequencies), estimate.setup.carrier) == (list(HZ), 2e9)


@pytest.mark.parametrize("arrays, message", [
    ({"Y": np.ones((4, 4))}, "real-valued"), ({"a": 1j, "b": 1j}, "only a, b; choose"),
    ({"Y": np.ones((4, 3), complex)}, "must be square"),
    ({"Y": np.ones((2, 4, 4), complex), "frequencies": [1]}, "1 frequencies for 2 rows"),
    ({"Y": np.array([1j, None])}, "pickle"), ({"Y": np.zeros((4, 4), complex)}, "")])
def test_unusable_arrays_are_refused_by_name(cli, arrays, message):
    np.savez("links.npz", **arrays)
    done = cli("calibrate", "links.npz", "-o", "cal.json")
    assert done.status == 1 and "links.npz" in done.err and message in done.err
    assert not Path("cal.json").exists()


@pytest.mark.parametrize("name, save", [("a.mat", save_mat), ("a.h5", save_hdf5)])
@pytest.mark.parametrize("size", [10, 200])
def test_a_truncated_container_is_refused(cli, name, save, size):
    save(name, Y=links()[0])
    Path(name).write_bytes(Path(name).read_bytes()[:size])
    assert f"{name}: " in cli("calibrate", name).err


def test_the_powder_captures_become_reciprocal(cli, shared_data):
    file = shared_data / "powder" / "links.npz"
    estimate = solved(cli, file, "--method", "aml", "--report", "report.html")
    H = np.load(file)["Y"] / estimate.f[:, None]
    asymmetry = np.divide(*np.linalg.norm([H - H.transpose(0, 2, 1), H], axis=(2, 3)))
    assert estimate.setup.antenna_map == list(np.load(file)["names"]) and asymmetry.max() < 0.1
