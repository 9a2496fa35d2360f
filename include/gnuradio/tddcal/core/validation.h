// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/estimate.h>

namespace gr::tddcal::core
{

/// Throws std::invalid_argument unless the members of `calibration` agree in shape.
void check_shapes(const estimate& calibration);

/// Throws std::invalid_argument unless the shapes agree and every usable f can be divided by.
void check_calibration(const estimate& calibration);

/// The one definition of a usable estimate: it is valid, at least two antennas are usable, and at
/// least half of its rows converged.
/// \return The cause and the remedy; empty for a usable estimate.
std::string get_unusable_reason(const estimate& calibration);

/// Checks a stored calibration against a solved round of pilots.
/// \param stored A usable calibration, on any frequency grid.
/// \param measured An estimate of the same array now. An unusable one changes nothing.
/// \return `stored`, with `invalid_reason` set if its setup differs or an antenna has changed by
///         more than the monitor's default limit of 5 degrees. A smaller change that noise cannot
///         explain is included in its `std`.
estimate check_against_pilots(const estimate& stored, const estimate& measured);

/// As check_against_pilots(), for a calibration that must not be used without evidence. Its `std`
/// also covers any excess of the measured change over the noise, however small.
/// \return Nothing if the pilots neither contradict it nor could have, because they are too noisy
///         to show a change at the limit or miss one of its antennas.
std::optional<estimate> confirm_with_pilots(const estimate& stored, const estimate& measured);

} // namespace gr::tddcal::core
