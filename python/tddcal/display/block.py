# SPDX-License-Identifier: GPL-3.0-or-later
"""The Calibration Display block."""
import html
import time
from typing import Any

from gnuradio import gr, tddcal
from PyQt5 import QtCore, QtWidgets

from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg  # after Qt, which it then uses
from matplotlib.figure import Figure

from .. import _core
from ..mailbox import mailbox
from ..results.drift import History
from ..results.summary import verdict
from ..text import format_duration
from .panels import GREY, RED, Panels
from .window import enlarge_window

GREEN = "#2e7d32"
BANNER_LINES = 3
MOST_FINDINGS = 8


class calibration_display(mailbox):
    """Shows the newest report, or estimate, on "report". Drawing happens on Qt's thread, at its
    own pace, so a fast flowgraph builds no backlog. Put `widget` in a layout."""

    def __init__(self, interval: float = 0.5) -> None:
        super().__init__("report")
        self.shown = self.refused = 0
        self._log = gr.logger("calibration_display")
        self.banner = QtWidgets.QLabel()
        self.banner.setTextFormat(QtCore.Qt.TextFormat.PlainText)
        self.banner.setWordWrap(True)
        self.banner.setAlignment(QtCore.Qt.AlignmentFlag.AlignTop)
        self.banner.setFixedHeight(BANNER_LINES * self.banner.fontMetrics().lineSpacing() + 14)
        self.banner.setIndent(0)
        self.age_label = QtWidgets.QLabel()
        self._estimate: Any = None
        self._history = History()
        self._canvas = FigureCanvasQTAgg(Figure((7.2, 4.2), layout="constrained"))
        self._canvas.setMinimumSize(self._canvas.sizeHint())
        self._panels = Panels(self._canvas.figure)
        self.widget = QtWidgets.QWidget()
        layout = QtWidgets.QVBoxLayout(self.widget)
        layout.addWidget(self.banner)
        layout.addWidget(self.age_label)
        layout.addWidget(self._canvas, stretch=1)
        self._announce(GREY, ["Waiting for the first calibration."])
        self._timer = QtCore.QTimer(self.widget)
        self._timer.timeout.connect(self.refresh)
        self._timer.start(round(1000 * interval))
        enlarge_window(self.widget)

    def refresh(self) -> None:
        if self.messages:
            self._show_message(self.messages.pop())
        if self._estimate is not None:
            unix_time = self._estimate.stamp.unix_time
            age = format_duration(max(0, time.time() - unix_time)) if unix_time else "unknown"
            self.age_label.setText(f"Age of the calibration: {age}")

    def _show_message(self, message: Any) -> None:
        try:
            estimate = tddcal.read_estimate(message)
            is_report = tddcal.message_type(message) == "report"
            self._show(estimate, tddcal.read_report(message) if is_report
                       else tddcal.assess(estimate))
            self.shown += 1
        except ValueError as error:
            self.refused += 1
            self._log.warn(f"dropped a message: {error}")

    def _show(self, estimate: Any, report: Any) -> None:
        if reason := _core.get_unusable_reason(estimate):
            self._announce(RED, [f"ALARM. Not calibrated: {reason}"])
        else:
            sentence = f"{verdict(estimate, report)[1]} Rounds combined: {estimate.rounds}."
            self._announce(RED if report.alarm else GREEN,
                           [f"ALARM. {sentence}" if report.alarm else sentence, *report.reasons,
                            *(finding.text for finding in estimate.findings[:MOST_FINDINGS])])
        if self._estimate is not None and (
                self._estimate.f.shape != estimate.f.shape
                or tddcal.setup_mismatch(self._estimate.setup, estimate.setup)):
            self._history = History()
        self._estimate = estimate
        if not reason:
            self._history.add(estimate, estimate.stamp.unix_time or time.time())
        self._panels.show(estimate, report, self._history)
        self._canvas.draw_idle()

    def _announce(self, colour: str, lines: list[str]) -> None:
        self.banner.setStyleSheet(f"background: {colour}; color: white; padding: 6px")
        self.banner.setText("\n".join(lines))
        self.banner.setToolTip(f"<p>{html.escape(' '.join(lines))}</p>")  # what does not fit
