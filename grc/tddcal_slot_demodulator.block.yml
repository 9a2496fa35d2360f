# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_slot_demodulator
label: Slot Demodulator
category: '[TDD Calibration]/Link'
flags: [python]

parameters:
- id: link
  label: Link
  dtype: raw
  default: link
  hide: part
- id: slot
  label: Slot
  dtype: enum
  default: uplink
  options: [uplink, downlink]
  option_labels: [Uplink (at the array), Downlink (at the users)]
- id: length_tag
  label: Length Tag
  dtype: string
  default: packet_len
  hide: part
- id: input_wiring
  label: Input Ports
  dtype: enum
  default: array
  options: [separate, array]
  option_labels: [One per channel, One wire for all]
  hide: part
- id: wiring
  label: Output Ports
  dtype: enum
  default: array
  options: [separate, array]
  option_labels: [One per channel, One wire for all]
  hide: part

inputs:
- label: rx
  domain: stream
  dtype: complex
  multiplicity: '${ __import__("gnuradio.tddcal").tddcal.editor.count_ports(lambda: [link.antennas if slot == "uplink" else link.users], input_wiring) }'

outputs:
- label: out
  domain: stream
  dtype: complex
  vlen: ${ link.fft_size }
  multiplicity: '${ __import__("gnuradio.tddcal").tddcal.editor.count_ports(lambda: [link.antennas if slot == "uplink" else link.users], wiring) }'

asserts:
- ${ tddcal.editor.check_block() }
- >-
  ${ tddcal.editor.require(lambda: link.get_slot_start('downlink')) }

templates:
  imports: from gnuradio import tddcal
  make: |-
    tddcal.slot_demodulator(${link}, '${slot}', ${length_tag})

documentation: |-
  Cuts one slot per period out of the received streams, finds its symbol timing, and gives a tagged burst of shifted OFDM vectors per channel. Periods are counted on the radio's rx_time, or else from the first sample. The latency must be under half an FFT. A slot with lost samples is dropped.

file_format: 1
