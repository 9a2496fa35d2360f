# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_precoder
label: Precoder
category: '[TDD Calibration]/Link'
flags: [python]

parameters:
- id: link
  label: Link
  dtype: raw
  default: link
  hide: part
- id: method
  label: Method
  dtype: enum
  default: zf
  options: [mr, zf, rzf]
  option_labels: [Maximum ratio, Zero-forcing, Regularised zero-forcing]
- id: snr_db
  label: User SNR (dB)
  dtype: real
  default: '20'
  hide: ${ 'none' if method == 'rzf' else 'all' }
- id: max_rms
  label: Max Antenna RMS
  dtype: real_vector
  default: '0.2'
- id: use_calibration
  label: Use Calibration
  dtype: bool
  default: 'True'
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
- label: user
  domain: stream
  dtype: complex
  vlen: ${ link.fft_size }
  multiplicity: '${ __import__("gnuradio.tddcal").tddcal.editor.count_ports(lambda: [link.users]) }'
- id: channel
  domain: message
- id: estimate
  domain: message
- id: invalidate
  domain: message
  optional: true

outputs:
- label: tx
  domain: stream
  dtype: complex
  vlen: ${ link.fft_size }
  multiplicity: '${ __import__("gnuradio.tddcal").tddcal.editor.count_ports(lambda: [link.antennas], wiring) }'
- id: prediction
  domain: message
  optional: true

asserts:
- ${ tddcal.editor.check_block() }
- >-
  ${ tddcal.editor.require(lambda: len(max_rms) in (1, link.antennas) and min(max_rms) > 0,
  "Max Antenna RMS is {max_rms}; give one positive value, or one per antenna") }
- >-
  ${ tddcal.editor.require(lambda: abs(snr_db) <= 100,
  "User SNR is {snr_db}; it must be from -100 to 100") }

templates:
  imports: from gnuradio import tddcal
  make: |-
    tddcal.precoder(
        ${link}, '${method}', snr_db=${snr_db}, max_rms=${max_rms}, length_tag=${length_tag},
        setup=tddcal.RadioSetup(${carrier} or None, None, ${antenna_map}, ${tx_gain_db}, ${rx_gain_db}))
    self.${id}.set_use_calibration(${use_calibration})
  callbacks:
  - set_use_calibration(${use_calibration})

documentation: |-
  Precodes one stream of shifted OFDM vectors per user, as an OFDM Carrier Allocator gives them, into one per antenna. It takes the Uplink Estimator's channel and the calibration, and sends zeros while it lacks either. Unusable antennas are left out. Do not add Apply Calibration.

  User SNR: what a user would have if one antenna sent all the power. It sets the regularisation.
  Max Antenna RMS: for unit-power symbols after an unscaled inverse FFT, where 1 is full scale. One value, or one per antenna.
  Use Calibration: False precodes as if f were 1, for comparison. It may change while running.
  Length Tag: new weights start only at an item of input 0 with this tag. With an empty one they start at once.
  Radio Setup: a calibration that was made with another is refused. 0 or an empty list is not compared.

  The prediction port gives each user's expected interference, for the Link Display.

file_format: 1
