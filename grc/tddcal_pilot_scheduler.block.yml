# SPDX-License-Identifier: GPL-3.0-or-later
id: tddcal_pilot_scheduler
label: Pilot Scheduler
category: '[TDD Calibration]'
flags: [python]

parameters:
- id: schedule
  label: Schedule
  dtype: raw
  default: schedule
- id: timed
  label: Output
  dtype: enum
  default: 'False'
  options: ['False', 'True']
  option_labels: [Continuous streams, Timed bursts]
- id: repeat
  label: Rounds
  dtype: enum
  default: periodic
  options: [periodic, once, message]
  option_labels: [Periodic, Once, On message]
- id: rounds
  label: End After
  dtype: int
  default: '0'
  hide: ${ 'none' if rounds else 'part' }
- id: scale
  label: Pilot Scale
  dtype: real
  default: '1'
  hide: ${ 'part' if scale == 1 else 'none' }
- id: traffic
  label: Traffic Inputs
  dtype: enum
  default: 'False'
  options: ['False', 'True']
  option_labels: ['No', 'Yes']
  hide: part
- id: sinks
  label: Sinks
  dtype: raw
  default: '[]'
  hide: ${ 'part' if timed == 'True' else 'all' }
- id: lead
  label: Lead (s)
  dtype: real
  default: '0.1'
  hide: ${ 'none' if timed == 'True' else 'all' }
- id: pad
  label: Settling Pad
  dtype: int
  default: '128'
  hide: ${ 'part' if timed == 'True' else 'all' }
- id: length_tag
  label: Length Tag
  dtype: string
  default: packet_len
  hide: ${ 'part' if timed == 'True' else 'all' }
- id: dsp_offset
  label: DSP Offset (Hz)
  dtype: real_vector
  default: '0'
  hide: ${ 'none' if timed == 'True' else 'all' }
- id: wiring
  label: Output Ports
  dtype: enum
  default: separate
  options: [separate, array]
  option_labels: [One per channel, One wire for all]
  hide: part
- id: traffic_wiring
  label: Traffic Ports
  dtype: enum
  default: separate
  options: [separate, array]
  option_labels: [One per channel, One wire for all]
  hide: ${ 'part' if traffic == 'True' else 'all' }

inputs:
- label: traffic
  domain: stream
  dtype: complex
  multiplicity: '${ __import__("gnuradio.tddcal").tddcal.editor.count_ports(lambda: [sum(map(len, sinks)) if timed == "True" and sinks else schedule.antennas], traffic_wiring) }'
  hide: ${ traffic != 'True' }
  optional: true
- id: trigger
  domain: message
  optional: true
- id: time
  domain: message
  hide: ${ timed != 'True' }

outputs:
- label: tx
  domain: stream
  dtype: complex
  multiplicity: '${ __import__("gnuradio.tddcal").tddcal.editor.count_ports(lambda: [sum(map(len, sinks)) if timed == "True" and sinks else schedule.antennas], wiring) }'

asserts:
- ${ tddcal.editor.check_block() }
- >-
  ${ tddcal.editor.require(lambda: rounds >= 0,
  "End After is {rounds}; it must not be negative") }
- >-
  ${ tddcal.editor.require(lambda: 0 <= scale * schedule.amplitude <= 1,
  "Pilot Scale is {scale}; times the Peak Amplitude it must be from 0 to 1") }
- >-
  ${ tddcal.editor.require(lambda: timed != 'True' or all(
  len({schedule.layout.group_of(antenna) for antenna in sink}) == 1 for sink in sinks),
  "Sinks is {sinks}; the antennas of each sink must be in one group") }

templates:
  imports: from gnuradio import tddcal
  make: |-
    % if timed == 'True':
    tddcal.pilot_scheduler(
        ${schedule}, '${repeat}', ${rounds}, timed=True, sinks=${sinks}, lead=${lead}, pad=${pad},
        length_tag=${length_tag}, dsp_offset=${dsp_offset})
    % else:
    tddcal.pilot_scheduler(${schedule}, '${repeat}', ${rounds})
    % endif
    self.${id}.set_scale(${scale})
  callbacks:
  - set_scale(${scale})

documentation: |-
  Sends the schedule's pilots, one output per antenna.

  Output: Continuous streams hold zeros wherever an antenna is silent; they suit the Array Simulator and radios behind duplexers. Timed bursts are for USRPs on their TX/RX ports, which are deaf while they send even zeros. They need a Device Clock on the time port.
  Rounds: once per period of the schedule, once at the start, or only on request. Any message on trigger, such as the CRB Monitor's alarm, asks for a round.
  End After: this many rounds end the streams; 0 never ends.
  Pilot Scale: multiplies the pilots from the next round on.
  Traffic Inputs: your own samples, sent between rounds. With timed bursts, each burst of traffic needs the length tag on input 0. One with a tx_time must arrive a lead ahead and must not overlap a round; one without goes into the next gap.
  Output Ports, Traffic Ports: One wire for all joins another block that is set the same way, whatever the number of antennas.

  Sinks: the antennas of each USRP sink, such as [[0, 1], [2, 3]]; empty for one sink per group. Antennas that share a sink must be in one group. Leave out those of other hosts.
  Lead: bursts leave between half this and this long before their time. Raise it if UHD prints L.
  Settling Pad: zeros before each burst, for the transmitter to turn on. At most the schedule's guard less 64.
  Length Tag: the sinks' TSB tag name; empty for tx_sob and tx_eob.
  DSP Offset: the carrier minus the transmit LO (actual_dsp_freq of the tune result), for all sinks or per sink. It corrects the oscillator's restart at each burst, for pilots and traffic.

file_format: 1
