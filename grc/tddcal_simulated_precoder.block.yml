# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_simulated_precoder
label: Simulated Precoder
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

outputs:
- domain: stream
  dtype: complex
  vlen: ${ schedule.subcarriers }
  multiplicity: '${ __import__("gnuradio.tddcal").tddcal.editor.count_ports(lambda: [schedule.antennas]) }'

asserts:
- ${ tddcal.editor.check_block() }
- >-
  ${ tddcal.editor.require(lambda: 1 <= users <= schedule.antennas,
  "Users is {users}; it must be from 1 to the number of antennas") }

templates:
  imports: from gnuradio import tddcal
  make: 'tddcal.simulated_precoder(${schedule}, lambda: self.${array}, ${users})'

documentation: |-
  Deprecated: use the blocks under Link.

  Stands in for a base station's beamformer. It measures the uplink of some Rayleigh users through the receive chains of an Array Simulator, and zero-forces QPSK to them as if that were the downlink. So the beams work only after Apply Calibration on the transmit side.

  Each output gives up to 20 OFDM vectors a second, on the schedule's subcarriers.

file_format: 1
