# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_simulated_user
label: Simulated User
category: '[TDD Calibration]/Deprecated'
flags: [python]

parameters:
- id: schedule
  label: Schedule
  dtype: raw
  default: schedule
  hide: part
- id: array
  label: Array Simulator ID
  dtype: name
  default: array
- id: users
  label: Users
  dtype: int
  default: '4'
- id: snr_db
  label: SNR (dB)
  dtype: real
  default: '20'

inputs:
- domain: stream
  dtype: complex
  vlen: ${ schedule.subcarriers }
  multiplicity: '${ __import__("gnuradio.tddcal").tddcal.editor.count_ports(lambda: [schedule.antennas]) }'

outputs:
- domain: stream
  dtype: complex
  vlen: ${ schedule.subcarriers }

asserts:
- ${ tddcal.editor.check_block() }
- >-
  ${ tddcal.editor.require(lambda: 1 <= users <= schedule.antennas,
  "Users is {users}; it must be from 1 to the number of antennas") }

templates:
  imports: from gnuradio import tddcal
  make: 'tddcal.simulated_user(${schedule}, lambda: self.${array}, ${users}, ${snr_db})'

documentation: |-
  Deprecated: use the blocks under Link.

  The far end of a Simulated Precoder's downlink. It sends one OFDM vector per antenna through the true transmit chains of an Array Simulator and the first user's channel, adds noise, and gives that user's equalised symbols.

  Users: as in the precoder.
  SNR: what the user would have if one antenna sent all the power.

file_format: 1
