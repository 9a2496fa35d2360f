# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_downlink_modulator
label: Downlink Modulator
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
  label: Antenna Ports
  dtype: enum
  default: array
  options: [separate, array]
  option_labels: [One per channel, One wire for all]
  hide: part

inputs:
- label: in
  domain: stream
  dtype: complex
  vlen: ${ link.fft_size }
  multiplicity: '${ __import__("gnuradio.tddcal").tddcal.editor.count_ports(lambda: [link.antennas], wiring) }'
- id: time
  domain: message
  hide: ${ timed != 'True' }

outputs:
- label: traffic
  domain: stream
  dtype: complex
  multiplicity: '${ __import__("gnuradio.tddcal").tddcal.editor.count_ports(lambda: [link.antennas], wiring) }'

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
    tddcal.slot_modulator(${link}, 'downlink', timed=${timed}, lead=${lead}, length_tag=${length_tag})

documentation: |-
  The inverse FFT and the cyclic prefix for all antennas. It puts one burst of the Precoder into the downlink slot of each period. Connect it to the traffic inputs of a periodic Pilot Scheduler with the same kind of output. A burst that would pass full scale is scaled down on all antennas alike.

  Lead: timed bursts follow a Device Clock on the time port, and leave up to this early. Give twice the Pilot Scheduler's lead.

file_format: 1
