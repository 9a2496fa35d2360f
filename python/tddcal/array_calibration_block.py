# SPDX-License-Identifier: GPL-3.0-or-later
"""The Array Calibration block: from received streams to a monitored, saved calibration."""
import os

from gnuradio import gr

from . import _blocks, _core


class array_calibration(gr.hier_block2):
    """A Signal Stacker, a Calibrator, a Calibration Table, a CRB Monitor and, with `file`, a
    Calibration Sink. They are the attributes stacker, calibrator, table, monitor and sink, and
    their outputs are this block's."""

    def __init__(self, schedule: _core.Schedule, file: str | os.PathLike = "", *,
                 method: str = "sbl", reference: int = 0, live: bool = True,
                 max_phase_error_deg: float = 5.0, setup: _core.RadioSetup | None = None,
                 full_scale: float = 0.0, use_time: bool = True,
                 table_file: str | os.PathLike = "",
                 history_directory: str | os.PathLike = "") -> None:
        if not 0 <= reference < schedule.antennas:
            raise ValueError(f"reference is {reference}; it must be from 0 to "
                             f"{schedule.antennas - 1}")
        inputs = gr.io_signature(schedule.antennas, schedule.antennas, gr.sizeof_gr_complex)
        super().__init__("array_calibration", inputs, gr.io_signature(0, 0, 0))
        self.stacker = _blocks.signal_stacker(schedule, setup=setup or _core.RadioSetup(),
                                              full_scale=full_scale, use_time=use_time)
        self.calibrator = _blocks.calibrator(method, reference, live=live)
        self.table = _blocks.calibration_table(table_file, history_directory=history_directory)
        self.monitor = _blocks.crb_monitor(max_phase_error_deg)
        self.sink = _blocks.calibration_sink(file) if file else None
        for antenna in range(schedule.antennas):
            self.connect((self, antenna), (self.stacker, antenna))
        self.msg_connect(self.stacker, "observation", self.calibrator, "observation")
        self.msg_connect(self.calibrator, "estimate", self.table, "estimate")
        self.msg_connect(self.table, "estimate", self.monitor, "estimate")
        if self.sink:
            self.msg_connect(self.monitor, "report", self.sink, "estimate")
        self.message_port_register_hier_in("invalidate")
        self.msg_connect(self, "invalidate", self.stacker, "invalidate")
        for port, block in [("estimate", self.table), ("report", self.monitor),
                            ("alarm", self.monitor), ("status", self.stacker)]:
            self.message_port_register_hier_out(port)
            self.msg_connect(block, port, self, port)

    def set_max_phase_error_deg(self, degrees: float) -> None:
        self.monitor.set_max_phase_error_deg(degrees)
