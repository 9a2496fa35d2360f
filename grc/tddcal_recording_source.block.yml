# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_recording_source
label: Recording Source
category: '[TDD Calibration]'
flags: [python]

parameters:
- id: form
  label: Files
  dtype: enum
  default: one
  options: [one, several]
  option_labels: [One name, One per channel]
  hide: part
- id: file
  label: File
  dtype: file_open
  default: ''
  hide: ${ 'none' if form == 'one' else 'all' }
- id: files
  label: File List
  dtype: raw
  default: '[]'
  hide: ${ 'all' if form == 'one' else 'none' }
- id: channels
  label: Channels
  dtype: int
  default: schedule.antennas
- id: sample_rate
  label: Sample Rate
  dtype: real
  default: schedule.sample_rate
- id: datatype
  label: Raw Datatype
  dtype: string
  default: cf32
  options: [cf32, cf64, ci32, ci16, ci8, cu8]
  hide: part
- id: schedule
  label: Schedule
  dtype: raw
  default: None
  hide: part
- id: wiring
  label: Antenna Ports
  dtype: enum
  default: separate
  options: [separate, array]
  option_labels: [One per channel, One wire for all]
  hide: part

outputs:
- label: out
  domain: stream
  dtype: complex
  multiplicity: '${ __import__("gnuradio.tddcal").tddcal.editor.count_ports(lambda: [channels], wiring) }'

asserts:
- ${ tddcal.editor.check_block() }
- >-
  ${ tddcal.editor.require(lambda: channels >= 1,
  "Channels is {channels}; it must be at least 1") }
- >-
  ${ tddcal.editor.require(lambda: sample_rate > 0,
  "Sample Rate is {sample_rate}; it must be positive") }

templates:
  imports: from gnuradio import tddcal
  make: tddcal.recording_source(${ file if form == 'one' else files }, ${channels}, ${sample_rate}, ${datatype}, ${schedule})

documentation: |-
  Plays a multi-channel recording once, as fast as the flowgraph takes it, and then ends the run. It reads what `tddcal calibrate` reads.

  File: a SigMF recording (either file or the stem), collection or archive, a file_meta_sink file, or an interleaved raw file.
  File List: a Python list of such names, in antenna order.
  Channels, Sample Rate: a recording that states other values is refused.
  Raw Datatype: of files without metadata. Integers are scaled to a full scale of 1.
  Schedule: optional. With it, several SigMF files are aligned by their core:datetime where the pilots confirm it.

  Like a USRP source, it tags rx_time, rx_rate and rx_freq at the start and after every gap, so the Signal Stacker drops the rounds that a gap damaged. What one channel lost is skipped on all.

file_format: 1
