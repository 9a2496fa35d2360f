# SPDX-License-Identifier: GPL-3.0-or-later
"""Live calibration: radios, the flowgraph around them, level setting and recording."""
