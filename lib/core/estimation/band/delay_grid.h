// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "../columns.h"

namespace gr::tddcal::core
{

/// The delays that a set of frequencies can tell apart. They are numbered around a circle, at
/// three to six per resolution cell. Frequencies off any lattice are rounded to a fine one, which
/// only affects the search for delays, never their atoms.
class delay_grid
{
public:
    /// The frequencies rise, and there are at least two.
    explicit delay_grid(const std::vector<double>& frequencies);

    int rows() const { return static_cast<int>(d_position.size()); }
    int size() const { return 2 * d_transform_size; }

    /// Grid steps in a resolution cell, 1 / bandwidth.
    double cell() const { return d_cell; }

    /// A row's frequency from the middle of the band, in lattice steps.
    double position(int row) const { return d_position[row]; }
    const std::vector<double>& positions() const { return d_position; }

    /// The position of 0 Hz, which may lie outside the band.
    double dc_position() const { return d_dc_position; }

    /// The median distance between neighbouring rows, in the same steps.
    double usual_step() const { return d_usual_step; }

    /// The number of a delay, from 0 up.
    int index(int delay) const { return delay & (size() - 1); }

    /// The signed number of a delay, from -size() / 2 up.
    int wrapped(int delay) const { return index(delay + size() / 2) - size() / 2; }

    /// exp(j 2 pi position delay / size()) for each delay.
    complex_columns<float> atoms(const std::vector<int>& delays) const;

    struct spectrum {
        std::vector<float> mean, peak; ///< over the columns, by delay from 0 up
    };

    /// The power of sum(row_scale * column * conj(atom)), times each column's scale.
    spectrum periodogram(const complex_columns<float>& values, const std::vector<float>& row_scale,
                         const std::vector<double>& column_scale) const;

private:
    struct stretch { // of rows in consecutive bins of the transform
        int first, end, bin;
    };

    std::vector<double> d_position;
    std::vector<stretch> d_stretches;
    int d_transform_size = 16;
    double d_cell = 1, d_usual_step = 1, d_dc_position = 0;
};

} // namespace gr::tddcal::core
