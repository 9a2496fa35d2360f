# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_device_clock
label: Device Clock
category: '[TDD Calibration]'
flags: [python]

parameters:
- id: sample_rate
  label: Sample Rate
  dtype: real
  default: schedule.sample_rate

inputs:
- domain: stream
  dtype: complex

outputs:
- id: time
  domain: message
- id: restart
  domain: message
  optional: true

asserts:
- ${ tddcal.editor.check_block() }
- >-
  ${ tddcal.editor.require(lambda: sample_rate > 0,
  "Sample Rate is {sample_rate}; it must be positive") }

templates:
  imports: from gnuradio import tddcal
  make: tddcal.device_clock(${sample_rate})

documentation: |-
  Tells a Pilot Scheduler with timed bursts what time the radios have. Connect any one channel of the USRP source to it, and its time port to the scheduler's.

  It counts samples from the latest rx_time tag, and publishes a tuple (seconds, fraction) up to once a millisecond.

  An overflow restarts a USRP's digital oscillator, which moves f if the array has several sources and a DSP offset. In that case give each source a Device Clock, and connect its restart port to the Signal Stacker's invalidate port.

file_format: 1
