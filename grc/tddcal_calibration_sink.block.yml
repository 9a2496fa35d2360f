# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_calibration_sink
label: Calibration Sink
category: '[TDD Calibration]'
flags: [python]

parameters:
- id: file
  label: File
  dtype: file_save
  default: calibration.json

inputs:
- id: estimate
  domain: message

templates:
  imports: from gnuradio import tddcal
  make: tddcal.calibration_sink(${file})

documentation: |-
  Keeps the newest usable estimate in a JSON file, for the Calibration Source, tddcal.load and the command line.

  The file is replaced in one step, so a crash or a full disk leaves the previous calibration whole. An unusable or stale estimate never replaces it, and one with an alarm never replaces one without. Give it the CRB Monitor's reports to use that block's limits.

file_format: 1
