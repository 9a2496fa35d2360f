# SPDX-License-Identifier: GPL-3.0-or-later
"""Link files as people save them give the same links, or an error that names the cause."""
import re
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from gnuradio import tddcal
from gnuradio.tddcal.link_files import is_link_file, read_links

HZ = np.array([-312.5e3, 0, 312.5e3])
Y = np.random.default_rng(0).integers(1, 999, (3, 4, 4, 2)) @ [1, -1j]
NAMES = ["a", "bb", "c", "dd"]
CSV = "frequency_hz,rx,tx,re,im\n" + "".join(
    f"{HZ[k]},{rx},{tx},{value.real},{value.imag}\n" for (k, rx, tx), value in np.ndenumerate(Y))
SEMICOLON_CSV = CSV.replace(",", ";").replace(".", ",")


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_links(path, **options):
    assert is_link_file(Path(path))
    links = read_links(path, **options)
    np.testing.assert_allclose(links.Y, [Y], rtol=1e-9)
    np.testing.assert_allclose(links.frequencies, HZ, atol=1e-3)
    return links


def rewrite_rows(header, convert):
    return header + "\n" + "".join(",".join(map(str, convert(HZ[k], rx, tx, value))) + "\n"
                                   for (k, rx, tx), value in reversed([*np.ndenumerate(Y)]))


@pytest.mark.parametrize("variables", [
    {"lab": {"run": {"Y": Y, "freq": HZ}}}, {"lab": {"H": Y}, "Frequencies_kHz": HZ / 1e3},
    {"Y_re": Y.real, "Y_im": Y.imag, "f": HZ}, {"Y": {"real": Y.real, "imag": Y.imag}, "freqs": HZ},
    {"I": Y.real.astype("i2"), "Q": Y.imag.astype("i2"), "freq_hz": HZ},
    {"Y": np.stack([Y.real, Y.imag], -1).astype("i2"), "frequency": HZ},
    {"Y": Y, "f": Y[:, 0], "freq_MHz": 2400 + HZ / 1e6, "fc": 2.4e9}])
def test_matlab_layouts(variables):
    scipy.io.savemat("links.mat", variables | {"names": NAMES})  # a char matrix
    assert assert_links("links.mat").names == NAMES


def test_hdf5_attributes_and_integer_fields():
    with h5py.File("links.h5", "w") as file:
        for group, frequencies in ("other", 2 * HZ), ("run", HZ):
            file[f"{group}/Y"] = np.rec.fromarrays([Y.real, Y.imag], [("I", "i2"), ("Q", "i2")])
            file[f"{group}/Y"].attrs["frequencies"] = frequencies
        file.attrs.update(center_freq=3.5e9, antenna_names=NAMES, noise_var=0.5)
    links = assert_links("links.h5", variable="run/Y")
    assert (links.carrier, links.names, links.noise_var) == (3.5e9, NAMES, [0.5])


def test_only_matrix_is_found_among_unrelated_attributes():
    with h5py.File("links.h5", "w") as file:
        file.update(H=Y, freq=HZ, temperatures=[20, 21])
        file["H"].attrs["description"] = "run 3"
    assert_links("links.h5")


def test_iq_axis_can_be_named():
    np.savez("links.npz", Y=[Y.real, Y.imag], frequencies=HZ)
    assert_links("links.npz", axes="iq,k,rx,tx")


@pytest.mark.parametrize("name", ["variables.h5", "struct.h5", "version4.mat"])
def test_octave_files_give_f_and_not_its_inverse(cli, repository, name):
    done = cli("calibrate", repository / "tests" / "data" / "octave" / name, "-o", "cal.json")
    assert done.status == 0, done.err
    estimate = tddcal.load("cal.json")
    assert abs(estimate.f - np.exp(1j * np.arange(4))).max() < 1e-3
    assert estimate.setup.antenna_map == ["a", "bb", "c", "d"]
    assert list(estimate.frequencies) == ([-1e5, 0, 1e5] if name.endswith("h5") else [])


@pytest.mark.parametrize("variables, cause", [
    ({"frequencies": 2.4e9 + HZ}, "radio frequencies"), ({"frequencies": HZ / 1e6}, "megahertz"),
    ({"frequencies": 2400 + HZ / 1e6}, "megahertz"), ({"frequencies": [-1, 0, 1]}, "indices"),
    ({"frequencies": 2.4e9 + HZ, "carrier": 2400}, "carrier of 2400 Hz"),
    ({"freq": HZ, "freqs": 2 * HZ}, "freq and freqs"),
    ({"Y": np.ones((3, 4, 4, 2), "u1")}, "unsigned"),
    ({"Y": np.array([(Y,), (Y,)], [("Y", object)])}, "array of 2 structs")])
def test_ambiguous_variables_name_the_cause(variables, cause):
    scipy.io.savemat("links.mat", {"Y": Y} | variables)
    with pytest.raises(ValueError, match=f"links.mat: .*{cause}"):
        read_links("links.mat")


@pytest.mark.parametrize("text", [
    CSV, SEMICOLON_CSV, CSV.upper(), CSV.replace(",", "\t"), CSV.replace(",", "  "), "# " + CSV,
    CSV.replace(",", " , "), "Array 3, rx and tx\n\n" + CSV, "sep=;\n" + SEMICOLON_CSV + ";;;;\n",
    CSV.replace("\n", ",\r\n").encode("utf-8-sig"), CSV.encode("utf-16"),
    re.sub(r"[^;\n]+", r'"\g<0>"', SEMICOLON_CSV).replace(";", ","),
    rewrite_rows("TX,RX,Freq (MHz),Imag,Real,comment",
                 lambda hz, rx, tx, y: (tx + 1, rx + 1, hz / 1e6, y.imag, y.real, "x")),
    rewrite_rows("freq,rx,tx,mag_db,Phase (°)", lambda hz, rx, tx, y: (
        hz, NAMES[rx], NAMES[tx], 20 * np.log10(abs(y)), np.angle(y, deg=True))),
    rewrite_rows("freq,carrier,rx,tx,i,q",
                 lambda hz, rx, tx, y: (hz + 1e9, 1e9, rx, tx, y.real, y.imag)),
], ids=lambda text: repr(text[:24]))
def test_csv_variants(text):
    Path("links.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    assert_links("links.csv")


@pytest.mark.parametrize("text, cause", [
    (CSV.partition("\n")[2], "header"), (CSV.replace(".", ","), "line 2 has 8 cells"),
    (SEMICOLON_CSV.replace("312500,0", "312.500"), "thousands separator"),
    (CSV + CSV.splitlines()[2], "lines 3 and 50"), (CSV + "0,0,1,x,0", "line 50: re is 'x'"),
    (CSV.replace("re,im", "mag,phase"), "phase_deg"), (CSV + "0,0.5,1,1,1", "integers"),
    (CSV.replace("re,im", "mag,phase_deg").replace(",0,1,", ",0,1,-"), "magnitude_db"),
], ids=lambda text: text[:20])
def test_ambiguous_csv_names_the_cause(text, cause):
    Path("links.csv").write_text(text)
    with pytest.raises(ValueError, match=f"links.csv: .*{cause}"):
        read_links("links.csv")


def test_triangular_touchstone_matrix_is_rejected():
    Path("a.ts").write_text("[Version] 2.0\n# Hz S RI\n[Number of Ports] 2\n[Matrix Format] Lower\n"
                            "[Network Data]\n1e9 0 0 0.1 0.2 0 0\n")
    with pytest.raises(ValueError, match="says nothing about reciprocity"):
        read_links("a.ts")
