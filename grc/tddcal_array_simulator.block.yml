# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_array_simulator
label: Array Simulator
category: '[TDD Calibration]/Simulation'
flags: [python, throttle]

parameters:
- id: schedule
  label: Schedule
  dtype: raw
  default: schedule
- id: wiring
  label: Antenna Ports
  dtype: enum
  default: separate
  options: [separate, array]
  option_labels: [One per channel, One wire for all]
  hide: part
- id: model
  label: Coupling
  dtype: enum
  default: rayleigh
  options: [rayleigh, line, panel, file]
  option_labels: [Rayleigh, Line, Panel, Touchstone file]
- id: file
  label: Touchstone File
  dtype: file_open
  default: ''
  hide: ${ 'none' if model == 'file' else 'all' }
- id: carrier
  label: Carrier (Hz)
  dtype: real
  default: 3.5e9
  hide: part
- id: snr_db
  label: SNR (dB)
  dtype: real
  default: '30'
- id: faults
  label: Faults
  dtype: raw
  default: '[]'
  hide: part
- id: seed
  label: Seed
  dtype: int
  default: '0'
  hide: part
- id: chains
  label: Chain Options
  dtype: raw
  default: 'dict(gain_spread=0.5, skew=2, echoes=2, echo_delay=2, echo_level=0.15, level_db=-10)'
  hide: part
- id: throttle
  label: Throttle (S/s)
  dtype: real
  default: schedule.sample_rate
  hide: part
- id: users
  label: Users
  dtype: int
  default: '0'
  hide: ${ 'none' if users else 'part' }

inputs:
- label: tx
  domain: stream
  dtype: complex
  multiplicity: '${ __import__("gnuradio.tddcal").tddcal.editor.count_ports(lambda: [schedule.antennas, users], wiring) }'

outputs:
- label: rx
  domain: stream
  dtype: complex
  multiplicity: '${ __import__("gnuradio.tddcal").tddcal.editor.count_ports(lambda: [schedule.antennas, users], wiring) }'

asserts:
- ${ tddcal.editor.check_block() }
- >-
  ${ tddcal.editor.require(lambda: users >= 0,
  "Users is {users}; it must not be negative") }

templates:
  imports: from gnuradio import tddcal
  make: |-
    tddcal.array_simulator(
        ${schedule}, ${ file if model == 'file' else repr(str(model)) }, ${carrier}, ${faults},
        users=${users}, snr_db=${snr_db}, seed=${seed}, **${chains})
    self.${id}.set_throttle(${throttle})
  callbacks:
  - set_throttle(${throttle})
  - set_snr(${snr_db})
  - set_faults(${faults})

documentation: |-
  Stands in for an array of radios that hear each other: one input per transmitter, one output per receiver. A receiver gives only noise while its own input is not zero. The output lines up with the input and is as long. Tags do not pass.

  Coupling: independent three-tap Rayleigh links, a line or a panel at half-wavelength spacing, or S parameters around the carrier.
  SNR: mean link power over the noise, on one subcarrier of one pilot slot. It may change while running.
  Faults: a list such as [tddcal.Fault('dead_transmitter', 3), tddcal.Fault('phase_jump', 1, 90)]. It may change while running. The arguments are the kind, the antenna (-1 for all) and the value. The kinds are dead_transmitter, deaf_receiver, jammed_link (dB, with source=), tone (dB, with frequency=), phase_jump (degrees), gain_jump (dB), drift (degrees per second), clipping (level), dc_offset (amplitude), frequency_offset and tx_frequency_offset (Hz), iq_image (dB), compression (saturation amplitude) and phase_noise (degrees rms).
  Chain Options: each transmit and receive chain has a gain within 1 +- gain_spread, any phase, a delay within +- skew samples, and echoes of amplitude echo_level up to echo_delay samples late. level_db sets how loud the receivers are.
  Users: further single-antenna radios, on the ports after the antennas.
  Antenna Ports: with One wire for all, port 0 carries the antennas and port 1 the users.
  Throttle: the most samples per second of wall time; 0 runs as fast as it can.

  true_f(frequencies) gives the answer that a calibration should find.

file_format: 1
