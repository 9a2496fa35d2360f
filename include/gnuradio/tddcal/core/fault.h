// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gr::tddcal::core
{

/// What can be wrong with a simulated radio. The comments give a fault's value and its default.
/// Levels in dB are against the mean power of a received pilot.
enum class fault_kind {
    dead_transmitter,
    deaf_receiver,
    jammed_link,         ///< dB (10) of noise at `antenna` while `source` transmits
    tone,                ///< dB (0) of a carrier at `frequency`
    phase_jump,          ///< degrees (90) added to the transmit chain
    gain_jump,           ///< dB (6) added to the receive chain
    drift,               ///< degrees per second (1) of the transmit chain
    clipping,            ///< the largest I or Q (1) that the receiver gives
    dc_offset,           ///< amplitude (0.05) at the receiver
    frequency_offset,    ///< Hz (100) of the oscillator that a radio's two chains share
    tx_frequency_offset, ///< Hz (100) of the transmit chain alone
    iq_image,            ///< dB (-30) of each chain's image against its signal
    compression,         ///< the amplitude (1) at which the amplifier saturates
    phase_noise,         ///< rms degrees (1) on each chain, within `frequency` Hz (10 kHz)
};

struct fault {
    /// Throws std::invalid_argument for an unknown kind or a value out of range.
    explicit fault(const std::string& name, int antenna_ = -1, std::optional<double> value_ = {},
                   int source_ = -1, std::optional<double> frequency_ = {});

    /// The kinds, spelled as in the enumeration.
    static const std::vector<std::string>& names();

    fault_kind kind;
    int antenna; ///< -1 for every antenna
    double value;
    int source;
    double frequency;
};

/// Reads KIND:ANTENNA:VALUE:SOURCE:FREQUENCY, where any field but the first may be empty or left
/// off. Throws std::invalid_argument.
fault parse_fault(const std::string& text);

} // namespace gr::tddcal::core
