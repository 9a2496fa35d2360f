// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/types.h>

namespace gr::tddcal::core
{

/// A view of y[row][receiver][slot] in either precision. An entry is receiver * slots + slot.
struct samples {
    const void* data = nullptr;
    bool is_double = false;
    int receivers = 0;
    int slots = 0;

    int entries() const { return receivers * slots; }

    /// The interleaved real and imaginary parts of one row; T must match the precision.
    template <typename T>
    const T* row(int index) const
    {
        return static_cast<const T*>(data) + 2 * static_cast<std::size_t>(index) * entries();
    }

    cf64 at(int index, int entry) const
    {
        const std::size_t place = static_cast<std::size_t>(index) * entries() + entry;
        return is_double ? static_cast<const cf64*>(data)[place]
                         : cf64(static_cast<const cf32*>(data)[place]);
    }
};

} // namespace gr::tddcal::core
