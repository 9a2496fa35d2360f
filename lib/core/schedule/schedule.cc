// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/schedule.h>

#include "pilot_symbol.h"
#include "refuse.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>
#include <tuple>

namespace gr::tddcal::core
{

struct schedule::tables {
    tables(grouping layout_, const schedule_options& options_)
        : layout(std::move(layout_)), options(options_)
    {
    }

    grouping layout;
    schedule_options options;
    std::vector<int> bins;
    std::vector<segment> segments;

    // Designed on first use, because a planner makes many schedules that it never sends.
    std::once_flag designed;
    std::vector<pilot_symbol> symbols; // per segment
    double rms = 0;
};

namespace
{

/// Half power, so that a compressing amplifier shows as a gain between the two copies.
constexpr double check_level = M_SQRT1_2;

void require_range(const char* name, int value, int low, int high)
{
    if (value < low || value > high)
        refuse("{} is {}; choose {} to {}", name, value, low, high);
}

void require_even(const char* name, int value, int low, int high)
{
    if (value < low || value > high || value % 2)
        refuse("{} is {}; choose an even number from {} to {}", name, value, low, high);
}

schedule_options completed(schedule_options options, int groups)
{
    if (!(options.sample_rate >= 1 && options.sample_rate <= 1e12))
        refuse("sample_rate is {}; give 1 to 1e12 samples per second", options.sample_rate);
    require_even("fft_size", options.fft_size, 64, max_fft_size);
    if (options.subcarriers == 0)
        options.subcarriers = options.fft_size * 25 / 64 * 2;
    if (options.cyclic_prefix == 0)
        options.cyclic_prefix = options.fft_size / 4;
    if (options.check_slots == 0)
        options.check_slots = std::clamp(groups, 3, 4);
    require_even("subcarriers", options.subcarriers, std::max(48, options.fft_size / 8 * 2),
                 options.fft_size - 2);
    require_range("cyclic_prefix", options.cyclic_prefix, 8, options.fft_size / 2);
    require_range("guard", options.guard, 0, 1 << 24);
    require_range("repetitions", options.repetitions, 1, max_repetitions);
    require_range("check_slots", options.check_slots, 3, std::max(groups, 3));
    if (!(options.amplitude >= 1e-6 && options.amplitude <= 1))
        refuse("amplitude is {}; choose 1e-6 to 1, which is full scale", options.amplitude);
    if (!(options.period >= 0 && options.period <= 1e6))
        refuse("period is {}; give up to 1e6 seconds, or 0 for rounds back to back",
               options.period);
    return options;
}

/// The checked groups open and close the round, so that any fault falls between their copies.
/// They are spread over the array, so that every receiver is near one, and no one radio has all.
std::vector<segment> order_segments(const grouping& layout, int checks)
{
    const int groups = static_cast<int>(layout.groups().size());
    std::vector<int> checked(checks), order(groups);
    for (int check = 0; check < checks; ++check)
        checked[check] = check * (groups - 1) / (checks - 1);
    std::iota(order.begin(), order.end(), 0);
    std::stable_partition(order.begin(), order.end(), [&](int group) {
        return std::binary_search(checked.begin(), checked.end(), group);
    });
    // With unequal times between the copies, no phase step per slot adds up to whole turns in all.
    std::swap(checked[0], checked[1]);

    std::vector<segment> segments;
    for (const int group : order)
        for (int column = 0; column < layout.pilots()[group].cols(); ++column)
            segments.push_back({segment::pilot, layout.first_slot(group) + column, group});
    segments.push_back({segment::silent});
    for (const int group : checked) {
        // The strongest column, since a pilot matrix may hold zeros.
        const auto& pilots = layout.pilots()[group];
        std::vector<double> power(pilots.cols());
        for (std::size_t entry = 0; entry < pilots.size(); ++entry)
            power[entry % power.size()] += std::norm(pilots.data()[entry]);
        const double most = *std::max_element(power.begin(), power.end());
        int column = 0;
        while (power[column] < 0.7 * most)
            ++column;
        segments.push_back(
            {segment::check, layout.first_slot(group) + column, group, 0, check_level});
    }
    return segments;
}

auto fields(const schedule_options& o)
{
    return std::tie(o.sample_rate, o.fft_size, o.subcarriers, o.cyclic_prefix, o.guard,
                    o.repetitions, o.amplitude, o.period, o.check_slots);
}

} // namespace

schedule::schedule(grouping layout, schedule_options options)
{
    options = completed(options, static_cast<int>(layout.groups().size()));
    d_tables = std::make_shared<tables>(std::move(layout), options);
    for (int bin = -options.subcarriers / 2; bin <= options.subcarriers / 2; ++bin)
        if (bin != 0)
            d_tables->bins.push_back(bin);

    d_tables->segments = order_segments(d_tables->layout, options.check_slots);
    std::int64_t start = options.guard;
    for (segment& part : d_tables->segments) {
        part.start = start;
        start += burst_length() + options.guard;
    }
    if (round_length() > max_round_length)
        refuse("a round takes {} samples, and at most {} are supported; use fewer slots or "
               "repetitions, or a smaller fft_size",
               round_length(), max_round_length);
    if (options.period > 0 && std::llround(options.period * sample_rate()) < round_length())
        refuse("period is {} s but a round takes {} s; lengthen it, or use 0 for rounds back to "
               "back",
               options.period, airtime());
}

const grouping& schedule::layout() const { return d_tables->layout; }
const schedule_options& schedule::options() const { return d_tables->options; }
const std::vector<int>& schedule::bins() const { return d_tables->bins; }
const std::vector<segment>& schedule::segments() const { return d_tables->segments; }

std::vector<double> schedule::frequencies() const
{
    std::vector<double> hertz(bins().begin(), bins().end());
    for (double& value : hertz)
        value *= sample_rate() / options().fft_size;
    return hertz;
}

std::int64_t schedule::round_length() const
{
    return segments().back().start + burst_length() + options().guard;
}

std::int64_t schedule::period_length() const
{
    return std::max<std::int64_t>(round_length(), std::llround(options().period * sample_rate()));
}

const schedule::tables& schedule::with_waveform() const
{
    std::call_once(d_tables->designed, [this] {
        double peak = 0, largest_pilot = 0;
        for (const segment& part : segments()) {
            const int seed = static_cast<int>(d_tables->symbols.size()) + 1;
            d_tables->symbols.push_back(
                part.kind == segment::silent
                    ? pilot_symbol{}
                    : design_pilot_symbol(options().fft_size, bins(), seed));
            peak = std::max(peak, d_tables->symbols.back().peak);
        }
        for (const auto& pilots : layout().pilots())
            for (std::size_t entry = 0; entry < pilots.size(); ++entry)
                largest_pilot = std::max(largest_pilot, std::abs(pilots.data()[entry]));
        constexpr double rounding_margin = 1 - 1e-6;
        d_tables->rms = rounding_margin * options().amplitude / (peak * largest_pilot);
    });
    return *d_tables;
}

const std::vector<cf32>& schedule::sequence(int segment_index) const
{
    return with_waveform().symbols.at(segment_index).spectrum;
}

double schedule::rms() const { return with_waveform().rms; }

double schedule::noise_gain() const
{
    return options().subcarriers / (rms() * rms() * symbols() * options().fft_size);
}

void schedule::render(int antenna, std::int64_t first, std::int64_t count, cf32* out) const
{
    if (antenna < 0 || antenna >= antennas())
        refuse("there is no antenna {}; the schedule has 0 to {}", antenna, antennas() - 1);
    const tables& made = with_waveform();
    const int group = layout().group_of(antenna);
    const int size = options().fft_size, prefix = options().cyclic_prefix;
    std::fill_n(out, count, cf32());
    for (std::size_t index = 0; index < made.segments.size(); ++index) {
        const segment& part = made.segments[index];
        if (part.group != group)
            continue;
        const cf32* symbol = made.symbols[index].samples.data();
        cf32 gain(layout().pilot(antenna, part.slot) * made.rms * part.level);
        // Writes what is wanted of `length` samples of the symbol that belong at `position`.
        const auto place = [&](std::int64_t position, const cf32* source, int length) {
            const std::int64_t end = std::min(position + length, first + count);
            for (std::int64_t n = std::max(position, first); n < end; ++n)
                out[n - first] = gain * source[n - position];
        };
        for (std::int64_t at = part.start; at < part.start + burst_length();
             at += symbol_length()) {
            place(at, symbol + size - prefix, prefix);
            place(at + prefix, symbol, size);
            gain *= cf32(0, 1);
        }
    }
}

bool schedule::operator==(const schedule& other) const
{
    return layout() == other.layout() && fields(options()) == fields(other.options());
}

} // namespace gr::tddcal::core
