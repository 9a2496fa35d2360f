// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/link_format.h>

#include "fft.h"
#include "refuse.h"

#include <cmath>
#include <random>

namespace gr::tddcal::core
{
namespace
{

constexpr int min_fft_size = 16;
/// With smoothing this gives 18 dB of processing gain, which keeps the interference from the uplink
/// estimate 10 dB under a user's noise although the array sends more power than the user.
constexpr int min_default_pilot_symbols = 16;
constexpr int max_symbols = 1024;

void check_range(const char* name, int value, int minimum, int maximum)
{
    if (value < minimum || value > maximum)
        refuse("{} is {}; it must be from {} to {}", name, value, minimum, maximum);
}

link_options complete_options(link_options options, int antennas)
{
    check_range("users", options.users, 1, antennas);
    check_range("fft_size", options.fft_size, min_fft_size, max_fft_size);
    const int half = options.fft_size / 2;
    if (options.fft_size % 2 != 0)
        refuse("fft_size is {}; it must be even", options.fft_size);
    if (options.cyclic_prefix == 0)
        options.cyclic_prefix = options.fft_size / 8;
    if (options.pilot_symbols == 0)
        options.pilot_symbols = std::max(min_default_pilot_symbols, 2 * options.users);
    check_range("cyclic_prefix", options.cyclic_prefix, 1, half);
    check_range("pilot_symbols", options.pilot_symbols, options.users + 1, max_symbols);
    check_range("data_symbols", options.data_symbols, 1, max_symbols);
    if (!(options.amplitude > 0 && options.amplitude <= 1))
        refuse("amplitude is {}; it must be above 0 and at most 1", options.amplitude);

    auto& carriers = options.carriers;
    if (carriers.empty())
        for (int bin = -(3 * half / 4); bin <= 3 * half / 4; ++bin)
            if (bin != 0)
                carriers.push_back(bin);
    std::sort(carriers.begin(), carriers.end());
    check_range("the lowest carrier", carriers.front(), -half, half - 1);
    check_range("the highest carrier", carriers.back(), -half, half - 1);
    if (const auto repeat = std::adjacent_find(carriers.begin(), carriers.end());
        repeat != carriers.end())
        refuse("carrier {} is listed twice", *repeat);
    return options;
}

} // namespace

direction parse_direction(const std::string& name)
{
    if (name != "uplink" && name != "downlink")
        refuse("the slot is '{}'; it must be 'uplink' or 'downlink'", name);
    return name == "uplink" ? direction::uplink : direction::downlink;
}

link_format::link_format(schedule plan, link_options options)
    : d_plan(std::move(plan)), d_options(complete_options(std::move(options), d_plan.antennas()))
{
    // Newman's quadratic phases give a flat spectrum with a low crest factor.
    const auto& carriers = d_options.carriers;
    const double span = carriers.back() - carriers.front() + 1;
    fft transform(fft_size());
    std::fill_n(transform.input(), fft_size(), 0);
    for (const int bin : carriers) {
        d_sequence.emplace_back(std::polar(1.0, M_PI * bin * bin / span));
        transform.input()[(bin + fft_size()) % fft_size()] = d_sequence.back();
    }
    const cf32* samples = transform.backward();
    float peak = 0;
    for (int index = 0; index < fft_size(); ++index)
        peak = std::max(peak, std::abs(samples[index]));
    d_uplink_scale = d_options.amplitude / peak;
}

std::vector<double> link_format::get_frequencies() const
{
    std::vector<double> frequencies(d_options.carriers.begin(), d_options.carriers.end());
    for (double& hz : frequencies)
        hz *= d_plan.sample_rate() / fft_size();
    return frequencies;
}

int link_format::get_symbol_count(direction slot) const
{
    return slot == direction::uplink ? d_options.pilot_symbols
                                     : users() + 1 + d_options.data_symbols;
}

int link_format::get_slot_length(direction slot) const
{
    return get_symbol_count(slot) * symbol_length() + 2 * guard_length();
}

std::int64_t link_format::get_slot_start(direction slot) const
{
    // One more guard separates the slots, in which a radio switches between TX and RX.
    const std::int64_t uplink = d_plan.round_length() + guard_length();
    const std::int64_t downlink = uplink + get_slot_length(direction::uplink) + guard_length();
    const std::int64_t end = downlink + get_slot_length(direction::downlink) + guard_length();
    if (end > d_plan.period_length())
        refuse("the schedule's period is {:.4g} s, but a round, an uplink slot and a downlink slot "
               "take {:.4g} s; lengthen the period",
               d_plan.options().period, static_cast<double>(end) / d_plan.sample_rate());
    return slot == direction::uplink ? uplink : downlink;
}

void link_format::check_user(int user) const { check_range("user", user, 0, users() - 1); }

matrix<cf32> link_format::get_pilots(direction slot, int user) const
{
    check_user(user);
    const bool is_uplink = slot == direction::uplink;
    matrix<cf32> pilots(is_uplink ? d_options.pilot_symbols : users() + 1, carrier_count());
    for (int symbol = 0; symbol < pilots.rows(); ++symbol) {
        // Uplink pilots are separated by an orthogonal cover code: the rows of a DFT matrix.
        const cf32 factor(is_uplink
                              ? std::polar(d_uplink_scale, 2 * M_PI * user * symbol / pilots.rows())
                              : cf64(symbol == user));
        std::transform(d_sequence.begin(), d_sequence.end(), pilots.row(symbol),
                       [factor](cf32 value) { return value * factor; });
    }
    return pilots;
}

std::vector<cf32> link_format::get_test_symbols(int user) const
{
    check_user(user);
    std::mt19937 generator(user); // the standard fixes its output
    const auto draw_part = [&] {
        return static_cast<float>(generator() & 1 ? M_SQRT1_2 : -M_SQRT1_2);
    };
    std::vector<cf32> symbols(static_cast<std::size_t>(d_options.data_symbols) * carrier_count());
    for (cf32& symbol : symbols)
        symbol = {draw_part(), draw_part()};
    return symbols;
}

void link_format::extract_carriers(const cf32* vector, cf32* carriers) const
{
    for (const int bin : d_options.carriers)
        *carriers++ = vector[fft_size() / 2 + bin];
}

void link_format::insert_carriers(const cf32* carriers, cf32* vector) const
{
    std::fill_n(vector, fft_size(), 0);
    for (const int bin : d_options.carriers)
        vector[fft_size() / 2 + bin] = *carriers++;
}

} // namespace gr::tddcal::core
