# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_simulated_usrp_sink
label: Simulated USRP Sink
category: '[TDD Calibration]/Simulation'
flags: [python]

parameters:
- id: rack
  label: Simulated USRP
  dtype: raw
  default: rack
  hide: part
- id: antennas
  label: Antennas
  dtype: int_vector
  default: '[0]'
- id: length_tag
  label: Length Tag
  dtype: string
  default: packet_len
  hide: part

inputs:
- domain: stream
  dtype: complex
  multiplicity: '${ __import__("gnuradio.tddcal").tddcal.editor.count_ports(lambda: [len(antennas)]) }'

outputs:
- id: async_msgs
  domain: message
  optional: true

asserts:
- ${ tddcal.editor.check_block() }
- >-
  ${ tddcal.editor.require(lambda: len(antennas) > 0,
  "Antennas is empty; list those of this sink") }

templates:
  imports: from gnuradio import tddcal
  make: tddcal.simulated_usrp_sink(${rack}, ${antennas}, ${length_tag})

documentation: |-
  Transmits on some antennas of a Simulated USRP, by the rules of the UHD USRP Sink.

  Tags count on input 0 only. tx_time is a tuple (uint64, double). With a Length Tag, samples outside a burst are dropped; with an empty one, tx_sob and tx_eob mark bursts and samples between them are sent too. Each late packet is dropped alone. Every antenna of the sink is deaf while it sends, even zeros.

  async_msgs reports burst_ack, time_error and underflow as UHD does.

file_format: 1
