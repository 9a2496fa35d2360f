// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "estimation/evidence.h"

#include <gnuradio/tddcal/core/estimate.h>

namespace gr::tddcal::core
{

/// What an estimate says of f and its error, in the terms in which rounds are weighed.
struct statement {
    explicit statement(const estimate& round);

    int rows() const { return f.rows(); }
    int antennas() const { return f.cols(); }

    /// Sets `chain`; call it after changing the variances.
    void separate_chains();

    /// Writes f, std and bound.
    void write(estimate& result, const columns<float>& stated_variance) const;

    double unseen(int antenna) const
    {
        return evidence->unseen.empty() ? 0 : evidence->unseen[antenna];
    }

    complex_columns<double> f;
    columns<float> variance, bound; ///< over |f|^2

    /// The variance of each chain alone, infinite where it is not known. An estimate states a
    /// chain's error together with the reference's, which gets a typical share.
    columns<float> chain;

    std::vector<std::uint8_t> converged, usable;
    std::vector<double> frequencies;
    int reference, channel_row;
    int rounds;
    bool is_band;                                   ///< whether its rows were solved together
    std::shared_ptr<const core::evidence> evidence; ///< never null
};

/// The new round's weight, given both variances.
inline float share_of_new(float old_variance, float memory, float new_variance)
{
    const float old_information = memory / old_variance, new_information = 1 / new_variance;
    return old_information > 0 ? new_information / (old_information + new_information) : 1;
}

} // namespace gr::tddcal::core
