// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/link_blocks.h>

#include "../core/refuse.h"
#include "burst_reader.h"
#include "uhd_tags.h"

#include <gnuradio/tddcal/core/link_modem.h>

#include <cmath>
#include <thread>

namespace gr::tddcal
{
namespace
{

constexpr double min_lead_s = 0.004, max_lead_s = 20;
constexpr auto poll_interval = std::chrono::microseconds(500);

class slot_modulator_impl : public burst_consumer<slot_modulator>
{
public:
    slot_modulator_impl(const core::link_format& link, core::direction slot,
                        const slot_timing& timing, const std::string& length_tag)
        : burst_consumer("slot_modulator", link, slot,
                         slot == core::direction::uplink ? 0 : link.antennas(), length_tag),
          d_slot(slot), d_is_timed(timing.is_timed), d_start(link.get_slot_start(slot)),
          d_length(link.get_slot_length(slot)), d_period(link.plan().period_length()),
          d_channels(is_uplink() ? link.users() : link.antennas()),
          d_length_tag(pmt::intern(length_tag.empty() ? "packet_len" : length_tag))
    {
        if (!(timing.lead >= min_lead_s && timing.lead <= max_lead_s))
            core::refuse("lead is {} s; it must be from {} to {}", timing.lead, min_lead_s,
                         max_lead_s);
        d_lead = std::llround(timing.lead * link.plan().sample_rate());
        set_output_signature(sample_ports(d_channels));
        // One full port stops them all, so each holds every burst that may wait for its sink.
        for (int port = 0; port < d_channels && d_is_timed; ++port)
            set_min_output_buffer(port, d_length * (3 + d_lead / d_period));
        listen(pmt::intern("time"), [this](const pmt::pmt_t& message) { follow_time(message); });
        for (int user = 0; user < link.users() && is_uplink(); ++user)
            d_pilots.push_back(link.get_pilots(slot, user));
    }

    bool start() override
    {
        d_now.reset();
        d_last_time = -1;
        d_written = d_length;
        d_position = get_first_position();
        return slot_modulator::start();
    }

    void forecast(int /*noutput_items*/, gr_vector_int& required) override
    {
        const bool needs_input = d_written == d_length && !d_reader.is_complete() &&
                                 (d_is_timed || d_position == d_start);
        std::fill(required.begin(), required.end(), needs_input);
    }

    int general_work(int room, gr_vector_int& available, gr_vector_const_void_star& inputs,
                     gr_vector_void_star& outputs) override
    {
        if (d_written == d_length && !d_is_timed && d_position != d_start)
            return write_silence(room, samples_of(outputs));
        if (d_written == d_length) {
            if (!is_uplink()) {
                read_burst(available, inputs);
                if (!d_reader.is_complete())
                    return 0;
            }
            if (d_is_timed && !schedule_burst()) {
                if (!is_uplink()) // only a block without inputs sleeps until its next message
                    std::this_thread::sleep_for(poll_interval);
                return 0;
            }
            modulate();
        }
        const int item_count = std::min(room, d_length - d_written);
        for (int port = 0; port < d_channels; ++port)
            std::copy_n(d_samples.row(port) + d_written, item_count, samples_of(outputs)[port]);
        d_written += item_count;
        d_position += item_count;
        return item_count;
    }

private:
    bool is_uplink() const { return d_slot == core::direction::uplink; }

    /// The Pilot Scheduler inserts the round into a continuous downlink.
    std::int64_t get_first_position() const
    {
        return is_uplink() ? 0 : d_link.plan().round_length();
    }

    int write_silence(int room, gr_complex* const* outputs)
    {
        const auto item_count = static_cast<int>(
            std::min<std::int64_t>(room, (d_position < d_start ? d_start : d_period) - d_position));
        for (int port = 0; port < d_channels; ++port)
            std::fill_n(outputs[port], item_count, 0);
        d_position += item_count;
        if (d_position == d_period)
            d_position = get_first_position();
        return item_count;
    }

    void follow_time(const pmt::pmt_t& message)
    {
        const auto now = uhd::sample_of(message, d_link.plan().sample_rate());
        if (!now)
            core::refuse("a message on 'time' must be a (seconds, fraction) tuple");
        if (d_now && *now < *d_now - d_lead) // the clock was set back
            d_last_time = -1;
        d_now = now;
    }

    /// Tags the next item if a slot is within the lead, and returns whether one is.
    bool schedule_burst()
    {
        if (!d_now)
            return false;
        const std::int64_t earliest = std::max(*d_now + d_lead / 2, d_last_time + 1);
        const std::int64_t time =
            d_start + (earliest - d_start + d_period - 1) / d_period * d_period;
        if (time > *d_now + d_lead)
            return false;
        if (d_last_time >= 0 && time > d_last_time + d_period)
            count("skipped", "a slot would have been late; raise the lead");
        d_last_time = time;
        const auto value =
            uhd::time_value(core::device_time::of_sample(time, d_link.plan().sample_rate()));
        for (int port = 0; port < d_channels; ++port) {
            add_item_tag(port, nitems_written(port), uhd::tx_time, value);
            add_item_tag(port, nitems_written(port), d_length_tag, pmt::from_long(d_length));
        }
        return true;
    }

    /// A burst that cannot be modulated leaves its slot silent.
    void modulate()
    {
        d_written = 0;
        d_samples = {d_channels, d_length};
        attempt("bad_burst", [this] {
            auto result =
                core::modulate_slot(d_link, d_slot, is_uplink() ? d_pilots : d_reader.take());
            if (result.scale < 1)
                count("limited", fmt::format("a burst peaks at {:.3g} of full scale and was scaled "
                                             "down; lower the precoder's max_rms",
                                             1 / result.scale));
            count("sent");
            d_samples = std::move(result.samples);
        });
    }

    const core::direction d_slot;
    const bool d_is_timed;
    const std::int64_t d_start;
    const int d_length;
    const std::int64_t d_period;
    const int d_channels;
    const pmt::pmt_t d_length_tag;
    burst_list d_pilots;
    core::matrix<gr_complex> d_samples;
    int d_written = 0;           // of d_samples
    std::int64_t d_position = 0; // in the period, for continuous streams
    std::int64_t d_lead = 0, d_last_time = -1;
    std::optional<std::int64_t> d_now;
};

} // namespace

slot_modulator::sptr slot_modulator::make(const core::link_format& link, core::direction slot,
                                          const slot_timing& timing, const std::string& length_tag)
{
    return gnuradio::make_block_sptr<slot_modulator_impl>(link, slot, timing, length_tag);
}

} // namespace gr::tddcal
