# SPDX-License-Identifier: GPL-3.0-or-later
"""Presents calibrations: summaries, tables, the HTML report and exports."""
