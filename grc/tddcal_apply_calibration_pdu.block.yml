# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_apply_calibration_pdu
label: Apply Calibration (PDU)
category: '[TDD Calibration]'
flags: [python]

parameters:
- id: antennas
  label: Antennas
  dtype: int
  default: schedule.antennas
- id: side
  label: Side
  dtype: enum
  default: receive
  options: [receive, transmit]
  option_labels: [Uplink estimates (multiply by f), Beam weights (divide by f)]
- id: frequencies
  label: Frequencies (Hz)
  dtype: raw
  default: schedule.frequencies
  hide: part
- id: mute
  label: Zeros If Uncalibrated
  dtype: bool
  default: 'False'
  hide: part
- id: setup
  label: Radio Setup
  dtype: raw
  default: tddcal.RadioSetup()
  hide: part

inputs:
- id: pdus
  domain: message
- id: estimate
  domain: message
- id: invalidate
  domain: message
  optional: true

outputs:
- id: pdus
  domain: message

templates:
  imports: from gnuradio import tddcal
  make: tddcal.apply_calibration(${antennas}, '${side}', 'pdus', ${frequencies}, setup=${setup}, mute_uncalibrated=${mute})

documentation: |-
  Apply Calibration for channel estimates or beam weights in PDUs. Each PDU holds one or more complex arrays of (subcarriers, antennas). It comes out corrected, and its metadata gains "calibrated", which is false while there is no calibration.

  Frequencies: those of your subcarriers, in baseband Hz. tddcal.fft_frequencies(size, rate, shifted) gives an FFT's.
  Radio Setup: such as tddcal.RadioSetup(carrier=3.5e9). A calibration made with another carrier, sample_rate, antenna_map, tx_gain_db or rx_gain_db is refused.

  A stale calibration or any message on invalidate withdraws the one in use.

file_format: 1
