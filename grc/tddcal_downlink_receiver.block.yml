# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_downlink_receiver
label: Downlink Receiver
category: '[TDD Calibration]/Link'
flags: [python]

parameters:
- id: link
  label: Link
  dtype: raw
  default: link
  hide: part
- id: expect_test_symbols
  label: Data
  dtype: enum
  default: 'False'
  options: ['False', 'True']
  option_labels: [Any QPSK, The link's test symbols]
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
- label: user
  domain: stream
  dtype: complex
  vlen: ${ link.fft_size }
  multiplicity: '${ __import__("gnuradio.tddcal").tddcal.editor.count_ports(lambda: [link.users], wiring) }'

outputs:
- id: symbols
  domain: message

asserts:
- ${ tddcal.editor.check_block() }

templates:
  imports: from gnuradio import tddcal
  make: |-
    tddcal.downlink_receiver(${link}, ${expect_test_symbols}, ${length_tag})

documentation: |-
  The users' receivers. Each equalises its downlink burst from its own pilot and QPSK decisions, and publishes the symbols as a PDU with user, evm_db, noise_db, checked_bits and bit_errors.

  Data: with link.get_test_symbols(user) at the transmitter, the EVM is against those and bit errors are counted. Otherwise the EVM is against the decisions, which flatters a failing link.

file_format: 1
