# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_calibration_display
label: QT GUI Calibration Display
category: '[TDD Calibration]'
flags: [python, need_qt_gui]

parameters:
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
- id: report
  domain: message

asserts:
- ${ tddcal.editor.check_block() }
- >-
  ${ tddcal.editor.require(lambda: interval > 0,
  "Update Period is {interval}; it must be positive") }

templates:
  imports: from gnuradio import tddcal
  make: |-
    tddcal.calibration_display(${interval})
    ${gui_hint() % ('self.%s.widget' % id)}

documentation: |-
  Shows the newest report of a CRB Monitor. It also takes a Calibrator's estimate, which it judges with the default limits.

  The banner is green while the calibration is good. It turns red with the alarm, and gives the reasons; rest the pointer on it for all of them.
  Phase (at the carrier) and gain (mean over the band) of f = t / r are drawn per antenna, with rms error bars. The third plot compares each antenna's phase error with the bound. Unusable antennas are shaded red.
  The map shows the SNR of every link. A dark row is a deaf receiver, and a dark column a dead transmitter.
  The drift plot shows each antenna's phase change over time, and the line under the banner how long ago the last round was used.

file_format: 1
