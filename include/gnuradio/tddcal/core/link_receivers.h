// SPDX-License-Identifier: GPL-3.0-or-later
// The two ends of a link, after the FFT. Bursts are (symbols, carriers) of a link_format.
#pragma once

#include <gnuradio/tddcal/core/link_format.h>

namespace gr::tddcal::core
{

struct uplink_estimate {
    std::vector<cf32> channel;     ///< [user][carrier][antenna]; zero for a user that is absent
    std::vector<double> error_var; ///< of an entry of `channel`, per antenna
    std::vector<double> snr_db;    ///< per user, on one carrier of one symbol; NaN if absent
};

/// Least-squares channel estimation, then projection onto the discrete prolate spheroidal (Slepian)
/// subspace of delays from -1/2 to 1 cyclic prefix. What lies outside that subspace is kept as far
/// as it exceeds the noise (positive-part James-Stein shrinkage), so other delays cause no bias.
class uplink_estimator
{
public:
    explicit uplink_estimator(link_format link);

    /// Throws std::invalid_argument for a wrong shape, or values that are not finite.
    /// \param bursts one uplink burst per antenna
    uplink_estimate estimate(const std::vector<matrix<cf32>>& bursts) const;

private:
    /// Smooths in place, and returns the fraction of the noise variance that remains.
    double smooth(std::vector<cf32>& response, double noise_var) const;

    link_format d_link;
    std::vector<matrix<cf32>> d_pilots; // per user
    std::vector<cf32> d_centring;       // per carrier: moves the delay window's centre to 0
    std::vector<matrix<float>> d_bases; // per run of carriers: (dimensions, carriers)
};

struct downlink_reception {
    std::vector<cf32> symbols; ///< equalised data; empty if the user's pilot was not detected
    double evm_db = 0;         ///< error power against the expected symbols, or else the decisions
    double noise_db = 0;       ///< the part of it that the noise in the silent symbol explains
    int bit_errors = 0;        ///< against the expected symbols
};

/// A user's QPSK receiver: a one-tap equaliser from its pilot, refined by its own decisions.
/// Throws std::invalid_argument for a wrong shape.
/// \param expected the data that were sent, or empty; used only to measure EVM and bit errors
downlink_reception receive_downlink(const link_format& link, int user, const matrix<cf32>& burst,
                                    const std::vector<cf32>& expected = {});

} // namespace gr::tddcal::core
