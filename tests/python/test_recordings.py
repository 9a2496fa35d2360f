# SPDX-License-Identifier: GPL-3.0-or-later
import json

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr

import recording_forms as forms
from gnuradio import tddcal
from gnuradio.tddcal.recordings import open_recording
from gnuradio.tddcal.recordings.writer import write_sigmf

SAMPLES = (np.random.default_rng(0).uniform(-0.9, 0.9, (4, 700, 2)) @ [1, 1j]).astype(np.complex64)


def stretches(recording):
    """(index, samples) of each unbroken stretch, counted from the first."""
    origin = recording.captures[0][0].index
    return [(capture[0].index - origin, np.hstack(list(recording.chunks(capture))))
            for capture in recording.captures]


def assert_stretches(recording, *bounds):
    found = stretches(recording)
    assert [(index, index + part.shape[1]) for index, part in found] == list(bounds)
    for (_, part), (start, end) in zip(found, bounds):
        np.testing.assert_array_equal(part, SAMPLES[:len(part), start:end])


def edited(tmp_path, edit):
    path, = forms.pair(tmp_path, SAMPLES)
    result = edit(path.read_text())
    path.write_bytes(result if isinstance(result, bytes) else result.encode())
    return [path]


@pytest.mark.parametrize("form", forms.FORMS)
def test_every_form_gives_the_same_samples(form, tmp_path):
    (_, samples), = stretches(open_recording(forms.FORMS[form](tmp_path, SAMPLES), 4))
    step = 2.0 ** -7 if form in ("ci8", "cu8") else 2.0 ** -15 if "16" in form else 2e-7
    np.testing.assert_allclose(samples, SAMPLES, atol=step, rtol=0)


def test_planar_raw_file_holds_one_channel_after_another(tmp_path):
    SAMPLES.tofile(tmp_path / "rx.dat")
    assert_stretches(open_recording([tmp_path / "rx.dat"], 4, "fc32_planar"), (0, 700))
    with pytest.raises(ValueError, match="3 equal channels"):
        open_recording([tmp_path / "rx.dat"], 3, "cf32_planar")


@pytest.mark.parametrize("form", ["archive.gz", "archive.xz", "archive.tar.bz2", "archive.zip"])
def test_truncated_compressed_archive_is_rejected(form, tmp_path):
    path, = forms.FORMS[form](tmp_path, SAMPLES)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(ValueError, match="not a whole archive"):
        open_recording([path])


@pytest.mark.parametrize("edit", [
    lambda text: text.encode("utf-8-sig"), lambda text: text.encode("utf-16"), str.upper,
    lambda text: text.replace(", ", ",\r\n\t"), lambda text: text.replace("core:", ""),
    lambda text: text.replace("10000000.0", '"10e6"').replace(": 4", ": 4.0"),
    lambda text: text.replace('"core:sample_start": 0,', "").replace("core:version", "version"),
    lambda text: text.replace("cf32_le", " fc32").replace("[{", "{").replace("}]", "}"),
    lambda text: text.replace("1.2.5", "é").encode("latin-1")])
def test_sloppy_metadata_means_the_same(edit, tmp_path):
    recording = open_recording(edited(tmp_path, edit))
    assert_stretches(recording, (0, 700))
    assert (recording.sample_rate, recording.captures[0][0].carrier) == (forms.RATE, forms.CARRIER)


@pytest.mark.parametrize("old, new, message", [
    ("cf32_le", "ri16_le", "real-valued"), ("cf32_le", "cf16", "unknown datatype"),
    ("core:datatype", "type", "core:datatype is missing"), (": 4", ": 0", "num_channels is 0"),
    ("10000000.0", '"10,0"', "sample_rate is '10,0'"), ("[]}", "[", "not valid JSON"),
    ('"core:version"', '"core:extensions": [{"name": "tddcal", "version": "2.0.0"}], "v"',
     "upgrade")])
def test_bad_metadata_is_refused_with_the_file_and_the_cause(old, new, message, tmp_path):
    with pytest.raises(ValueError, match=f"{forms.NAME}.sigmf-meta: .*{message}"):
        open_recording(edited(tmp_path, lambda text: text.replace(old, new)))


def test_a_missing_data_file_is_named(tmp_path):
    path, = forms.pair(tmp_path, SAMPLES)
    path.with_suffix(".sigmf-data").unlink()
    with pytest.raises(ValueError, match=".sigmf-data is missing"):
        open_recording([path])


