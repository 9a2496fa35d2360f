# SPDX-License-Identifier: GPL-3.0-or-later
"""Over-the-air reciprocity calibration of TDD antenna arrays: f = t / r, f[reference] = 1."""
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from . import editor, notebook  # noqa: F401
from ._core import *  # noqa: F401,F403
from .api import (asymptotic_estimate, calibrate, crb, mcrb, mcrb_block_diagonal,  # noqa: F401
                  misalignment)

notebook.extend_core_classes()

# What is loaded on first use, because the GNU Radio runtime, Qt and Matplotlib are slow to import.
# Any other name is looked up among the compiled blocks.
_LAZY_MODULES = {
    "CalibrationResult": ".workflows",
    "calibrate_file": ".workflows",
    "read_links": ".link_files",
    "compare": ".results.comparison",
    "export": ".results.export",
    "write_report": ".results.report",
    "recording_source": ".recordings.source",
    "configure_usrps": ".live.backends.usrp",
    "configure_soapy": ".live.backends.soapy",
    "calibration_display": ".display.block",
    "array_calibration": ".array_calibration_block",
    "link_display": ".display.link_block",
    "simulated_precoder": ".downlink.blocks",
    "simulated_user": ".downlink.blocks",
}

if TYPE_CHECKING:
    from ._blocks import *  # noqa: F401,F403
    from .array_calibration_block import array_calibration  # noqa: F401
    from .display.block import calibration_display  # noqa: F401
    from .display.link_block import link_display  # noqa: F401
    from .downlink.blocks import simulated_precoder, simulated_user  # noqa: F401
    from .link_files import read_links  # noqa: F401
    from .live.backends.soapy import configure_soapy  # noqa: F401
    from .live.backends.usrp import configure_usrps  # noqa: F401
    from .recordings.source import recording_source  # noqa: F401
    from .results.comparison import compare  # noqa: F401
    from .results.export import export  # noqa: F401
    from .results.report import write_report  # noqa: F401
    from .workflows import CalibrationResult, calibrate_file  # noqa: F401
else:
    def __getattr__(name: str) -> Any:
        if name.startswith("_") or find_spec(f".{name}", __name__):  # a submodule is not a block
            raise AttributeError(name)
        return getattr(import_module(_LAZY_MODULES.get(name, "._blocks"), __name__), name)

    def __dir__() -> list[str]:
        return [*globals(), *_LAZY_MODULES]
