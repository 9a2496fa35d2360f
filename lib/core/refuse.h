// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <stdexcept>

namespace gr::tddcal::core
{

/// Rejects bad input. The text names the value, the valid range and the remedy.
template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> text, Args&&... args)
{
    throw std::invalid_argument(fmt::format(text, std::forward<Args>(args)...));
}

} // namespace gr::tddcal::core