@pytest.mark.parametrize("name", ["a", "a.hdr", "a.sigmf-data"])
def test_a_raw_file_may_have_any_extension(name, tmp_path):
    recording = open_recording(forms.raw(tmp_path, SAMPLES, name), 4)
    assert_stretches(recording, (0, 700))
    assert ("no metadata" in str(recording.notes)) == ("sigmf" in name)


def test_a_gap_on_one_channel_is_cut_from_all(tmp_path):
    whole = forms.pair(tmp_path, SAMPLES[:1], name="a", offset=5000)
    late = forms.pair(tmp_path, np.delete(SAMPLES[1:2], np.s_[300:340], axis=1), name="b",
                      captures=[{"sample_start": 0, "global_index": 5000},
                                {"sample_start": 300, "global_index": 5340}, {"sample_start": 500}])
    assert_stretches(open_recording(whole + late), (0, 300), (340, 700))


@pytest.mark.parametrize("detached", [False, True])
def test_meta_sink_gaps_come_from_rx_time_and_from_no_other_tag(detached, tmp_path):
    other = forms.tag(130, "burst", pmt.PMT_T)
    files = forms.meta_sink(tmp_path, SAMPLES[:1], "a", detached, [other, forms.time_tag(450, 450)])
    files += forms.meta_sink(tmp_path, np.delete(SAMPLES[1:2], np.s_[300:303], axis=1), "b",
                             detached, [other, forms.time_tag(300, 303)])
    recording = open_recording(files)
    assert_stretches(recording, (0, 300), (303, 700))
    assert recording.captures[1][0].carrier == forms.CARRIER


def test_a_count_that_restarts_keeps_both_runs(tmp_path):
    files = forms.pair(tmp_path, SAMPLES, captures=[{"sample_start": 0},
                                                    {"sample_start": 400, "global_index": 0}])
    assert [part.shape[1] for _, part in stretches(open_recording(files))] == [400, 300]


@pytest.mark.parametrize("form", [forms.raw, forms.meta_sink])
def test_a_file_cut_inside_a_sample_keeps_the_rest_and_says_so(form, tmp_path):
    path, = form(tmp_path, SAMPLES[:, :699])
    path.write_bytes(path.read_bytes()[:-35])
    recording = open_recording([path], 4)
    assert_stretches(recording, (0, 697))
    assert "cut off" in recording.notes[0]


@pytest.mark.parametrize("difference, message", [
    ({"sample_rate": 5e6}, "sample rate of 5000000"),
    ({"captures": [{"sample_start": 0, "frequency": 1e9}]}, "carriers differ"),
    ({"offset": 10**6}, "never overlap")])
def test_files_of_different_captures_are_refused(difference, message, tmp_path):
    files = forms.pair(tmp_path, SAMPLES) + forms.pair(tmp_path, SAMPLES, name="b", **difference)
    with pytest.raises(ValueError, match=message):
        open_recording(files)


def test_what_the_module_writes_reads_back_and_meets_the_schema(tmp_path, shared_data):
    import jsonschema

    with write_sigmf(tmp_path / "a", 4, 1e7, "text", {"schedule": tddcal.Schedule(4)}) as writer:
        writer.start_capture(0, 2e9, 1.7e9 + 0.5)
        writer.write(SAMPLES[:, :100])
        writer.start_capture(150, 2e9)
        writer.write(SAMPLES[:, 150:])
    recording = open_recording([tmp_path / "a"])
    assert_stretches(recording, (0, 100), (150, 700))
    assert recording.captures[0][0].unix_time == 1.7e9 + 0.5
    jsonschema.validate(json.loads((tmp_path / "a.sigmf-meta").read_text()),
                        json.loads((shared_data / "sigmf" / "sigmf-schema.json").read_text()))


def test_the_source_block_plays_every_sample_and_tags_each_gap(tmp_path):
    files = forms.pair(tmp_path, SAMPLES, captures=[
        {"sample_start": 0, "frequency": 2e9}, {"sample_start": 300, "global_index": 25_000_000}])
    source = tddcal.recording_source(files, 4, 1e7)
    sinks = [blocks.vector_sink_c() for _ in SAMPLES]
    flowgraph = gr.top_block()
    for port, sink in enumerate(sinks):
        flowgraph.connect((source, port), sink)
    flowgraph.run(64)
    np.testing.assert_array_equal([sink.data() for sink in sinks], SAMPLES)
    tags = {(tag.offset, str(tag.key)): pmt.to_python(tag.value) for tag in sinks[3].tags()}
    assert tags == {(0, "rx_time"): (0, 0.0), (0, "rx_rate"): 1e7, (0, "rx_freq"): 2e9,
                    (300, "rx_time"): (2, 0.5), (300, "rx_rate"): 1e7, (300, "rx_freq"): 2e9}
