// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gr::tddcal::core
{

/// The radio state for which a calibration holds. Whatever is empty is unknown.
struct radio_setup {
    std::optional<double> carrier;        ///< Hz
    std::optional<double> sample_rate;    ///< samples per second
    std::vector<std::string> antenna_map; ///< the name of the antenna on each channel
    std::vector<double> tx_gain_db;       ///< analogue gains, one per antenna
    std::vector<double> rx_gain_db;
};

/// The one definition of equal carriers: to 1 part in 10^8.
bool is_same_carrier(double first_hz, double second_hz);

/// The one definition of equal sample rates: to 1 part in 10^4.
bool is_same_rate(double first, double second);

/// Compares two setups. A member that either side leaves unknown is not compared.
/// \return Why a calibration made with `saved` does not hold for `stream`; empty if it does.
std::string setup_mismatch(const radio_setup& saved, const radio_setup& stream);

} // namespace gr::tddcal::core
