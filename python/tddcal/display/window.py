# SPDX-License-Identifier: GPL-3.0-or-later
"""GRC's window scrolls rather than grow to fit its widgets."""
from PyQt5 import QtCore, QtWidgets

MIN_WIDTH = 1000
MARGINS = QtCore.QSize(40, 40)  # around GRC's scroll area


def enlarge_window(widget: QtWidgets.QWidget) -> None:
    """Once the event loop runs, makes the window as large as its contents."""
    def resize() -> None:
        contents = (widget.parentWidget() or widget).sizeHint() + MARGINS
        window = widget.window()
        window.resize(window.size().expandedTo(contents).expandedTo(QtCore.QSize(MIN_WIDTH, 0)))

    timer = QtCore.QTimer(widget)  # its owner, so that it cannot outlive the widget
    timer.setSingleShot(True)
    timer.timeout.connect(resize)
    timer.start(0)
