# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_calibration_source
label: Calibration Source
category: '[TDD Calibration]'
flags: [python]

parameters:
- id: file
  label: File
  dtype: file_open
  default: calibration.json
- id: follow
  label: After Publishing
  dtype: enum
  default: 'False'
  options: ['False', 'True']
  option_labels: [End, Follow the radio]
- id: sample_rate
  label: Sample Rate
  category: Radio Setup
  dtype: real
  default: '0'
  hide: ${ 'none' if sample_rate else 'part' }
- id: carrier
  label: Carrier (Hz)
  category: Radio Setup
  dtype: real
  default: '0'
  hide: ${ 'none' if carrier else 'part' }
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
- id: observation
  domain: message
  optional: true
  hide: ${ follow != 'True' }
- id: invalidate
  domain: message
  optional: true
  hide: ${ follow != 'True' }
- id: reload
  domain: message
  optional: true
  hide: ${ follow != 'True' }

outputs:
- id: estimate
  domain: message

templates:
  imports: from gnuradio import tddcal
  make: |-
    tddcal.calibration_source(${file}, tddcal.RadioSetup(
        ${carrier} or None, ${sample_rate} or None, ${antenna_map}, ${tx_gain_db}, ${rx_gain_db}),
        follow=${follow})

documentation: |-
  Publishes a saved calibration when the flowgraph starts. One that was made with another carrier, rate, antenna map or gain than those under Radio Setup is refused; what is 0 or empty there is not compared. From a table of calibrations, Radio Setup selects the entry.

  After Publishing: End lets a run on files finish, and also ends the message-only blocks that it feeds. Follow the radio keeps the block running, with three inputs:
  observation, from a Signal Stacker: checks the calibration against the pilots, and withdraws it if they contradict it, after a retune, or if the stream's setup differs.
  invalidate: any message withdraws it.
  reload: any message reads the file again.

file_format: 1
