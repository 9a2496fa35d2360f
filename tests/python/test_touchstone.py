# SPDX-License-Identifier: GPL-3.0-or-later
"""Touchstone files written by NumPy, in every form, read back to the same network."""
import itertools

import numpy as np
import pytest
from gnuradio import tddcal

HZ = np.array([1e9, 1.5e9, 2.25e9])
UNITS = {"Hz": 1, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9}


def network(ports):
    rng = np.random.default_rng(ports)
    return 0.1 * rng.standard_normal((len(HZ), ports, ports, 2)) @ [1, 1j]


def pairs(values, form):
    angle = np.angle(values, deg=True)
    columns = {"RI": (values.real, values.imag), "MA": (abs(values), angle),
               "DB": (20 * np.log10(abs(values)), angle)}[form]
    return " ".join(f"{a:+.12e} {b:.12f}" for a, b in zip(*columns))


def version_1(s, unit="GHz", form="RI"):
    lines = ["! made up", f"# {unit} S {form} R 50"]
    for hz, matrix in zip(HZ, s):
        rows = [matrix.T.ravel()] if len(matrix) == 2 else matrix
        parts = [pairs(row[at:at + 4], form) for row in rows for at in range(0, len(row), 4)]
        lines.append(f"{hz / UNITS[unit]} " + "\n  ".join(parts))
    return "\n".join(lines) + "\n"


def version_2(s, keywords, entries):
    data = "".join(f"{hz}\n{pairs(entries(matrix), 'RI')}\n" for hz, matrix in zip(HZ, s))
    return (f"[Version] 2.0\n# Hz S RI\n[Number of Ports] {s.shape[1]}\n{keywords}\n"
            f"[Number of Frequencies] {len(HZ)}\n[Reference]\n{'50 ' * s.shape[1]}\n"
            f"[Begin Information]\n# no option\n[Maker] x\n[End Information]\n"
            f"[Network Data]\n{data}[Noise Data]\n1 2 3 4 5\n[End]\n")


@pytest.fixture
def read(tmp_path):
    def read(text, name):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tddcal.read_touchstone(tmp_path / name)
    return read


@pytest.mark.parametrize("ports", [1, 2, 3, 5, 9])
def test_units_and_formats(read, ports):
    s = network(ports)
    for unit, form, name in itertools.product(UNITS, ["RI", "MA", "DB"], [f"a.S{ports}P", "a.txt"]):
        got = read(version_1(s, unit, form), name)
        np.testing.assert_allclose(got.S, s, atol=1e-11)
        np.testing.assert_allclose(got.frequencies, HZ)


@pytest.mark.parametrize("change", [
    str.upper, str.lower, str.strip,
    lambda text: "\ufeff" + text,
    lambda text: text.replace("\n", "\r\n"),
    lambda text: text.replace("\n", "\r"),
    lambda text: text.replace("\n", " ! café # [x]\n\n"),
    lambda text: text.replace(" ", "\t "),
    lambda text: text.replace("# GHz S RI R 50", "#r 75 ri"),
    *(lambda text, spelling=spelling: text.replace("R 50", spelling) for spelling in
      ["R50", "R = 50 Ohms", "Z0 50", "Z0=50Ω", "R .5e2 Ω", "R (50+0j)", "R +5.0E+01 ohm"]),
])
def test_ordinary_variants(read, change):
    s = network(3)
    for text in version_1(s), version_2(s, "", np.ravel):
        np.testing.assert_allclose(read(change(text), "é a.s3p").S, s, atol=1e-11)


@pytest.mark.parametrize("order", [(2, 1, 0), (1, 2, 0), (0, 1, 1, 2)])
@pytest.mark.parametrize("ports", [2, 3])
def test_frequencies_may_be_unordered_or_shared_by_two_segments(read, order, ports):
    s = network(ports)
    records = [version_1(s[[index]]).split("\n1.0 ")[1] for index in range(3)]
    got = read("# Hz RI\n" + "".join(f"{HZ[index]} {records[index]}" for index in order),
               f"a.s{ports}p")
    np.testing.assert_allclose(got.S, s, atol=1e-11)
    np.testing.assert_allclose(got.frequencies, HZ)


def test_two_port_orders_and_noise_data(read):
    s = network(2)
    for text in (version_1(s) + "1.0 0.7 0.6 69 0.38\n2.0 2.7 0.4 -33 0.4\n",
                 version_2(s, "[Two-Port Data Order] 12_21", np.ravel),
                 version_2(s, "[two-port data order] 21_12", lambda m: m.T.ravel())):
        np.testing.assert_allclose(read(text, "a.s2p").S, s, atol=1e-11)


@pytest.mark.parametrize("shape, indices", [("Lower", np.tril_indices), ("Upper", np.triu_indices)])
def test_triangles(read, shape, indices):
    s = network(4) + network(4).transpose(0, 2, 1)
    text = version_2(s, f"[Matrix Format] {shape}", lambda m: m[indices(4)])
    np.testing.assert_allclose(read(text, "a.ts").S, s, atol=1e-11)


GOOD = version_1(network(3))


@pytest.mark.parametrize("text, name, cause", [
    ("", "a.s2p", "no network data"),
    (GOOD[:-60], "a.s3p", "line 9.*cut short"),
    (GOOD, "a.s2p", "another port count"),
    (GOOD, "a.s99999p", "1 to 1024"),
    (GOOD.replace(".", ","), "a.s3p", "line 3.*decimal points"),
    (GOOD.replace(" S ", " Z "), "a.s3p", "export S parameters"),
    (GOOD.replace("# ", "! "), "a.s3p", "option line"),
    (GOOD.replace("\n2.25 ", "\n1.0 "), "a.s3p", "line 9.*appears twice"),
    (GOOD.replace(" RI ", " RL "), "a.s3p", "unknown option"),
    (GOOD.encode("utf-16"), "a.s3p", "UTF-16"),
    (b"# Hz\n\xff\xfe 1", "a.s1p", "not a number"),
    ("# Hz RI\n1 inf 0", "a.s1p", "infinite"),
    (version_2(network(2), "", np.ravel), "a.ts", "Two-Port Data Order"),
    (version_2(network(3), "", np.ravel).replace("cies] 3", "cies] 4"), "a.ts", "announces 4"),
], ids=lambda value: value if len(value) < 25 else "")
def test_bad_files_name_the_cause(read, text, name, cause):
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        read(text, name)


def test_coupling_interpolates_a_delay(tmp_path):
    hz = np.linspace(100e6, 200e6, 101)
    links = np.exp(-2j * np.pi * hz * 30e-9)
    lines = [f"{f} 0.5 0 {x.real} {x.imag} nan nan 0.5 0" for f, x in zip(hz, links)]
    (tmp_path / "a.s2p").write_text("# Hz S RI\n" + "\n".join(lines))
    offsets = np.linspace(-4e6, 4e6, 37)
    c = tddcal.Coupling(tmp_path / "a.s2p", 2, carrier=140e6).at(offsets)
    expected = np.exp(-2j * np.pi * (140e6 + offsets) * 30e-9)[:, None, None] * [[0, 1], [1, 0]]
    np.testing.assert_allclose(c, expected, atol=2e-4)
    with pytest.raises(ValueError, match="outside"):
        tddcal.Coupling(tmp_path / "a.s2p", 2, carrier=199e6)
