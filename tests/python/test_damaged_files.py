# SPDX-License-Identifier: GPL-3.0-or-later
"""Fuzzes the Python readers: a damaged file is read or refused, and nothing else happens.
scripts/fuzz.sh runs many more trials."""
import os
import random
import re

import numpy as np
import pytest

import recording_forms as forms
from gnuradio.tddcal.link_files import read_links
from gnuradio.tddcal.recordings import open_recording

TRIALS = int(os.environ.get("TDDCAL_FUZZ_TRIALS", 100))
SAMPLES = np.ones((2, 14), np.complex64)
VALUES = [b"-1", b"0", b"1e300", b"1e999", b"NaN", b"null", b"true", b"[]", b"[[]]", b"{}", b'""',
          b'"\\u0000"', b'"\\ud800"', b'"."', b'"/"', b"0.5", b"9" * 19, b"9" * 400]


def damage(data, rng):
    tokens = list(re.finditer(rb'"[^"]*"|[\d.]+|\[[^][]*]|{[^{}]*}', data))
    start = rng.randrange(len(data))
    if tokens and rng.random() < 0.5:
        token = rng.choice(tokens)
        return data[:token.start()] + rng.choice(VALUES) + data[token.end():]
    return rng.choice([data[:start], data[:start] + data[start + rng.randint(1, 20):],
                       data[:start] + rng.randbytes(1) + data[start + 1:],
                       data[:start] + b"\xff" * 4 + data[start + 4:]])


def count_refusals(path, read):
    original, rng, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(TRIALS):
        path.write_bytes(damage(original, rng))
        try:
            read()
        except (ValueError, OSError) as error:
            assert path.parent.name in str(error), "the message must name the file"
            refused += 1
    return refused


def rich_pair(folder, samples):
    return forms.pair(folder, samples, offset=0, trailing_bytes=0, dataset="x", extensions=[
        {"name": "tddcal", "version": "1.0.0"}], captures=[
        {"sample_start": 0, "frequency": 1e9, "datetime": "2024-01-01T00:00:00Z"},
        {"sample_start": 5, "global_index": 9, "header_bytes": 0}])


@pytest.mark.parametrize("form", [rich_pair, forms.collection, forms.archive, forms.meta_sink])
def test_damaged_recordings(form, tmp_path):
    def read():
        recording = open_recording([path], 2)
        assert recording.length == sum(chunk.shape[1] for capture in recording.captures
                                       for chunk in recording.chunks(capture, finite=False))

    path, = form(tmp_path, SAMPLES)
    assert count_refusals(path, read) > 0


@pytest.mark.parametrize("name, save", [
    ("a.npy", lambda path, Y, **_: np.save(path, Y)), ("a.npz", np.savez_compressed)])
def test_damaged_link_files(name, save, tmp_path):
    save(tmp_path / name, Y=np.ones((2, 3, 3), complex), frequencies=[0, 1e3], names=list("abc"))
    assert count_refusals(tmp_path / name, lambda: read_links(tmp_path / name)) > 0


@pytest.mark.parametrize("name, save, old, new", [
    ("a.npy", np.save, b"}", b"("), ("a.npz", np.savez, b"PK\1\2", b"PK\1\2" + b"\7" * 8)])
def test_damage_that_the_loaders_meet_with_their_own_exceptions(name, save, old, new, tmp_path):
    save(tmp_path / name, np.ones((3, 3), complex))
    data = bytearray((tmp_path / name).read_bytes())
    data[data.index(old):data.index(old) + len(new)] = new
    (tmp_path / name).write_bytes(data)
    with pytest.raises(ValueError, match=name):
        read_links(tmp_path / name)
