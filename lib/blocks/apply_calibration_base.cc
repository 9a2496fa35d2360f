// SPDX-License-Identifier: GPL-3.0-or-later
#include "apply_calibration_base.h"

#include "../core/refuse.h"
#include "module_tags.h"
#include "sample_ports.h"
#include "uhd_tags.h"

#include <gnuradio/tddcal/core/validation.h>
#include <gnuradio/tddcal/messages.h>

#include <utility>

namespace gr::tddcal
{

apply_calibration_base::apply_calibration_base(int antennas, apply_options options)
    : d_antennas(antennas), d_options(std::move(options)), d_tags(antennas)
{
    set_tag_propagation_policy(TPP_ONE_TO_ONE);
    listen(ports::estimate, [this](const pmt::pmt_t& message) { take(message); });
    listen(ports::invalidate, [this](const pmt::pmt_t&) { invalidate(); });
}

void apply_calibration_base::listen(const pmt::pmt_t& port,
                                    std::function<void(const pmt::pmt_t&)> handle)
{
    message_port_register_in(port);
    set_msg_handler(port, [this, handle = std::move(handle)](const pmt::pmt_t& message) {
        try {
            handle(message);
        } catch (const std::exception& error) {
            count_refusal(error);
        }
    });
}

void apply_calibration_base::count_refusal(const std::exception& error)
{
    if (const auto times = ++d_refused; (times & (times - 1)) == 0)
        d_logger->warn("refused an input ({} so far): {}", times, error.what());
}

void apply_calibration_base::take(const pmt::pmt_t& message)
{
    const core::estimate calibration = messages::read_estimate(message);
    const std::lock_guard lock(d_lock);
    try {
        require_matching(calibration);
        replace_calibration(calibration);
    } catch (const std::invalid_argument&) {
        if (!core::get_unusable_reason(calibration).empty() ||
            calibration.stamp.epoch > d_calibration.stamp.epoch)
            withdraw("the radios are no longer in the state that it describes");
        throw;
    }
}

void apply_calibration_base::set_calibration(const core::estimate& calibration)
{
    const std::lock_guard lock(d_lock);
    require_matching(calibration);
    try {
        replace_calibration(calibration);
    } catch (const std::invalid_argument& error) {
        count_refusal(error);
    }
}

void apply_calibration_base::require_matching(const core::estimate& calibration) const
{
    core::require_applicable(calibration, d_tags.get_setup(d_options.setup));
    if (const std::string mismatch = d_tags.get_mismatch(calibration.setup); !mismatch.empty())
        throw std::invalid_argument(mismatch);
    if (calibration.antennas() != d_antennas)
        core::refuse("the calibration has {} antennas, but the block has {}",
                     calibration.antennas(), d_antennas);
}

void apply_calibration_base::replace_calibration(const core::estimate& calibration)
{
    activate(calibration);
    d_calibration = calibration;
    d_calibrated = d_switched = true;
}

/// The stacker removes from f the fraction of a sample by which sources start apart. Received
/// samples still have it.
std::vector<double>
apply_calibration_base::get_sampling_delays_s(const core::estimate& calibration) const
{
    const auto stream_rate = d_tags.get_setup(d_options.setup).sample_rate;
    const auto rate = stream_rate ? stream_rate : calibration.setup.sample_rate;
    if (!rate || !d_options.use_time || d_options.side == core::side::transmit)
        return std::vector<double>(d_antennas);
    return d_tags.get_sampling_delays_s(*rate);
}

void apply_calibration_base::activate(const core::estimate& calibration)
{
    std::vector<double> delays_s = get_sampling_delays_s(calibration);
    core::estimate delayed = calibration;
    core::add_delays(delayed, delays_s);
    d_gain = load(delayed, d_tags.get_setup(d_options.setup));
    d_loaded_delays_s = std::move(delays_s);
}

void apply_calibration_base::invalidate()
{
    const std::lock_guard lock(d_lock);
    withdraw("it was invalidated");
}

void apply_calibration_base::withdraw(const std::string& why)
{
    if (!d_calibrated)
        return;
    d_logger->warn("withdrew the calibration: {}", why);
    unload();
    d_gain = 1;
    d_switched = true;
    d_calibrated = false;
}

void apply_calibration_base::obey_tag(int port, const pmt::pmt_t& key, const pmt::pmt_t& value)
{
    if (key == tags::pilot_round && pmt::is_integer(value) &&
        d_options.side == core::side::transmit)
        bypass(std::clamp<std::int64_t>(pmt::to_long(value), 0, core::max_round_length));
    // Earlier tags and the declared setup show a retune even if the calibration has no carrier.
    const core::radio_setup before = d_tags.get_setup(d_options.setup);
    std::string mismatch = d_tags.read(port, key, value);
    for (const core::radio_setup* earlier : {&std::as_const(d_calibration.setup), &before})
        if (mismatch.empty())
            mismatch = core::setup_mismatch(*earlier, d_tags.get_setup({}));
    if (!mismatch.empty())
        withdraw(mismatch);
}

/// Obeys the tags of the next item on every input.
/// \return How many of `count` items come before the following tags.
int apply_calibration_base::obey_next_tags(int count)
{
    bool has_time_tag = false;
    std::vector<tag_t> port_tags;
    for (int port = 0; port < d_antennas; ++port) {
        get_tags_in_window(port_tags, port, 0, count);
        for (const tag_t& tag : port_tags) {
            if (!input_tags::is_known_key(tag.key) && tag.key != tags::pilot_round)
                continue;
            if (const auto distance = static_cast<int>(tag.offset - nitems_read(port))) {
                count = std::min(count, distance);
            } else {
                obey_tag(port, tag.key, tag.value);
                has_time_tag |= tag.key == uhd::rx_time;
            }
        }
    }
    try {
        if (has_time_tag && d_calibrated &&
            get_sampling_delays_s(d_calibration) != d_loaded_delays_s)
            activate(d_calibration);
    } catch (const std::invalid_argument& error) {
        withdraw(error.what());
    }
    return count;
}

int apply_calibration_base::work(int count, gr_vector_const_void_star& inputs,
                                 gr_vector_void_star& outputs)
{
    const std::lock_guard lock(d_lock);
    count = obey_next_tags(count);
    if (std::exchange(d_switched, false))
        for (int port = 0; port < d_antennas; ++port)
            add_item_tag(port, nitems_written(port), tags::calibrated,
                         pmt::from_bool(d_calibrated));
    correct(samples_of(inputs), samples_of(outputs), count);
    return count;
}

} // namespace gr::tddcal
