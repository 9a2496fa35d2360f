# SPDX-License-Identifier: GPL-3.0-or-later
"""Simulated users, which show what a calibration does for a beam."""
