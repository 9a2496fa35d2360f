// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "sample_ports.h"

#include <gnuradio/tddcal/core/link_format.h>

#include <optional>

namespace gr::tddcal
{

using burst_list = std::vector<core::matrix<gr_complex>>; // (symbols, carriers) per channel

/// Collects one burst of OFDM vectors from every input of a block.
class burst_reader
{
public:
    burst_reader(const core::link_format& link, core::direction slot, int channels,
                 const std::string& length_tag)
        : d_link(link), d_length_tag(length_tag),
          d_bursts(channels, {link.get_symbol_count(slot), link.carrier_count()})
    {
    }

    bool is_complete() const { return d_filled == d_bursts[0].rows(); }

    /// The burst, which stays valid until the next read().
    const burst_list& take()
    {
        d_filled = 0;
        return d_bursts;
    }

    /// Consumes items up to the end of a burst. Returns why some were discarded, if any were.
    /// \param tags those of input 0
    std::optional<std::string> read(gr::block& block, int count,
                                    const gr_vector_const_void_star& inputs,
                                    const std::vector<tag_t>& tags)
    {
        std::optional<std::string> fault;
        int item = 0;
        for (; item < count && !is_complete(); ++item) {
            const bool is_tagged = std::any_of(tags.begin(), tags.end(), [&](const tag_t& tag) {
                return tag.offset == block.nitems_read(0) + item &&
                       pmt::eq(tag.key, pmt::intern(d_length_tag));
            });
            if (!d_length_tag.empty() && is_tagged != (d_filled == 0)) {
                fault = fmt::format("a burst must be {} vectors, the first with the tag '{}' on "
                                    "input 0",
                                    d_bursts[0].rows(), d_length_tag);
                d_filled = 0;
                if (!is_tagged)
                    continue;
            }
            for (std::size_t port = 0; port < d_bursts.size(); ++port)
                d_link.extract_carriers(samples_of(inputs)[port] + item * d_link.fft_size(),
                                        d_bursts[port].row(d_filled));
            ++d_filled;
        }
        block.consume_each(item);
        return fault;
    }

private:
    core::link_format d_link;
    std::string d_length_tag;
    burst_list d_bursts;
    int d_filled = 0;
};

/// A block whose inputs are bursts of OFDM vectors.
template <typename Block>
class burst_consumer : public Block
{
protected:
    burst_consumer(const std::string& name, const core::link_format& link, core::direction slot,
                   int channels, const std::string& length_tag)
        : Block(name, sample_ports(channels, link.fft_size())), d_link(link),
          d_reader(link, slot, std::max(channels, 1), length_tag)
    {
        this->set_tag_propagation_policy(gr::block::TPP_DONT);
    }

    void read_burst(const gr_vector_int& available, const gr_vector_const_void_star& inputs)
    {
        std::vector<tag_t> tags;
        this->get_tags_in_window(tags, 0, 0, common_items(available));
        if (const auto fault = d_reader.read(*this, common_items(available), inputs, tags))
            this->count("misframed", *fault);
    }

    const core::link_format d_link;
    burst_reader d_reader;
};

} // namespace gr::tddcal
