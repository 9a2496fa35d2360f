// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/link_blocks.h>

#include "../core/refuse.h"
#include "link_messages.h"
#include "sample_ports.h"

#include <gnuradio/tddcal/messages.h>

namespace gr::tddcal
{
namespace
{

constexpr int max_batch_length = 16; // OFDM symbols

std::vector<gr_complex*> get_rows(core::matrix<gr_complex>& values)
{
    std::vector<gr_complex*> rows(values.rows());
    for (int row = 0; row < values.rows(); ++row)
        rows[row] = values.row(row);
    return rows;
}

class precoder_impl : public precoder
{
public:
    precoder_impl(const core::link_format& link, const core::precoder_options& options,
                  core::radio_setup setup, std::string length_tag)
        : precoder("precoder", sample_ports(link.users(), link.fft_size())), d_link(link),
          d_setup(std::move(setup)), d_length_tag(std::move(length_tag)),
          d_precoder(link.antennas(), link.users(), link.get_frequencies(), options),
          d_symbols(max_batch_length * link.users(), link.carrier_count()),
          d_outputs(max_batch_length * link.antennas(), link.carrier_count())
    {
        d_setup.sample_rate = link.plan().sample_rate();
        set_output_signature(sample_ports(link.antennas(), link.fft_size()));
        set_tag_propagation_policy(TPP_DONT);
        message_port_register_out(ports::prediction);
        listen(ports::channel, [this](const pmt::pmt_t& message) { take_channel(message); });
        listen(ports::estimate, [this](const pmt::pmt_t& message) { take_estimate(message); });
        listen(ports::invalidate, [this](const pmt::pmt_t& message) {
            withdraw(messages::invalidation_text(message));
        });
    }

    void set_use_calibration(bool is_used) override { d_requested_use = is_used; }

    int general_work(int room, gr_vector_int& available, gr_vector_const_void_star& inputs,
                     gr_vector_void_star& outputs) override
    {
        int item_count = std::min({room, common_items(available), max_batch_length});
        if (forward_tags(item_count) || d_length_tag.empty())
            update_weights();
        const int size = d_link.fft_size(), users = d_link.users(), antennas = d_link.antennas();
        for (int row = 0; row < item_count * users; ++row)
            d_link.extract_carriers(samples_of(inputs)[row % users] + row / users * size,
                                    d_symbols.row(row));
        if (d_is_active)
            d_precoder.precode(get_rows(d_symbols).data(), get_rows(d_outputs).data(), item_count);
        else
            std::fill_n(d_outputs.data(), d_outputs.size(), 0);
        for (int row = 0; row < item_count * antennas; ++row)
            d_link.insert_carriers(d_outputs.row(row),
                                   samples_of(outputs)[row % antennas] + row / antennas * size);
        if (!d_length_tag.empty() && !d_has_length_tags && item_count > 0)
            count("untagged", "the output is zero until input 0 has the tag '" + d_length_tag +
                                  "'; for data without bursts, leave the length tag empty");
        consume_each(item_count);
        return item_count;
    }

private:
    /// Shortens `item_count` to end before the next burst, and returns whether one starts now.
    bool forward_tags(int& item_count)
    {
        std::vector<tag_t> tags;
        get_tags_in_window(tags, 0, 0, item_count, pmt::intern(d_length_tag));
        bool is_start = false;
        for (const tag_t& tag : tags)
            if (tag.offset == nitems_read(0))
                is_start = true;
            else
                item_count = std::min(item_count, static_cast<int>(tag.offset - nitems_read(0)));
        get_tags_in_window(tags, 0, 0, item_count);
        for (const tag_t& tag : tags)
            for (int antenna = 0; antenna < d_link.antennas(); ++antenna)
                add_item_tag(antenna, tag);
        d_has_length_tags |= is_start;
        return is_start;
    }

