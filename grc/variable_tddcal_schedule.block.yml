# SPDX-License-Identifier: GPL-3.0-or-later
id: variable_tddcal_schedule
label: TDD Calibration Schedule
category: '[TDD Calibration]'
flags: [show_id, python]

parameters:
- id: grouping
  label: Groups
  dtype: enum
  default: single
  options: [single, argos, orthogonal, avalanche, fewest, fewest-interleaved, given, file]
  option_labels: [One antenna per slot, Argos star, Equal orthogonal groups, Avalanche, Fewest slots, Fewest slots interleaved, Given groups, From a schedule file]
- id: file
  label: File
  dtype: file_open
  default: schedule.json
  hide: ${ 'none' if grouping == 'file' else 'all' }
- id: antennas
  label: Antennas
  dtype: int
  default: '4'
  hide: ${ 'all' if grouping in ('given', 'file') else 'none' }
- id: group_size
  label: Group Size
  dtype: int
  default: '0'
  hide: ${ 'none' if grouping == 'orthogonal' else 'all' }
- id: groups
  label: Members
  dtype: raw
  default: '[[0, 1], [2, 3]]'
  hide: ${ 'none' if grouping == 'given' else 'all' }
- id: pilots
  label: Pilots
  dtype: raw
  default: None
  hide: ${ 'part' if grouping == 'given' else 'all' }
- id: sample_rate
  label: Sample Rate
  dtype: real
  default: samp_rate
  hide: ${ 'all' if grouping == 'file' else 'none' }
- id: period
  label: Period (s)
  dtype: real
  default: '0'
  hide: ${ 'all' if grouping == 'file' else 'none' }
- id: amplitude
  label: Peak Amplitude
  dtype: real
  default: '0.5'
  hide: ${ 'all' if grouping == 'file' else 'none' }
- id: repetitions
  label: Repetitions
  dtype: int
  default: '1'
  hide: ${ 'all' if grouping == 'file' else 'part' }
- id: fft_size
  label: FFT Size
  category: Waveform
  dtype: int
  default: '512'
  hide: ${ 'all' if grouping == 'file' else 'part' }
- id: subcarriers
  label: Subcarriers
  category: Waveform
  dtype: int
  default: '0'
  hide: ${ 'all' if grouping == 'file' else 'part' }
- id: cyclic_prefix
  label: Cyclic Prefix
  category: Waveform
  dtype: int
  default: '0'
  hide: ${ 'all' if grouping == 'file' else 'part' }
- id: guard
  label: Guard
  category: Waveform
  dtype: int
  default: '256'
  hide: ${ 'all' if grouping == 'file' else 'part' }
- id: check_slots
  label: Check Slots
  category: Waveform
  dtype: int
  default: '0'
  hide: ${ 'all' if grouping == 'file' else 'part' }

# GRC evaluates this for the editor, and var_make for the generated program.
value: >-
  ${ tddcal.editor.make_value(tddcal.Schedule.load, file) if grouping == 'file' else
  tddcal.editor.make_value(tddcal.Schedule,
  sample_rate=sample_rate, period=period, amplitude=amplitude, repetitions=repetitions,
  fft_size=fft_size, subcarriers=subcarriers, cyclic_prefix=cyclic_prefix, guard=guard,
  check_slots=check_slots, **(dict(groups=groups, pilots=pilots) if grouping == 'given' else
  dict(antennas=antennas, grouping=str(grouping), group_size=group_size))) }

templates:
  imports: from gnuradio import tddcal
  var_make: |-
    % if grouping == 'file':
    self.${id} = ${id} = tddcal.Schedule.load(${file})
    % else:
    self.${id} = ${id} = tddcal.Schedule(
    % if grouping == 'given':
        groups=${groups}, pilots=${pilots},
    % else:
        ${antennas}, grouping='${grouping}', group_size=${group_size},
    % endif
        sample_rate=${sample_rate}, period=${period}, amplitude=${amplitude},
        repetitions=${repetitions}, fft_size=${fft_size}, subcarriers=${subcarriers},
        cyclic_prefix=${cyclic_prefix}, guard=${guard}, check_slots=${check_slots})
    % endif

documentation: |-
  Who sends what, and when. Define it once, name it schedule, and every other block takes it. Its attributes can drive other parameters: schedule.antennas, schedule.sample_rate, schedule.round_length.

  Groups: which antennas transmit together. One antenna per slot is the most accurate; the presets with fewer slots trade accuracy for airtime. A schedule file comes from tddcal plan or tddcal pilots.
  Group Size: 0 makes four groups.
  Members, Pilots: a list of lists of antennas, and one (antennas, slots) matrix per group; None gives orthogonal pilots.
  Period: seconds from one round to the next; 0 sends them back to back.
  Peak Amplitude: the largest sample, where 1 is full scale.
  Repetitions: symbol pairs per slot. Twice as many give 3 dB more SNR.

  Lengths are in samples, and 0 chooses the value in brackets.
  Subcarriers: half on each side of DC (25/32 of the FFT size).
  Cyclic Prefix: 5/8 of it is the longest echo (a quarter of the FFT size).
  Guard: silence between bursts. It must hold the settling pad, and the difference in delay between transmitters.
  Check Slots: groups that transmit again at the end, to show lost samples and drift (4).

file_format: 1
