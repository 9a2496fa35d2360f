# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_crb_monitor
label: CRB Monitor
category: '[TDD Calibration]'
flags: [python]

parameters:
- id: max_phase_error_deg
  label: Max Error (deg)
  dtype: real
  default: '5'
- id: max_misfit_db
  label: Max Misfit (dB)
  dtype: real
  default: '3'
- id: bound
  label: Bound
  dtype: enum
  default: crb
  options: [crb, mcrb]
  option_labels: [Of the estimator in use, Mismatched CRB]
  hide: ${ 'part' if bound == 'crb' else 'none' }
- id: holdoff
  label: Holdoff (s)
  dtype: real
  default: '1'
  hide: part

inputs:
- id: estimate
  domain: message

outputs:
- id: report
  domain: message
  optional: true
- id: alarm
  domain: message
  optional: true

asserts:
- ${ tddcal.editor.check_block() }
- >-
  ${ tddcal.editor.require(lambda: max_phase_error_deg > 0,
  "Max Error is {max_phase_error_deg}; it must be positive") }
- >-
  ${ tddcal.editor.require(lambda: holdoff >= 0,
  "Holdoff is {holdoff}; it must not be negative") }

templates:
  imports: from gnuradio import tddcal
  make: tddcal.crb_monitor(${max_phase_error_deg}, ${max_misfit_db}, '${bound}', ${holdoff})
  callbacks:
  - set_max_phase_error_deg(${max_phase_error_deg})
  - set_max_misfit_db(${max_misfit_db})

documentation: |-
  Says how far each estimate can be trusted: every antenna's error in degrees and dB, the Cramer-Rao bound, and whether the model fits. A report also holds its estimate, so any block that takes one takes the other.

  Connect alarm to the Pilot Scheduler's trigger to ask for a new round.

  Max Error: the alarm goes off when an antenna's rms phase error is larger.
  Max Misfit: or when the residual is this far above the noise.
  Bound: the one that the report shows beside the error.
  Holdoff: while the alarm lasts, its message is repeated no more often than this.

file_format: 1
