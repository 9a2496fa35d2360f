# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_apply_calibration
label: Apply Calibration
category: '[TDD Calibration]'
flags: [python]

parameters:
- id: antennas
  label: Antennas
  dtype: int
  default: schedule.antennas
  hide: part
- id: side
  label: Side
  dtype: enum
  default: transmit
  options: [transmit, receive]
  option_labels: [Transmit (divide by f), Receive (multiply by f)]
- id: mode
  label: Data
  dtype: enum
  default: stream
  options: [stream, vectors]
  option_labels: [Samples, OFDM vectors]
- id: delay
  label: Delay (samples)
  dtype: int
  default: '256'
  hide: ${ 'none' if mode == 'stream' else 'all' }
- id: grid
  label: Subcarriers
  dtype: enum
  default: natural
  options: [natural, shifted, listed]
  option_labels: ['FFT, DC first', 'FFT, shifted', Listed]
  hide: ${ 'all' if mode == 'stream' else 'part' }
- id: fft_size
  label: FFT Size
  dtype: int
  default: '1024'
  hide: ${ 'all' if mode == 'stream' or grid == 'listed' else 'none' }
- id: frequencies
  label: Frequencies (Hz)
  dtype: raw
  default: '[]'
  hide: ${ 'part' if mode != 'stream' and grid == 'listed' else 'all' }
- id: mute
  label: Uncalibrated
  dtype: enum
  default: 'False'
  options: ['False', 'True']
  option_labels: [Pass, Mute]
  hide: part
- id: use_time
  label: Time Tags
  dtype: enum
  default: 'True'
  options: ['True', 'False']
  option_labels: [Use, Ignore]
  hide: part
- id: sample_rate
  label: Sample Rate
  dtype: real
  default: schedule.sample_rate
  hide: part
- id: carrier
  label: Carrier (Hz)
  dtype: real
  default: '0'
  hide: part
  category: Radio Setup
- id: antenna_map
  label: Antenna Names
  dtype: raw
  default: '[]'
  hide: part
  category: Radio Setup
- id: tx_gain_db
  label: Transmit Gains (dB)
  dtype: raw
  default: '[]'
  hide: part
  category: Radio Setup
- id: rx_gain_db
  label: Receive Gains (dB)
  dtype: raw
  default: '[]'
  hide: part
  category: Radio Setup
- id: wiring
  label: Antenna Ports
  dtype: enum
  default: separate
  options: [separate, array]
  option_labels: [One per channel, One wire for all]
  hide: part

inputs:
- domain: stream
  dtype: complex
  vlen: ${ 1 if mode == 'stream' else max(len(frequencies), 1) if grid == 'listed' else fft_size }
  multiplicity: '${ __import__("gnuradio.tddcal").tddcal.editor.count_ports(lambda: [antennas], wiring) }'
- id: estimate
  domain: message
- id: invalidate
  domain: message
  optional: true

outputs:
- domain: stream
  dtype: complex
  vlen: ${ 1 if mode == 'stream' else max(len(frequencies), 1) if grid == 'listed' else fft_size }
  multiplicity: '${ __import__("gnuradio.tddcal").tddcal.editor.count_ports(lambda: [antennas], wiring) }'

asserts:
- ${ tddcal.editor.check_block() }
- >-
  ${ tddcal.editor.require(lambda: 2 <= antennas <= 1024,
  "Antennas is {antennas}; it must be from 2 to 1024") }
- >-
  ${ tddcal.editor.require(lambda: 0 <= delay <= 8192,
  "Delay is {delay}; it must be from 0 to 8192") }
- >-
  ${ tddcal.editor.require(lambda: mode == 'stream' or (len(frequencies) if grid == 'listed' else fft_size) > 0,
  "There are no subcarriers; give Frequencies or a positive FFT Size") }

templates:
  imports: from gnuradio import tddcal
  make: |-
    tddcal.apply_calibration(
        ${antennas}, '${side}', '${mode}',
    % if mode == 'stream':
        delay=${delay},
    % elif grid == 'listed':
        ${frequencies},
    % else:
        tddcal.fft_frequencies(${fft_size}, ${sample_rate}, ${grid == 'shifted'}),
    % endif
        setup=tddcal.RadioSetup(${carrier} or None, ${sample_rate}, ${antenna_map}, ${tx_gain_db}, ${rx_gain_db}),
        mute_uncalibrated=${mute}, use_time=${use_time})

documentation: |-
  Applies the latest calibration on the estimate port to your data. Correct one side only: divide what you transmit by f, or multiply what you receive by f.

  Data: Samples go through a filter per antenna, and all come out Delay samples late. OFDM vectors hold one symbol per item.
  Delay: the filters reach this far either way. It must cover the chains' skew and echoes, or the calibration is refused.
  Subcarriers: your own grid, onto which f is interpolated.
  Uncalibrated: what happens before the first calibration, and after one is withdrawn.
  Time Tags: as in the Signal Stacker. On the receive side, rx_time corrects sources that start a fraction of a sample apart.
  Radio Setup: a calibration made with another carrier, rate, antenna map or gains is refused. 0 or an empty list is not compared.

  All antennas switch on the same item, which gets a "calibrated" tag. Unusable antennas are muted. On the transmit side, one common gain keeps every correction at or under 1, and a sample that would still pass full scale is scaled down on all antennas alike.

  A stale calibration, an rx_freq, tx_freq or rx_rate tag with another value on any input, or any message on invalidate withdraws the calibration in use.

file_format: 1
