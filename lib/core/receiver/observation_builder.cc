// SPDX-License-Identifier: GPL-3.0-or-later
#include "observation_builder.h"

#include "band.h"
#include "kernels.h"
#include "robust.h"

#include <volk/volk.h>

namespace gr::tddcal::core
{

namespace
{
/// One degree rms of phase, a fifth of the monitor's default limit.
constexpr double min_reported_variance = 2 * (M_PI / 180) * (M_PI / 180);

finding make_unserved_finding(int antenna)
{
    return {cause::missing_link,
            antenna,
            -1,
            -1,
            -1,
            "Receiver " + std::to_string(antenna) + " is not among this stacker's channels."};
}

/// Derotates each slot by the phase that has accumulated at its start.
void remove_drift(const schedule& plan, double drift, std::vector<cf32>& y)
{
    const int slots = plan.layout().slots();
    matrix<cf32> back(plan.antennas(), slots);
    for (int index = 0; index < slots; ++index) {
        const segment& part = plan.segments()[index];
        const cf32 rotation(std::polar(1.0, -drift * static_cast<double>(part.start)));
        for (int antenna = 0; antenna < plan.antennas(); ++antenna)
            back(antenna, part.slot) = rotation;
    }
    for (std::size_t at = 0; at < y.size(); at += back.size())
        volk_32fc_x2_multiply_32fc(&y[at], &y[at], back.data(), back.size());
}
} // namespace

observation_builder::observation_builder(const schedule& plan)
    : d_plan(plan), d_tile(plan.layout().slots(), plan.options().subcarriers)
{
}

void observation_builder::begin_round(const alignment& where, std::vector<double> delays)
{
    d_delays = std::move(delays);
    d_group_delays = where.group;
    d_group_responses.clear();
    for (const int delay : where.group)
        d_group_responses.push_back(delay ? delay_response(d_plan, delay) : std::vector<cf32>());
    d_y.resize(d_tile.size() * d_plan.antennas());
}

void observation_builder::begin_channel(int channel, int antenna)
{
    const grouping& layout = d_plan.layout();
    const int own = layout.group_of(antenna);
    std::fill_n(d_tile.row(layout.first_slot(own)), layout.pilots()[own].cols() * d_tile.cols(), 0);
    d_response = delay_response(d_plan, d_delays[channel]);
}

void observation_builder::add(const segment& part, const cf32* spectrum)
{
    const int rows = d_tile.cols(), half = rows / 2, size = d_plan.options().fft_size;
    cf32* out = d_tile.row(part.slot);
    volk_32fc_x2_multiply_32fc(out, spectrum + size - half, d_response.data(), half);
    volk_32fc_x2_multiply_32fc(out + half, spectrum + 1, d_response.data() + half, half);
    if (const std::vector<cf32>& sent = d_group_responses[part.group]; !sent.empty())
        volk_32fc_x2_multiply_32fc(out, out, sent.data(), rows);
}

void observation_builder::end_channel(int antenna)
{
    const std::size_t slots = d_tile.rows(), stride = slots * d_plan.antennas();
    std::vector<cf32*> destinations(d_tile.cols());
    for (std::size_t row = 0, first = antenna * slots; row < destinations.size(); ++row)
        destinations[row] = &d_y[first + row * stride];
    kernels::transpose(d_tile.data(), d_tile.rows(), d_tile.cols(), destinations.data());
}

observation observation_builder::finish(const reception& received,
                                        const validation_result& validation)
{
    const int antennas = d_plan.antennas();
    observation round(d_plan.layout());
    round.rows = d_tile.cols();
    round.frequencies = d_plan.frequencies();
    round.left_out = validation.left_out;
    round.unseen_var = validation.unseen_var;
    if (validation.instability_variance > min_reported_variance)
        round.warnings.push_back(
            {cause::unstable_chain, -1, -1, -1, -1, validation.instability_text});
    // The waveform cancels one image, but not a receiver's image of a transmitter's.
    round.lasting_var = robust::square(robust::median(received.image) / 2);
    round.delay.resize(antennas);
    round.noise_var.assign(antennas, robust::median(received.noise_var));
    round.y.swap(d_y);
    if (validation.drift != 0)
        remove_drift(d_plan, validation.drift, round.y);

    std::vector<bool> served(antennas);
    for (int channel = 0; channel < received.channels(); ++channel) {
        const int antenna = received.receivers[channel];
        served[antenna] = true;
        round.noise_var[antenna] = received.noise_var[channel];
        round.delay[antenna] =
            (d_group_delays[d_plan.layout().group_of(antenna)] - d_delays[channel]) /
            d_plan.sample_rate();
    }
    for (int antenna = 0; antenna < antennas; ++antenna)
        if (!served[antenna])
            round.left_out.push_back(make_unserved_finding(antenna));
    return round;
}

round_levels measure_levels(const schedule& plan, const reception& received,
                            const validation_result& validation)
{
    round_levels levels;
    levels.peak = received.peak;
    levels.frequency_offset = validation.frequency_offset;
    levels.link_snr = {received.channels(), plan.layout().slots()};
    for (int channel = 0; channel < received.channels(); ++channel) {
        const double noise = received.noise_var[channel];
        double links = 0, clipped = 0;
        for (int index = 0; index < plan.layout().slots(); ++index) {
            const link_reading& link = received.links(channel, index);
            links += link.listened;
            clipped += link.clipped;
            if (link.signal() > 0)
                levels.link_snr(channel, plan.segments()[index].slot) = link.signal() / noise;
        }
        levels.noise_rms.push_back(std::sqrt(noise / plan.noise_gain()));
        levels.clipped.push_back(clipped / std::max(links, 1.0));
    }
    return levels;
}

} // namespace gr::tddcal::core
