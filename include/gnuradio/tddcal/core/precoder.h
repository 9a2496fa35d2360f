// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/estimate.h>

namespace gr::tddcal::core
{

struct precoder_options {
    std::string method = "zf"; ///< "mr" (maximum ratio), "zf" or "rzf" (regularised zero-forcing)

    /// For "rzf": a user's SNR if one antenna of mean gain sent the whole power.
    double snr_db = 20;

    /// The limit on an antenna's rms after an unscaled inverse FFT of unit-power symbols: one
    /// value, or one per antenna. Full scale is 1.
    std::vector<double> max_rms{0.2};

    int threads = 0; ///< 0 uses every core. The result does not depend on it.
};

/// Per user, the expected interference over signal power, as a mean over its subcarriers. The sum
/// of the three is the squared EVM of a receiver without noise. NaN for a user that is not served.
struct interference_prediction {
    std::vector<double> calibration; ///< from the calibration's std; NaN without a calibration
    std::vector<double> uplink;      ///< from the error of the uplink estimate
    std::vector<double> residual;    ///< what the method leaves with perfect knowledge
};

/// Linear multi-user precoding on the downlink channel H_ul^T diag(f). It is not thread-safe.
///
/// Each user gets the same power on each subcarrier. One common factor then brings the antenna
/// that is nearest its limit to that limit, which keeps the nulls. Unusable antennas, and
/// subcarriers that the calibration did not measure, get zero weights.
class precoder
{
public:
    /// \param frequencies the subcarriers, in baseband Hz
    precoder(int antennas, int users, std::vector<double> frequencies,
             const precoder_options& options = {});
    precoder(precoder&&) noexcept;
    precoder& operator=(precoder&&) noexcept;
    ~precoder();

    int antennas() const;
    int users() const;
    int subcarriers() const;

    /// Takes effect at the next update(). Throws std::invalid_argument, and changes nothing, if the
    /// calibration does not apply, misses half the subcarriers or has fewer antennas than users.
    /// \return how many subcarriers are muted because the calibration did not measure them
    int set_calibration(const estimate& calibration, const radio_setup& stream = {});

    /// From the next update(), f is 1 on every antenna, as it is after construction.
    void clear_calibration();

    /// Computes the weights. A user whose channel is zero is not served. If a value is not finite,
    /// it throws std::invalid_argument and the output is zero until the next update.
    /// \param uplink [user][subcarrier][antenna], as received: not multiplied by f
    void update(const cf32* uplink);

    /// Precodes OFDM symbols. Several at once are faster, because they share each weight's load.
    /// \param symbols arrays of subcarriers() values, as [symbol][user]
    /// \param outputs arrays of subcarriers() values, as [symbol][antenna]
    void precode(const cf32* const* symbols, cf32* const* outputs, int symbol_count = 1) const;

    /// (antennas, users) at one subcarrier.
    matrix<cf32> get_weights(int subcarrier) const;

    /// To first order in the errors, for the `uplink` of the last update().
    /// \param error_var the variance of an entry of `uplink` per antenna; empty for none
    interference_prediction predict_interference(const cf32* uplink,
                                                 const std::vector<double>& error_var) const;

private:
    struct state;
    std::unique_ptr<state> d_state;
};

} // namespace gr::tddcal::core
