# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs a compiled Qt example, works its controls, and fails unless it shows what it should."""
import importlib
import sys
import time

import numpy as np
from gnuradio import blocks, gr, tddcal, zeromq
from numpy_link import NumpyChannel, compute_sinr, compute_weights
from PyQt5 import QtWidgets
from radio_helpers import post

APPLICATION = QtWidgets.QApplication([])


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        APPLICATION.processEvents()
        time.sleep(0.01)


def says(graph, text):
    until(lambda: text in graph.display.banner.text())


def simulated_array(graph):
    graph.start()
    says(graph, "Calibrated: all 8")
    graph.set_fault("dead_transmitter")
    says(graph, "7 of 8")
    assert graph.display.banner.text().startswith("ALARM")


def simulated_usrps(graph):
    graph.start()
    says(graph, "Calibrated: all 4")


def process_recording(graph):
    graph.run()
    says(graph, "Calibrated: all 8")
    assert graph.stacker.counts()["accepted"] == 3 and tddcal.load("calibration.json").valid


def first_flowgraph(graph):
    graph.start()
    says(graph, "Calibrated: all 16")
    until(lambda: graph.calibration.sink.counts().get("saved"))
    assert tddcal.load("calibration.json").usable.sum() == 16


def read_link_table(graph):
    """Per user: the measured EVM, the predicted EVM, the bit errors and the checked bits."""
    graph.link_display.refresh()
    cells = [[graph.link_display.table.item(user, column).text() for column in (0, 1, 6)]
             for user in range(graph.link.users)]
    return np.array([[np.nan if cell == "-" else float(cell) for cell in row[:2]]
                     + [*map(int, row[2].replace("-", "0 of 0").split(" of "))] for row in cells]).T


def check_link_with_and_without_calibration(graph, max_evm_db):
    until(lambda: read_link_table(graph)[3].min() > 25000)
    evm_db, predicted_db, bit_errors, _ = read_link_table(graph)
    print("EVM", evm_db, "predicted", predicted_db)
    assert not bit_errors.any() and evm_db.max() < max_evm_db
    assert abs(evm_db - predicted_db).max() < 2
    graph.set_use_calibration(False)
    until(lambda: read_link_table(graph)[2].sum() > 100)
    print("uncalibrated EVM", read_link_table(graph)[0])
    assert read_link_table(graph)[0].max() > -10


def tdd_link(graph):
    """Its Array Simulator is a NumPy channel, whose true downlink gives the SINR."""
    precoded = [blocks.vector_sink_c(graph.link.fft_size) for _ in range(8)]
    for antenna, sink in enumerate(precoded):
        graph.connect((graph.precoder, antenna), sink)
    graph.start()
    check_link_with_and_without_calibration(graph, -20)
    graph.stop()
    graph.wait()
    burst_count = min(len(sink.data()) for sink in precoded) // (27 * 256)
    bursts = np.reshape([sink.data()[:burst_count * 27 * 256] for sink in precoded],
                        (8, -1, 27, 256))
    first = np.flatnonzero(bursts.any(axis=(0, 2, 3)))[0]  # from the fewest rounds
    bins = np.array(graph.link.carriers)
    weights = bursts[:, first, :2][..., 128 + bins].transpose(2, 0, 1)  # from the pilot symbols
    downlink = graph.array.get_response(bins / 256)[:, 8:, :8]
    noise_power = graph.array.noise_var / 256
    sinr_db, perfect_db = (10 * np.log10(compute_sinr(downlink, beams, noise_power)).mean(axis=0)
                           for beams in (weights, compute_weights(downlink, "zf")))
    print("SINR", sinr_db, "with perfect knowledge", perfect_db)
    assert abs(perfect_db - sinr_db).max() < 0.5


def tdd_link_usrp(graph):
    """On the virtual radio, so it must be started in an empty network namespace."""
    sys.modules["tdd_link_usrp"].snippets_main_after_init(graph)
    graph.start()
    check_link_with_and_without_calibration(graph, -15)


def two_hosts_merge(graph):
    """The test plays both hosts, on loopback."""
    hosts = gr.top_block()
    heard = tddcal.Simulator(tddcal.Coupling("line", 4), schedule=graph.schedule).transmit(
        graph.schedule.waveform())
    for sender in SENDERS:  # a block runs only if it is connected
        hosts.msg_connect(tddcal.calibrator(), "estimate", sender, "in")
    hosts.start()
    graph.start()
    for turn in range(100):  # a subscriber misses what is sent before it has connected
        for sender, own in zip(SENDERS, ([0, 1], [2, 3])):
            stacker = tddcal.Stacker(graph.schedule, receivers=own)
            stacker.tag(time=(turn, 0.0))
            (event,) = stacker.push(heard[own]) + stacker.flush()
            post(sender, "in", tddcal.to_message(event.part))
        time.sleep(0.1)
        if graph.calibrator.latest():
            break
    says(graph, "Calibrated: all 4")
    hosts.stop()
    hosts.wait()


if __name__ == "__main__":
    name = sys.argv[1]
    sys.path.insert(0, sys.argv[2])
    arguments = {}
    if name == "two_hosts_merge":
        SENDERS = [zeromq.pub_msg_sink("tcp://127.0.0.1:0", 100, True) for _ in range(2)]
        arguments = {f"host_{i}": sender.last_endpoint() for i, sender in enumerate(SENDERS)}
    if name == "tdd_link_usrp":
        device = "type=soapy,driver=tddcal,model=x310"
        arguments = {"device": f"{device},channels=4", "user_device": f"{device},serial=1",
                     "freq": 3.5e9, "tx_gain": 10, "rx_gain": 20}
    if name == "tdd_link":
        tddcal.array_simulator = NumpyChannel
    example = getattr(importlib.import_module(name), name)(**arguments)
    try:
        globals()[name](example)
    finally:
        example.stop()
        example.wait()
