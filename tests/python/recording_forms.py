# SPDX-License-Identifier: GPL-3.0-or-later
"""Saves samples (channels, n) in each form that people have, without the module's own writer.
Each function takes a folder and gives the words that name the recording to tddcal."""
import json
import shutil
import tarfile
from functools import partial

import numpy as np
import pmt
from gnuradio import blocks, gr

from radio_helpers import tag, uhd_time

RATE = 1e7
CARRIER = 2.45e9
NAME = "été 2.4 GHz"


def encode(samples, datatype="cf32_le"):
    kind, bits = datatype[1], int(datatype[2:].split("_")[0])
    parts = np.ascontiguousarray(samples.T).view(np.float32).astype(float)
    if kind != "f":
        parts = np.round((parts + (kind == "u")) * 2.0 ** (bits - 1))
    return parts.astype(f"{'>' if datatype.endswith('be') else '<'}{kind}{bits // 8}").tobytes()


def metadata(channels, datatype="cf32_le", captures=None, **more):
    header = {"datatype": datatype, "version": "1.2.5", "sample_rate": RATE,
              "num_channels": channels, **more}
    captures = captures or [{"sample_start": 0, "frequency": CARRIER}]
    return {"global": {f"core:{key}": value for key, value in header.items()},
            "captures": [{f"core:{key}": value for key, value in capture.items()}
                         for capture in captures], "annotations": []}


def pair(folder, samples, datatype="cf32_le", name=NAME, named_by=".sigmf-meta", **more):
    (folder / f"{name}.sigmf-data").write_bytes(encode(samples, datatype))
    (folder / f"{name}.sigmf-meta").write_text(json.dumps(metadata(len(samples), datatype, **more)))
    return [folder / f"{name}{named_by}"]


def pairs(folder, samples, names=None):
    # By default the names run backwards, so that sorting them would be noticed.
    names = names or [f"{NAME} {99 - channel}" for channel in range(len(samples))]
    return [pair(folder, row[None], name=name)[0] for name, row in zip(names, samples)]


def collection(folder, samples, entry=lambda name: {"name": name, "hash": ""}):
    streams = [entry(path.stem) for path in pairs(folder, samples)]
    path = folder / f"{NAME}.sigmf-collection"
    path.write_text(json.dumps({"collection": {"core:version": "1.2.5", "core:streams": streams}},
                               ensure_ascii=False), encoding="utf-8")
    return [path]


def archive(folder, samples, inside=pair):
    (folder / NAME).mkdir()
    inside(folder / NAME, samples)
    with tarfile.open(folder / f"{NAME}.sigmf", "w") as tar:
        tar.add(folder / NAME, NAME)
    return [folder / f"{NAME}.sigmf"]


def with_headers(folder, samples):
    """A non-conforming dataset: bytes before each capture, and after the last."""
    captures = [{"sample_start": start, "header_bytes": 5} for start in (0, 70)]
    (folder / "a.dat").write_bytes(b"head:" + encode(samples[:, :70]) + b"head:"
                                   + encode(samples[:, 70:]) + b"end")
    (folder / "b.sigmf-meta").write_text(json.dumps(
        metadata(len(samples), captures=captures, dataset="a.dat", trailing_bytes=3)))
    return [folder / "b"]


def compressed_archive(folder, samples, archive_format, suffix):
    archive(folder, samples, collection)
    packed = shutil.make_archive(str(folder / "packed"), archive_format, folder, NAME)
    return [shutil.move(packed, folder / f"{NAME}.sigmf{suffix}")]


def npy(folder, samples, arrange=np.ascontiguousarray):
    np.save(folder / "rx.npy", arrange(samples))
    return [folder / "rx.npy"]


def raw(folder, samples, name=f"{NAME}.bin"):
    (folder / name).write_bytes(encode(samples))
    return [folder / name]


def raw_channels(folder, samples):
    return [raw(folder, row[None], f"{NAME}.{99 - channel}")[0]
            for channel, row in enumerate(samples)]


def time_tag(offset, index):
    return tag(offset, "rx_time", uhd_time(1_700_000_000, index / RATE))


def meta_sink(folder, samples, name=NAME, detached=False, tags=()):
    tags = [time_tag(0, 0), tag(0, "rx_freq", pmt.from_double(CARRIER)), *tags]
    source = blocks.vector_source_c(samples.T.ravel(), False, len(samples), tags)
    sink = blocks.file_meta_sink(8 * len(samples), str(folder / name), RATE, 1,
                                 blocks.GR_FILE_FLOAT, True, samples.shape[1] // 7,
                                 pmt.make_dict(), detached)
    flowgraph = gr.top_block()
    flowgraph.connect(source, sink)
    flowgraph.run()
    sink.close()
    return [folder / name]


def meta_sink_channels(folder, samples, **options):
    return [meta_sink(folder, row[None], f"{NAME} {channel}", **options)[0]
            for channel, row in enumerate(samples)]


DATATYPES = [f"c{kind}_{order}" for kind in "f32 f64 i32 i16 u32 u16".split()
             for order in ("le", "be")] + ["ci8", "cu8"]
FORMS = {
    **{datatype: partial(pair, datatype=datatype) for datatype in DATATYPES},
    "data file": partial(pair, named_by=".sigmf-data"),
    "stem": partial(pair, named_by=""),
    "both files": lambda folder, samples: [pair(folder, samples)[0].with_suffix(suffix)
                                           for suffix in (".sigmf-data", ".sigmf-meta")],
    "pair per channel": pairs,
    "collection": collection,
    "collection of tuples": partial(collection, entry=lambda name: [name, "hash"]),
    "archive": archive,
    "archived collection": partial(archive, inside=collection),
    "archived channels": partial(archive, inside=lambda folder, samples: pairs(
        folder, samples, [f"rx{channel + 8}" for channel in range(len(samples))])),
    "header bytes": with_headers,
    "dataset": lambda folder, samples: [with_headers(folder, samples)[0].with_name("a.dat")],
    **{f"archive{suffix}": partial(compressed_archive, archive_format=name, suffix=suffix)
       for name, suffix in [("gztar", ".gz"), ("xztar", ".xz"), ("bztar", ".tar.bz2"),
                            ("zip", ".zip")]},
    "npy": npy,
    "npy, column-major": partial(npy, arrange=np.asfortranarray),
    "npy, channels last": partial(npy, arrange=lambda samples: samples.T.astype(complex, "C")),
    "npy, sc16": partial(npy, arrange=lambda samples: np.rec.fromarrays(
        np.round(np.multiply([samples.real, samples.imag], 2**15)), [("re", "i2"), ("im", "i2")])),
    "raw": raw,
    "raw per channel": raw_channels,
    "meta sink": meta_sink_channels,
    "meta sink, detached": partial(meta_sink_channels, detached=True),
    "meta sink, vector": meta_sink,
}
