# SPDX-License-Identifier: GPL-3.0-or-later
id: variable_tddcal_link
label: TDD Link
category: '[TDD Calibration]/Link'
flags: [show_id, python]

parameters:
- id: schedule
  label: Schedule
  dtype: raw
  default: schedule
  hide: part
- id: users
  label: Users
  dtype: int
  default: '2'
- id: fft_size
  label: FFT Size
  dtype: int
  default: '256'
- id: cyclic_prefix
  label: Cyclic Prefix
  dtype: int
  default: '0'
  hide: part
- id: carriers
  label: Occupied Carriers
  dtype: raw
  default: '[]'
  hide: part
- id: pilot_symbols
  label: Uplink Symbols
  dtype: int
  default: '0'
  hide: part
- id: data_symbols
  label: Data Symbols
  dtype: int
  default: '24'
  hide: part
- id: amplitude
  label: Uplink Amplitude
  dtype: real
  default: '0.5'
  hide: part

value: >-
  ${ tddcal.editor.make_value(tddcal.Link, schedule, users, fft_size=fft_size,
  cyclic_prefix=cyclic_prefix, carriers=carriers, pilot_symbols=pilot_symbols,
  data_symbols=data_symbols, amplitude=amplitude) }

templates:
  imports: from gnuradio import tddcal
  var_make: |-
    self.${id} = ${id} = tddcal.Link(
        ${schedule}, ${users}, fft_size=${fft_size}, cyclic_prefix=${cyclic_prefix},
        carriers=${carriers}, pilot_symbols=${pilot_symbols}, data_symbols=${data_symbols},
        amplitude=${amplitude})

documentation: |-
  The OFDM numerology and the TDD frame between the array and its single-antenna users. Name it link, and the other Link blocks take it. Each period of the schedule holds a calibration round, an uplink slot and a downlink slot.

  Cyclic Prefix: in samples; 0 is an eighth of the FFT size.
  Occupied Carriers: signed FFT bins; empty for 3/4 of them, around an empty DC.
  Uplink Symbols: pilot symbols per uplink burst, more than there are users; 0 is twice the users, and at least 16.
  Data Symbols: per downlink burst, after one pilot symbol per user and one silent symbol.
  Uplink Amplitude: the peak of a user's pilots, where 1 is full scale.

  For an OFDM Carrier Allocator, use [link.carriers] as its Occupied Carriers and link.get_pilots('downlink', user) as its Sync Words.

file_format: 1
