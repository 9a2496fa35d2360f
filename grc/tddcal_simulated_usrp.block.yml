# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_simulated_usrp
label: Simulated USRP
category: '[TDD Calibration]/Simulation'
flags: [show_id, python]

parameters:
- id: schedule
  label: Schedule
  dtype: raw
  default: schedule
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
- id: dsp_offset
  label: DSP Offset (Hz)
  dtype: real
  default: '0'

value: ${ None }

templates:
  imports: from gnuradio import tddcal
  var_make: |-
    self.${id} = ${id} = tddcal.SimulatedUsrp(
        ${schedule}, ${ file if model == 'file' else repr(str(model)) }, ${carrier}, ${faults},
        dsp_offset=${dsp_offset}, snr_db=${snr_db}, seed=${seed}, **${chains})
  callbacks:
  - set_snr(${snr_db})
  - set_faults(${faults})

documentation: |-
  A rack of USRPs with one antenna on each TX/RX port. Name it in Simulated USRP Sinks and in one Simulated USRP Source to try a timed-burst flowgraph without hardware. Its clock never runs faster than real time.

  DSP Offset: the carrier minus the LO frequency. As on a USRP, this digital oscillator restarts with each burst, so give the Pilot Scheduler the same value.

  The other parameters are as in the Array Simulator.

file_format: 1
