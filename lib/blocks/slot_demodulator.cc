// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/link_blocks.h>

#include "../core/refuse.h"
#include "burst_reader.h"
#include "uhd_tags.h"

#include <gnuradio/tddcal/core/link_modem.h>

namespace gr::tddcal
{
namespace
{

class slot_demodulator_impl : public slot_demodulator
{
public:
    slot_demodulator_impl(const core::link_format& link, core::direction slot,
                          std::string length_tag)
        : slot_demodulator("slot_demodulator"), d_link(link), d_slot(slot),
          d_length_tag(std::move(length_tag)), d_demodulator(link, slot)
    {
        set_input_signature(sample_ports(d_demodulator.channels()));
        set_output_signature(sample_ports(d_demodulator.channels(), link.fft_size()));
        set_tag_propagation_policy(TPP_DONT);
    }

    bool start() override
    {
        d_demodulator = {d_link, d_slot};
        d_bursts.reset();
        return slot_demodulator::start();
    }

    void forecast(int /*noutput_items*/, gr_vector_int& required) override
    {
        std::fill(required.begin(), required.end(), d_bursts ? 0 : 1);
    }

    int general_work(int room, gr_vector_int& available, gr_vector_const_void_star& inputs,
                     gr_vector_void_star& outputs) override
    {
        if (!d_bursts) {
            for (int port = 0; port < d_demodulator.channels(); ++port)
                consume(port,
                        static_cast<int>(d_demodulator.push(port, samples_of(inputs)[port],
                                                            follow_time(port, available[port]))));
            if (!(d_bursts = d_demodulator.take_bursts()))
                return 0;
            count("received");
            d_written = 0;
        }
        const int symbol_count = d_link.get_symbol_count(d_slot);
        const int item_count = std::min(room, symbol_count - d_written);
        for (int port = 0; port < d_demodulator.channels(); ++port) {
            if (d_written == 0 && !d_length_tag.empty())
                add_item_tag(port, nitems_written(port), pmt::intern(d_length_tag),
                             pmt::from_long(symbol_count));
            for (int item = 0; item < item_count; ++item)
                d_link.insert_carriers((*d_bursts)[port].row(d_written + item),
                                       samples_of(outputs)[port] + item * d_link.fft_size());
        }
        if ((d_written += item_count) == symbol_count)
            d_bursts.reset();
        return item_count;
    }

private:
    /// Obeys an rx_time tag on the next item, and returns how many items precede a later one.
    int follow_time(int port, int item_count)
    {
        std::vector<tag_t> tags;
        get_tags_in_window(tags, port, 0, item_count, uhd::rx_time);
        for (const tag_t& tag : tags) {
            if (tag.offset > nitems_read(port))
                return static_cast<int>(tag.offset - nitems_read(port));
            attempt("bad_tag", [&] {
                const auto time = uhd::position_of(tag.value, d_link.plan().sample_rate());
                if (!time)
                    core::refuse("rx_time on input {} is not a (seconds, fraction) tuple", port);
                d_demodulator.set_time(port, time->index, time->fraction);
            });
        }
        return item_count;
    }

    const core::link_format d_link;
    const core::direction d_slot;
    const std::string d_length_tag;
    core::slot_demodulator d_demodulator;
    std::optional<burst_list> d_bursts;
    int d_written = 0;
};

} // namespace

slot_demodulator::sptr slot_demodulator::make(const core::link_format& link, core::direction slot,
                                              const std::string& length_tag)
{
    return gnuradio::make_block_sptr<slot_demodulator_impl>(link, slot, length_tag);
}

} // namespace gr::tddcal
