# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_simulated_usrp_source
label: Simulated USRP Source
category: '[TDD Calibration]/Simulation'
flags: [python, throttle]

parameters:
- id: rack
  label: Simulated USRP
  dtype: raw
  default: rack
- id: antennas
  label: Antennas
  dtype: int
  default: schedule.antennas
- id: wiring
  label: Antenna Ports
  dtype: enum
  default: separate
  options: [separate, array]
  option_labels: [One per channel, One wire for all]
  hide: part

outputs:
- domain: stream
  dtype: complex
  multiplicity: '${ __import__("gnuradio.tddcal").tddcal.editor.count_ports(lambda: [antennas], wiring) }'

asserts:
- ${ tddcal.editor.check_block() }
- >-
  ${ tddcal.editor.require(lambda: antennas >= 2,
  "Antennas is {antennas}; it must be at least 2") }

templates:
  imports: from gnuradio import tddcal
  make: tddcal.simulated_usrp_source(${rack})

documentation: |-
  Receives on every antenna of a Simulated USRP. Like the UHD USRP Source, it tags rx_time, rx_rate and rx_freq on each channel at the start, after an overflow and after a retune. It ends once all the rack's sinks have ended.

  Antennas: the number of outputs, which must be that of the rack.

file_format: 1
