# SPDX-License-Identifier: GPL-3.0-or-later
"""Experiments on simulated arrays: the schedule planner and the figures."""
