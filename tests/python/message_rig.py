# SPDX-License-Identifier: GPL-3.0-or-later
"""Small flowgraphs around the receive blocks."""
import threading

from gnuradio import blocks, gr


class Rig(gr.top_block):
    def __init__(self):
        super().__init__()
        self.kept = []

    def feed(self, block, channels, tags=None, repeat=False):
        for port, samples in enumerate(channels):
            source = blocks.vector_source_c(samples, repeat, 1, tags[port] if tags else [])
            self.kept.append(source)
            self.connect(source, (block, port))

    def link(self, source, port, target, target_port=None):
        self.kept += [source, target]
        self.msg_connect(source, port, target, target_port or port)
        return target

    def watch(self, block, port, read):
        """Returns a function that gives the port's messages so far, each through `read`."""
        store = self.link(block, port, blocks.message_debug(), "store")
        return lambda: [read(store.get_message(i)) for i in range(store.num_messages())]

    def run_to_end(self, seconds=60):
        """Fails, and does not hang, if the flowgraph does not end by itself."""
        timer = threading.Timer(seconds, self.stop)
        timer.start()
        self.run()
        assert not timer.finished.is_set(), "the flowgraph did not end"
        timer.cancel()
