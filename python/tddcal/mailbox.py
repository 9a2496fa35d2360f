# SPDX-License-Identifier: GPL-3.0-or-later
"""Hands a flowgraph's messages to another thread."""
from collections import deque
from typing import Any

import pmt
from gnuradio import gr


class mailbox(gr.basic_block):
    """Keeps the newest `size` messages of one port in `messages`."""

    def __init__(self, port: str, size: int = 1) -> None:
        super().__init__(type(self).__name__, in_sig=None, out_sig=None)
        self.messages: deque[Any] = deque(maxlen=size)
        self.message_port_register_in(pmt.intern(port))
        self.set_msg_handler(pmt.intern(port), self.keep)

    def keep(self, message: Any) -> None:
        self.messages.append(message)
