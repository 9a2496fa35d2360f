# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_user_pilots
label: User Pilots
category: '[TDD Calibration]/Link'
flags: [python]

parameters:
- id: link
  label: Link
  dtype: raw
  default: link
  hide: part
- id: timed
  label: Output
  dtype: enum
  default: 'False'
  options: ['False', 'True']
  option_labels: [Continuous streams, Timed bursts]
- id: lead
  label: Lead (s)
  dtype: real
  default: '0.2'
  hide: ${ 'none' if timed == 'True' else 'all' }
- id: length_tag
  label: Length Tag
  dtype: string
  default: packet_len
  hide: part
- id: wiring
  label: User Ports
  dtype: enum
  default: array
  options: [separate, array]
  option_labels: [One per channel, One wire for all]
  hide: part

inputs:
- id: time
  domain: message
  hide: ${ timed != 'True' }

outputs:
- label: tx
  domain: stream
  dtype: complex
  multiplicity: '${ __import__("gnuradio.tddcal").tddcal.editor.count_ports(lambda: [link.users], wiring) }'

asserts:
- ${ tddcal.editor.check_block() }
- >-
  ${ tddcal.editor.require(lambda: link.get_slot_start('downlink')) }
- >-
  ${ tddcal.editor.require(lambda: 0.004 <= lead <= 20,
  "Lead is {lead}; it must be from 0.004 to 20") }

templates:
  imports: from gnuradio import tddcal
  make: |-
    tddcal.slot_modulator(${link}, 'uplink', timed=${timed}, lead=${lead}, length_tag=${length_tag})

documentation: |-
  The users' transmitters: each output sends that user's pilots in the uplink slot of each period.

  Output: continuous streams suit the Array Simulator. Timed bursts go to one USRP sink per user, and follow a Device Clock on the time port.
  Lead: a timed burst leaves between half this and this long before its time.

file_format: 1
