# SPDX-License-Identifier: GPL-3.0-or-later
"""The Link Display block."""
import threading
from dataclasses import dataclass, field
from typing import Any, Callable

import numpy as np
import pmt
from gnuradio import gr
from PyQt5 import QtCore, QtWidgets

from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg  # after Qt, which it then uses
from matplotlib.figure import Figure

from .. import _core
from ..results.band import decibels
from ..results.summary import number
from .window import enlarge_window

COLUMNS = ["EVM (dB)", "Predicted (dB)", "Noise", "Calibration", "Uplink", "Method", "Bit errors"]
PREDICTED_TERMS = "calibration", "uplink", "residual"
MAX_POINTS = 1000  # per user in the constellation


@dataclass
class UserState:
    symbols: np.ndarray = field(default_factory=lambda: np.empty(0, complex))
    evm_db: float = np.nan
    noise_db: float = np.nan
    bit_errors: int = 0
    checked_bits: int = 0


class link_display(gr.basic_block):
    """Shows the newest "symbols" of each user beside the newest "prediction". Put `widget` in a
    layout."""

    def __init__(self, link: _core.Link, interval: float = 0.5) -> None:
        super().__init__("link_display", in_sig=None, out_sig=None)
        self.refused = 0
        self._log = gr.logger("link_display")
        self._lock = threading.Lock()
        self._users = [UserState() for _ in range(link.users)]
        self._terms = np.full((len(PREDICTED_TERMS), link.users), np.nan)
        for port, handler in ("symbols", "handle_symbols"), ("prediction", "handle_prediction"):
            self.message_port_register_in(pmt.intern(port))
            self.set_msg_handler(pmt.intern(port), getattr(self, handler))

        self._canvas = FigureCanvasQTAgg(Figure((2.6, 2.2), layout="constrained"))
        self._canvas.setMinimumSize(self._canvas.sizeHint())
        axes = self._canvas.figure.subplots()
        axes.set(xlim=(-2, 2), ylim=(-2, 2), aspect="equal", xlabel="In-phase", ylabel="Quadrature")
        self._points = [axes.plot([], [], ".", markersize=2)[0] for _ in self._users]
        self.table = QtWidgets.QTableWidget(link.users, len(COLUMNS))
        self.table.setHorizontalHeaderLabels(COLUMNS)
        self.table.setVerticalHeaderLabels([f"User {user}" for user in range(link.users)])
        self.table.horizontalHeader().setSectionResizeMode(QtWidgets.QHeaderView.ResizeToContents)
        self.table.setEditTriggers(QtWidgets.QAbstractItemView.NoEditTriggers)
        reset = QtWidgets.QPushButton("Reset bit counts")
        reset.clicked.connect(self.reset_counts)
        self.widget = QtWidgets.QWidget()
        layout = QtWidgets.QGridLayout(self.widget)
        layout.addWidget(self._canvas, 0, 0, 2, 1)
        layout.addWidget(self.table, 0, 1)
        layout.addWidget(reset, 1, 1)
        layout.setColumnStretch(1, 1)
        self._timer = QtCore.QTimer(self.widget)
        self._timer.timeout.connect(self.refresh)
        self._timer.start(round(1000 * interval))
        enlarge_window(self.widget)

    def _run_guarded(self, store: Callable[[Any, Any], None], message: Any) -> None:
        try:
            with self._lock:
                store(pmt.to_python(pmt.car(message)), pmt.cdr(message))
        except Exception as error:  # an exception would end the block's thread
            self.refused += 1
            self._log.warn(f"dropped a message: {error!r}")

    def handle_symbols(self, message: Any) -> None:
        self._run_guarded(self._store_symbols, message)

    def handle_prediction(self, message: Any) -> None:
        self._run_guarded(self._store_prediction, message)

    def _store_symbols(self, metadata: dict[str, Any], values: Any) -> None:
        previous = self._users[metadata["user"]]
        self._users[metadata["user"]] = UserState(
            np.array(pmt.c32vector_elements(values)[:MAX_POINTS]), float(metadata["evm_db"]),
            float(metadata["noise_db"]), previous.bit_errors + int(metadata["bit_errors"]),
            previous.checked_bits + int(metadata["checked_bits"]))

    def _store_prediction(self, metadata: dict[str, Any], _: Any) -> None:
        self._terms[:] = [metadata[name] for name in PREDICTED_TERMS]

    def reset_counts(self) -> None:
        with self._lock:
            for state in self._users:
                state.bit_errors = state.checked_bits = 0

    def refresh(self) -> None:
        with self._lock:
            states, terms = list(self._users), self._terms.copy()
        for user, state in enumerate(states):
            predicted = decibels(10 ** (state.noise_db / 10) + terms[:, user].sum())
            levels = state.evm_db, predicted, state.noise_db, *decibels(terms[:, user])
            errors = f"{state.bit_errors} of {state.checked_bits}" if state.checked_bits else "-"
            for column, text in enumerate([*(number(level, ".1f") for level in levels), errors]):
                self.table.setItem(user, column, QtWidgets.QTableWidgetItem(text))
            self._points[user].set_data(state.symbols.real, state.symbols.imag)
        self._canvas.draw_idle()
