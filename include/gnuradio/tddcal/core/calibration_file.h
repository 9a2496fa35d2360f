// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/validation.h>

#include <filesystem>

namespace gr::tddcal::core
{

/// The label of every stored calibration.
inline constexpr const char* convention =
    "f = t / r, f[reference] = 1: multiply received samples by f, or divide transmitted ones by f";

/// The text of a calibration file. Both directions run check_calibration().
std::string encode_calibration(const estimate& calibration);
estimate decode_calibration(const std::string& text);

/// The file is replaced atomically. A fault of the system throws filesystem_error, and a fault of
/// the contents std::invalid_argument; both name the file. Loading a table gives its last entry.
void save_calibration(const std::filesystem::path& file, const estimate& calibration);
estimate load_calibration(const std::filesystem::path& file);

/// Saves a calibration, unless it is unusable, or it is alarmed and `file` holds one that is not.
/// \param is_alarmed By default, the alarm of assess() with its default limits.
/// \return Why `file` was left as it was; empty if it was written. Throws as save_calibration().
std::string save_unless_worse(const std::filesystem::path& file, const estimate& calibration,
                              std::optional<bool> is_alarmed = {});

/// For messages, which carry the matrices in binary: JSON of every member but f, std, bound,
/// link_snr, link_misfit and channel. Decoding throws std::invalid_argument; follow it with
/// check_calibration() once the matrices are back.
std::string encode_summary(const estimate& calibration);
estimate decode_summary(const std::string& text);

/// The same for a round without its samples.
std::string encode_observation_info(const observation_info& info);
observation_info decode_observation_info(const std::string& text);

} // namespace gr::tddcal::core