    void take_channel(const pmt::pmt_t& message)
    {
        const auto size =
            static_cast<std::size_t>(d_link.antennas()) * d_link.users() * d_link.carrier_count();
        if (!pmt::is_pdu(message) || !pmt::is_c32vector(pmt::cdr(message)) ||
            pmt::length(pmt::cdr(message)) != size)
            core::refuse("a channel must be a complex PDU of {} users x {} carriers x {} antennas",
                         d_link.users(), d_link.carrier_count(), d_link.antennas());
        if (pmt::dict_has_key(pmt::car(message), pmt::intern("calibrated")))
            core::refuse("the channel has passed through Apply Calibration, so f would be applied "
                         "twice; connect the uplink estimate directly");
        d_channel = message;
        d_is_outdated = true;
    }

    void take_estimate(const pmt::pmt_t& message)
    {
        core::estimate calibration = messages::read_estimate(message);
        try {
            if (const int muted_count = d_precoder.set_calibration(calibration, d_setup))
                count("outside_band", fmt::format("{} carriers are muted because the calibration "
                                                  "did not measure them",
                                                  muted_count));
        } catch (const std::invalid_argument& error) {
            count("refused", error.what());
            return withdraw(error.what());
        }
        if (d_calibration && d_calibration->stamp.epoch != calibration.stamp.epoch)
            withdraw("a calibration of a new epoch replaces it");
        d_calibration = std::move(calibration);
        d_is_outdated = true;
    }

    /// The receive chains may have changed too, so the channel goes with the calibration.
    void withdraw(const std::string& reason)
    {
        if (!d_calibration)
            return;
        count("withdrawn", reason);
        d_calibration.reset();
        d_channel = nullptr;
        d_is_active = false;
    }

    void update_weights()
    {
        const bool is_used = d_requested_use;
        if (!std::exchange(d_is_outdated, false) && is_used == d_uses_calibration)
            return;
        d_uses_calibration = is_used;
        d_is_active = d_channel && (d_calibration || !is_used) && attempt("bad_message", [&] {
                          if (!is_used)
                              d_precoder.clear_calibration();
                          else if (d_is_cleared)
                              d_precoder.set_calibration(*d_calibration, d_setup);
                          d_is_cleared = !is_used;
                          std::size_t size = 0;
                          const gr_complex* uplink =
                              pmt::c32vector_elements(pmt::cdr(d_channel), size);
                          d_precoder.update(uplink);
                          count("updated");
                          if (!pmt::is_null(message_subscribers(ports::prediction)))
                              publish_prediction(uplink);
                      });
    }

    void publish_prediction(const gr_complex* uplink)
    {
        const pmt::pmt_t error_var =
            pmt::dict_ref(pmt::car(d_channel), pmt::intern("error_var"), to_f64vector({}));
        const auto terms =
            d_precoder.predict_interference(uplink, pmt::f64vector_elements(error_var));
        message_port_pub(ports::prediction,
                         make_pdu({{"calibration", to_f64vector(terms.calibration)},
                                   {"uplink", to_f64vector(terms.uplink)},
                                   {"residual", to_f64vector(terms.residual)}},
                                  {}));
    }

    const core::link_format d_link;
    core::radio_setup d_setup;
    const std::string d_length_tag;
    core::precoder d_precoder;
    core::matrix<gr_complex> d_symbols, d_outputs;
    std::optional<core::estimate> d_calibration;
    pmt::pmt_t d_channel;
    std::atomic<bool> d_requested_use = true;
    bool d_uses_calibration = true, d_is_outdated = false, d_is_active = false;
    bool d_is_cleared = false, d_has_length_tags = false;
};

} // namespace

precoder::sptr precoder::make(const core::link_format& link, const core::precoder_options& options,
                              const core::radio_setup& setup, const std::string& length_tag)
{
    return gnuradio::make_block_sptr<precoder_impl>(link, options, setup, length_tag);
}

} // namespace gr::tddcal
