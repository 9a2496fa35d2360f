// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/block.h>
#include <gnuradio/block_detail.h>
#include <gnuradio/buffer_reader.h>
#include <gnuradio/io_signature.h>

#include <algorithm>

namespace gr::tddcal
{

/// `count` ports of `length` complex samples an item; if optional, they may be left unconnected.
inline io_signature::sptr sample_ports(int count, int length = 1, bool optional = false)
{
    return io_signature::make(optional ? 0 : count, count,
                              count == 0 ? 0 : length * static_cast<int>(sizeof(gr_complex)));
}

inline const gr_complex* const* samples_of(const gr_vector_const_void_star& ports)
{
    return reinterpret_cast<const gr_complex* const*>(ports.data());
}

inline gr_complex* const* samples_of(const gr_vector_void_star& ports)
{
    return reinterpret_cast<gr_complex* const*>(ports.data());
}

/// How many items every input has.
inline int common_items(const gr_vector_int& counts)
{
    return counts.empty() ? 0 : *std::min_element(counts.begin(), counts.end());
}

/// Whether an input has delivered its last item.
inline bool input_ended(const gr::block& reader)
{
    for (int port = 0; port < reader.detail()->ninputs(); ++port) {
        const auto input = reader.detail()->input(port);
        const gr::thread::scoped_lock lock(*input->mutex());
        if (input->done() && input->items_available() == 0)
            return true;
    }
    return false;
}

} // namespace gr::tddcal
