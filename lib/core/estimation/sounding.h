// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "samples.h"

#include <gnuradio/tddcal/core/observation.h>

#include <memory>

namespace gr::tddcal::core
{

/// At most `count` of the rows, evenly spread.
std::vector<int> spread_over(const std::vector<int>& rows, std::size_t count);

/// A round in the form in which it is solved. Orthogonal groups are split into single antennas.
class sounding
{
public:
    /// Antennas whose pilots cannot be told apart.
    struct sender {
        std::vector<int> antennas;
        std::vector<int> slots; ///< of y
        matrix<cf64> pilots;
        int group = 0; ///< in the grouping
    };

    /// Throws std::invalid_argument if the samples or their description are unfit. Unless it is
    /// `thorough` it surveys only some of many rows, and may miss a NaN in the others.
    sounding(const samples& raw, int row_count, const observation_info& info, bool thorough);

    /// Measures `power` again, over these rows only.
    void survey(const std::vector<int>& over);

    int antennas() const { return y.receivers; }
    int sender_count() const { return static_cast<int>(senders.size()); }

    samples y;
    bool single_links = false;
    std::vector<sender> senders;
    std::vector<int> sender_of;   ///< per antenna
    std::vector<int> rows;        ///< those that were measured, by rising frequency
    matrix<std::uint8_t> present; ///< (receiver, slot)
    matrix<double> power;         ///< (receiver, slot): mean over rows, 0 where absent
    double surveyed = 0;          ///< rows behind `power`
    double mean_power = 0;
    double least_noise = 0;        ///< what rounding alone amounts to
    std::vector<finding> findings; ///< what was missing, beyond observation_info::left_out

private:
    void split(const grouping& layout, int row_count);
    void mark_present(const observation_info& info);
    void find_missing(const grouping& layout);

    bool d_thorough;
    std::shared_ptr<void> d_links; // the despread samples, if any
};

} // namespace gr::tddcal::core
