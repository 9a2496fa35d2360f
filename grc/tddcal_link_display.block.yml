# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_link_display
label: QT GUI Link Display
category: '[TDD Calibration]/Link'
flags: [python, need_qt_gui]

parameters:
- id: link
  label: Link
  dtype: raw
  default: link
  hide: part
- id: interval
  label: Update Period (s)
  dtype: real
  default: '0.5'
  hide: part
- id: gui_hint
  label: GUI Hint
  dtype: gui_hint
  hide: part

inputs:
- id: symbols
  domain: message
- id: prediction
  domain: message
  optional: true

asserts:
- ${ tddcal.editor.check_block() }
- >-
  ${ tddcal.editor.require(lambda: interval > 0,
  "Update Period is {interval}; it must be positive") }

templates:
  imports: from gnuradio import tddcal
  make: |-
    tddcal.link_display(${link}, ${interval})
    ${gui_hint() % ('self.%s.widget' % id)}

documentation: |-
  Shows the users' constellations, and each user's measured EVM beside the predicted one. The prediction is the sum of the user's noise and the interference that the Precoder expects from the errors of the calibration and of the uplink estimate. A measured EVM well above it means that something else is wrong.

file_format: 1
