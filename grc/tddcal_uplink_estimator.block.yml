# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_uplink_estimator
label: Uplink Estimator
category: '[TDD Calibration]/Link'
flags: [python]

parameters:
- id: link
  label: Link
  dtype: raw
  default: link
  hide: part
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
- label: rx
  domain: stream
  dtype: complex
  vlen: ${ link.fft_size }
  multiplicity: '${ __import__("gnuradio.tddcal").tddcal.editor.count_ports(lambda: [link.antennas], wiring) }'

outputs:
- id: channel
  domain: message

asserts:
- ${ tddcal.editor.check_block() }

templates:
  imports: from gnuradio import tddcal
  make: |-
    tddcal.uplink_estimator(${link}, ${length_tag})

documentation: |-
  Estimates every user's channel from a burst of uplink pilots, for the Precoder. It takes shifted OFDM vectors, from a Slot Demodulator or from your own FFT blocks. Do not put Apply Calibration before it: the Precoder applies f.

  Length Tag: marks the first vector of a burst on input 0. With an empty one, bursts follow each other.

file_format: 1
