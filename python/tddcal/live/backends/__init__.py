# SPDX-License-Identifier: GPL-3.0-or-later
"""Opens and configures radios through gr-uhd and gr-soapy. Nothing here transmits."""
