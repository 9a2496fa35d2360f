title: gr-tddcal
version: 0.1.0
brief: Over-the-air reciprocity calibration of TDD antenna arrays
tags: [sdr, mimo, tdd, calibration, beamforming]
author: [The gr-tddcal contributors]
copyright_owner: [The gr-tddcal contributors]
license: GPL-3.0-or-later
gr_supported_version: v3.10
description: |-
  The antennas of an array send pilots to each other, and gr-tddcal finds the coefficients that
  restore reciprocity, with error bars. It works in GRC, from Python and C++, and on recordings.
