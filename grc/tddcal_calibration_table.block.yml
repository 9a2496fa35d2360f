# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_calibration_table
label: Calibration Table
category: '[TDD Calibration]'
flags: [python]

parameters:
- id: file
  label: File
  dtype: file_save
  default: calibrations.json
- id: update
  label: Entries
  dtype: enum
  default: 'True'
  options: ['True', 'False']
  option_labels: [Read and update, Read only]
- id: history_directory
  label: History Directory
  dtype: string
  default: ''
  hide: ${ 'none' if history_directory else 'part' }
- id: history_interval
  label: History Interval (s)
  dtype: real
  default: '600'
  hide: ${ 'part' if history_directory else 'all' }

inputs:
- id: estimate
  domain: message

outputs:
- id: estimate
  domain: message
  optional: true

asserts:
- ${ tddcal.editor.check_block() }
- >-
  ${ tddcal.editor.require(lambda: history_interval >= 0,
  "History Interval is {history_interval}; it must not be negative") }

templates:
  imports: from gnuradio import tddcal
  make: |-
    tddcal.calibration_table(
        ${file}, update=${update}, history_directory=${history_directory},
        history_interval=${history_interval})

documentation: |-
  Goes after a Calibrator, and keeps one calibration per carrier, rate and gains in one file. When the radios return to a setting, it publishes that setting's entry once the pilots confirm it, until the new rounds are as accurate. If the pilots contradict the entry, as after a retune that moved a phase, it publishes the new calibration instead. Between a retune and the next round nothing is valid.

  Entries: Read only never writes the file, and always prefers a confirmed entry.
  History Directory: gets one calibration file per interval and setting, for tddcal compare; empty for none.

file_format: 1
