# SPDX-License-Identifier: GPL-3.0-or-later
# One wire for all antennas. The generated program connects the streams one by one.
id: tddcal_array
label: Antenna Array
color: '#1f66ad'

multiple_connections_per_input: false
multiple_connections_per_output: true

templates:
- type: [tddcal_array, tddcal_array]
  connect: |-
    <% from gnuradio.tddcal.editor import get_channels %>\
    % for output, input in zip(get_channels(source), get_channels(sink), strict=True):
    self.connect((self.${source.parent_block.name}, ${output}), (self.${sink.parent_block.name}, ${input}))
    % endfor
