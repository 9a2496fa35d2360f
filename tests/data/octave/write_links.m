% SPDX-License-Identifier: GPL-3.0-or-later
% Writes the files beside it: run `octave write_links.m`. Y(rx, tx, k) has f = exp(1i * (0:3)).
coupling = exp(1i * (1:4)' * (1:4));
Y = repmat(coupling .* exp(1i * (0:3)), 1, 1, 3) + 1e-5 * randn(4, 4, 3);
frequencies = -1e5:1e5:1e5;
names = {"a", "bb", "c", "d"};
save -hdf5 variables.h5 Y frequencies names
measurement = struct("Y", Y, "freq", frequencies', "names", char(names));
save -hdf5 struct.h5 measurement
Y = Y(:, :, 1);
names = char(names);
save -v4 version4.mat Y names
