# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_signal_stacker
label: Signal Stacker
category: '[TDD Calibration]'
flags: [python]

parameters:
- id: schedule
  label: Schedule
  dtype: raw
  default: schedule
- id: receivers
  label: Receivers
  dtype: raw
  default: '[]'
  hide: ${ 'none' if receivers else 'part' }
- id: use_time
  label: Time Tags
  dtype: enum
  default: 'True'
  options: ['True', 'False']
  option_labels: [Use, Ignore]
  hide: part
- id: full_scale
  label: Full Scale
  dtype: real
  default: '0'
  hide: part
- id: max_skew
  label: Max Skew
  dtype: int
  default: '0'
  hide: part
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
- id: wiring
  label: Antenna Ports
  dtype: enum
  default: separate
  options: [separate, array]
  option_labels: [One per channel, One wire for all]
  hide: part

inputs:
- label: rx
  domain: stream
  dtype: complex
  multiplicity: '${ __import__("gnuradio.tddcal").tddcal.editor.count_ports(lambda: [len(receivers) or schedule.antennas], wiring) }'
- id: invalidate
  domain: message
  optional: true

outputs:
- id: observation
  domain: message
  optional: true
- id: status
  domain: message
  optional: true

asserts:
- ${ tddcal.editor.check_block() }
- >-
  ${ tddcal.editor.require(lambda: len(set(receivers) & set(range(schedule.antennas))) == len(receivers),
  "Receivers is {receivers}; it must list different antennas of the schedule") }
- >-
  ${ tddcal.editor.require(lambda: 0 <= max_skew <= schedule.round_length // 2,
  "Max Skew is {max_skew}; it must be from 0 to half a round") }
- >-
  ${ tddcal.editor.require(lambda: full_scale >= 0,
  "Full Scale is {full_scale}; it must not be negative") }

templates:
  imports: from gnuradio import tddcal
  make: |-
    tddcal.signal_stacker(
        ${schedule}, receivers=${receivers}, use_time=${use_time}, full_scale=${full_scale},
        max_skew=${max_skew}, setup=tddcal.RadioSetup(
            ${carrier} or None, None, ${antenna_map}, ${tx_gain_db}, ${rx_gain_db}))

documentation: |-
  Finds the schedule's rounds in the received streams, and publishes each undamaged one as an observation for the Calibrator. The status port says what became of every round, with its levels.

  A retune, a rate change or a restart of the radio makes the calibration stale. So does any message on invalidate: send one after changing a gain, which radios do not tag.

  Receivers: the antenna on each input, if this host has only some. Send the observations of all hosts to a Merge.
  Time Tags: rx_time lines up sources that start apart, and shows overflows. Ignore it if the driver makes it up, as some Soapy drivers do.
  Full Scale: an I or Q this large is clipped; 1 for UHD and Soapy. With 0, clipping is recognised by its flat tops.
  Max Skew: how many samples apart the channels may be after the time tags; 0 is half a round, up to 32768.
  Radio Setup: saved with the calibration, and compared when it is loaded. Give one name and gain per antenna, or none. An rx_freq tag replaces the carrier.

file_format: 1
