# SPDX-License-Identifier: GPL-3.0-or-later
"""Editing flowgraphs through GRC's own model, as its window does."""
import re

import pytest
from gnuradio import gr
from gnuradio.grc.core.platform import Platform


@pytest.fixture(scope="module")
def platform():
    result = Platform(version=gr.version(), prefs=gr.prefs(),
                      version_parts=(gr.major_version(), gr.api_version(), gr.minor_version()))
    result.build_library()
    return result


@pytest.fixture
def load_example(platform, repository):
    def load(name):
        graph = platform.make_flow_graph(str(repository / "examples" / f"{name}.grc"))
        assert edit(graph) == []
        return graph
    return load


def edit(graph, block_name=None, **values):
    """Returns the flowgraph's errors."""
    for key, value in values.items():
        graph.get_block(block_name).params[key].set_value(value)
    for _ in range(2):  # as the dialog does; GRC needs it for a variable that uses another
        graph.rewrite()
        graph.validate()
    return [message for _, message in graph.iter_error_messages()]


def list_wires(graph):
    return sorted(wire.export_data() for wire in graph.connections)


def count_generated_streams(platform, graph, output_directory):
    generator = platform.Generator(graph, str(output_directory))
    generator.write()
    with open(generator.file_path) as program:
        return len(re.findall(r"self\.connect\(", program.read()))


def test_tutorial_changes_its_antenna_count_without_rewiring(platform, load_example, tmp_path):
    graph = load_example("first_flowgraph")
    wires = list_wires(graph)
    assert (len(graph.blocks) - 1, len(wires)) == (5, 3)  # the Options block is always there
    for antenna_count in 16, 8, 64:
        assert edit(graph, "schedule", antennas=antenna_count) == []
        assert list_wires(graph) == wires
        assert count_generated_streams(platform, graph, tmp_path) == 2 * antenna_count
    graph = load_example("tdd_link")
    wires = list_wires(graph)
    assert edit(graph, "schedule", antennas=16) == [] and list_wires(graph) == wires


@pytest.mark.parametrize("block_name, key, value, cause", [
    ("schedule", "period", "-1", "period"), ("schedule", "period", "0.25.", 'Value "0.25."'),
    ("schedule", "antennas", "1", "antennas"), ("schedule", "antennas", "'x'", "'x' is invalid"),
    ("schedule", "grouping", "file", "schedule.json"), ("array", "users", "-5", "Users is -5"),
    ("scheduler", "schedule", "5", "schedule is 5"), ("array", "schedule", "typo", "typo")])
@pytest.mark.parametrize("name", ["simulated_array", "tdd_link"])
def test_invalid_value_keeps_every_wire(platform, load_example, name, block_name, key, value,
                                        cause):
    graph = load_example(name)
    wires, valid_value = list_wires(graph), graph.get_block(block_name).params[key].value
    edit(graph, block_name, **{key: value})
    errors = [message for _, message in graph.get_block(block_name).iter_error_messages()]
    assert any(cause in message[:60] for message in errors), errors
    reopened = platform.make_flow_graph()
    reopened.import_data(graph.export_data())
    for each in graph, reopened:
        assert list_wires(each) == wires
        assert edit(each, block_name, **{key: valid_value}) == [] and list_wires(each) == wires


def test_invalid_period_gives_one_error_that_starts_with_the_cause(load_example):
    errors = edit(load_example("first_flowgraph"), "schedule", period="0.001")
    assert len(errors) == 1 and re.match("(the )?period", errors[0]), errors
    assert edit(load_example("tdd_link"), "schedule", period="-1")[0].startswith("period is -1")
    errors = edit(load_example("tdd_link"), "schedule", period="0.025")
    assert errors and all(error.startswith("the schedule's period is 0.025") for error in errors)


def test_array_wire_between_different_channel_counts_is_an_error(load_example):
    errors = edit(load_example("tdd_link"), "downlink", slot="uplink")
    assert "array gives 2 channels, but the input rx takes 8" in errors


def test_new_block_has_its_ports_after_one_update(load_example):
    graph = load_example("simulated_array")
    block = graph.new_block("tddcal_signal_stacker")
    graph.rewrite()
    assert [port.domain for port in block.sinks] == ["stream"] * 8 + ["message"]
