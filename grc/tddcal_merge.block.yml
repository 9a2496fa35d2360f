# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_merge
label: Merge Round Parts
category: '[TDD Calibration]'
flags: [python]

parameters:
- id: schedule
  label: Schedule
  dtype: raw
  default: schedule
- id: connections
  label: Connections
  dtype: int
  default: '2'
- id: timeout
  label: Timeout (s)
  dtype: real
  default: '5'
  hide: part

inputs:
- id: observation
  domain: message

outputs:
- id: observation
  domain: message
- id: status
  domain: message
  optional: true

asserts:
- ${ tddcal.editor.check_block() }
- >-
  ${ tddcal.editor.require(lambda: connections >= 1,
  "Connections is {connections}; it must be at least 1") }
- >-
  ${ tddcal.editor.require(lambda: timeout > 0,
  "Timeout is {timeout}; it must be positive") }

templates:
  imports: from gnuradio import tddcal
  make: tddcal.merge(${schedule}, ${connections}, ${timeout})

documentation: |-
  Joins the parts that the Signal Stackers of several hosts make of each round. Connect them all to the one input, directly or through ZeroMQ message blocks. Parts are matched by time, so the radios must share one, from a PPS.

  A part that is late, repeated or missing is counted, and reported on status.

  Connections: how many blocks feed the input. A run on files ends when they all have.
  Timeout: how long a round waits for its parts.

file_format: 1
