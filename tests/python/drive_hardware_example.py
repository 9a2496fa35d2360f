# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs a compiled hardware example on the virtual radio, until it has saved cal.json. It must be
started in an empty network namespace."""
import fcntl
import importlib
import socket
import struct
import sys
import time

from gnuradio import tddcal
from PyQt5 import QtWidgets

SIOCSIFFLAGS, IFF_UP = 0x8914, 1  # from Linux's headers
TIMEOUT_S = 100
USRP = "type=soapy,driver=tddcal,model=x310,truth=truth.json"


def create_example(name, **parameters):
    module = importlib.import_module(name)
    graph = getattr(module, name)(**parameters)
    if hasattr(module, "snippets_main_after_init"):
        module.snippets_main_after_init(graph)
    return graph


def create_graphs(name, frequency, model):
    """The graph with the Calibrator comes first."""
    tuning = {"freq": frequency, "tx_gain": 10, "rx_gain": 20}
    if name == "usrp_timed_bursts":
        return [create_example(name, device=f"{USRP},channels=4", **tuning)]
    if name == "soapy_duplexed":
        ports = {"tx_port": "TX", "rx_port": "RX"} if model == "bladerf" else {}
        return [create_example(name, driver=f"tddcal,model={model},truth=truth.json", **ports,
                               **tuning)]
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    return [create_example("two_hosts_merge"),
            *(create_example(name, device=f"{USRP},serial={host}", host=host, **tuning)
              for host in range(2))]


def main(directory, name, frequency, model):
    sys.path.insert(0, directory)
    application = QtWidgets.QApplication([])
    graphs = create_graphs(name, float(frequency), model)
    for graph in graphs:
        graph.start()
    deadline = time.monotonic() + TIMEOUT_S
    try:
        while not ((estimate := graphs[0].calibrator.latest()) and estimate.valid
                   and estimate.usable.all()):
            assert time.monotonic() < deadline
            application.processEvents()
            time.sleep(0.01)
        tddcal.save("cal.json", estimate)
    finally:
        for graph in graphs:
            graph.stop()
        for graph in graphs:
            graph.wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
