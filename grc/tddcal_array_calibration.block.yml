# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_array_calibration
label: Array Calibration
category: '[TDD Calibration]'
flags: [python]

parameters:
- id: schedule
  label: Schedule
  dtype: raw
  default: schedule
- id: file
  label: Save To
  dtype: file_save
  default: calibration.json
- id: table_file
  label: Table File
  dtype: file_save
  default: ''
  hide: ${ 'none' if table_file else 'part' }
- id: history_directory
  label: History Directory
  dtype: string
  default: ''
  hide: ${ 'none' if history_directory else 'part' }
- id: reference
  label: Reference
  dtype: int
  default: '0'
  hide: part
- id: max_phase_error_deg
  label: Max Error (deg)
  dtype: real
  default: '5'
- id: live
  label: Backlog
  dtype: enum
  default: 'True'
  options: ['True', 'False']
  option_labels: [Keep newest (radios), Solve all (files)]
  hide: part
- id: use_time
  label: Time Tags
  dtype: enum
  default: 'True'
  options: ['True', 'False']
  option_labels: [Use, Ignore]
  hide: part
- id: full_scale
  label: Full Scale
  dtype: real
  default: '0'
  hide: part
- id: wiring
  label: Antenna Ports
  dtype: enum
  default: array
  options: [separate, array]
  option_labels: [One per channel, One wire for all]
  hide: part
- id: carrier
  label: Carrier (Hz)
  category: Radio Setup
  dtype: real
  default: '0'
  hide: part
- id: antenna_map
  label: Antenna Names
  category: Radio Setup
  dtype: raw
  default: '[]'
  hide: part
- id: tx_gain_db
  label: TX Gains (dB)
  category: Radio Setup
  dtype: raw
  default: '[]'
  hide: part
- id: rx_gain_db
  label: RX Gains (dB)
  category: Radio Setup
  dtype: raw
  default: '[]'
  hide: part

inputs:
- label: rx
  domain: stream
  dtype: complex
  multiplicity: '${ __import__("gnuradio.tddcal").tddcal.editor.count_ports(lambda: [schedule.antennas], wiring) }'
- id: invalidate
  domain: message
  optional: true

outputs:
- id: report
  domain: message
  optional: true
- id: estimate
  domain: message
  optional: true
- id: alarm
  domain: message
  optional: true
- id: status
  domain: message
  optional: true

asserts:
- ${ tddcal.editor.check_block() }
- >-
  ${ tddcal.editor.require(lambda: 0 <= reference < schedule.antennas,
  "Reference is {reference}; it must be an antenna of the schedule") }
- >-
  ${ tddcal.editor.require(lambda: max_phase_error_deg > 0,
  "Max Error is {max_phase_error_deg}; it must be positive") }
- >-
  ${ tddcal.editor.require(lambda: full_scale >= 0,
  "Full Scale is {full_scale}; it must not be negative") }

templates:
  imports: from gnuradio import tddcal
  make: |-
    tddcal.array_calibration(
        ${schedule}, ${file}, reference=${reference}, live=${live}, use_time=${use_time},
        max_phase_error_deg=${max_phase_error_deg}, full_scale=${full_scale},
        table_file=${table_file}, history_directory=${history_directory},
        setup=tddcal.RadioSetup(${carrier} or None, None, ${antenna_map}, ${tx_gain_db}, ${rx_gain_db}))
  callbacks:
  - set_max_phase_error_deg(${max_phase_error_deg})

documentation: |-
  From the radios' received streams to a monitored, saved calibration: a Signal Stacker, a Calibrator, a Calibration Table, a CRB Monitor and a Calibration Sink in one block. Those blocks describe the parameters and the ports, and offer more options. Give it the streams as they leave the radios, before any Apply Calibration.

  Save To: keeps the newest good calibration; empty for no file.
  Table File: keeps one calibration per carrier, rate and gains; empty for none.
  History Directory: gets a calibration every 10 minutes, for tddcal compare; empty for none.
  Antenna Ports: choose One per channel for a UHD or Soapy source.

file_format: 1
