# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_calibrator
label: Calibrator
category: '[TDD Calibration]'
flags: [python]

parameters:
- id: method
  label: Method
  dtype: enum
  default: sbl
  options: [sbl, vb, ec-vb, amap, aml, em, rogalin, avalanche, argos]
  option_labels: [Whole band (SBL), VB, EC-VB, AMAP, AML, Penalised EM, Least squares (Rogalin), Avalanche, Argos]
- id: reference
  label: Reference
  dtype: int
  default: '0'
- id: live
  label: Backlog
  dtype: enum
  default: 'False'
  options: ['False', 'True']
  option_labels: [Solve all (files), Keep newest (radios)]
- id: track
  label: Combine Rounds
  dtype: enum
  default: 'True'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
  hide: ${ 'part' if track == 'True' else 'none' }
- id: expire
  label: If Rounds Stop
  dtype: enum
  default: 'True'
  options: ['True', 'False']
  option_labels: [Raise the alarm, Keep the result]
  hide: part
- id: threads
  label: Threads
  dtype: int
  default: '0'
  hide: part

inputs:
- id: observation
  domain: message
- id: invalidate
  domain: message
  optional: true

outputs:
- id: estimate
  domain: message
  optional: true

asserts:
- ${ tddcal.editor.check_block() }
- >-
  ${ tddcal.editor.require(lambda: reference >= 0,
  "Reference is {reference}; it must not be negative") }
- >-
  ${ tddcal.editor.require(lambda: threads >= 0,
  "Threads is {threads}; it must not be negative") }

templates:
  imports: from gnuradio import tddcal
  make: tddcal.calibrator('${method}', ${reference}, track=${track}, live=${live}, threads=${threads}, expire=${expire})

documentation: |-
  Estimates f = t / r on every subcarrier, with f[reference] = 1, from each observation. Multiply received samples by f, or divide transmitted ones by it; Apply Calibration does either.

  After a retune, a lost reference, a phase or gain step or any message on invalidate, the last estimate is published again, marked invalid. When periodic rounds stop or three in a row are dropped, it is published again with an alarm.

  Method: the whole-band estimator is the most accurate and needs no tuning. The others solve each subcarrier alone.
  Backlog: what to do when rounds come faster than they are solved. Solve all holds up the streams, which suits files and simulations. Keep newest skips and counts the older ones, so that a radio never overflows.
  Combine Rounds: adds up the rounds' information, follows slow drift, and restarts a chain that jumps.
  If Rounds Stop: keep the result where the Pilot Scheduler sends a fixed number of periodic rounds. Single rounds and rounds on demand never expire.
  Threads: 0 uses every core.

file_format: 1
