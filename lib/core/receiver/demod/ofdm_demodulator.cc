// SPDX-License-Identifier: GPL-3.0-or-later
#include "ofdm_demodulator.h"

#include "clipping_detector.h"
#include "receiver/band.h"
#include "receiver/robust.h"

#include <Eigen/Core>
#include <volk/volk.h>

namespace gr::tddcal::core
{
namespace
{
constexpr double taper_noise_width = 1.94; // bins, of the sin^4 taper
constexpr double interference = 8;         // a silent bin this far over the median is not noise
constexpr double min_noise_ratio = 1e-7;   // of the mean link: even noise-free input has rounding

/// Undoes the rotation by j per symbol, after `symbols` symbols.
cf32 get_symbol_derotation(int symbols)
{
    return std::array<cf32, 4>{{{1, 0}, {0, -1}, {-1, 0}, {0, 1}}}[symbols % 4];
}
} // namespace

ofdm_demodulator::ofdm_demodulator(const schedule& plan, std::vector<int> receivers,
                                   double full_scale)
    : d_plan(plan), d_full_scale(full_scale), d_size(plan.options().fft_size),
      d_early(plan.options().cyclic_prefix * 3 / 8),
      d_window(plan.options().cyclic_prefix - d_early),
      d_weights(static_cast<int>(plan.segments().size()), d_size), d_taper(d_size),
      d_power(d_size), d_halves{fft(d_size), fft(d_size)}, d_profile(d_size), d_copies(plan),
      d_derotator(plan.symbol_length() + d_size), d_origins(receivers.size()),
      d_dc_offsets(receivers.size()), d_spectrum(d_size)
{
    const int rows = plan.options().subcarriers, half = rows / 2;
    d_reach = std::min((half + 8) / 8 * 8, d_size / 2);
    const int main_lobe = 3 * d_size / half + 1;
    d_quiet_first = d_window + main_lobe;
    d_quiet_end = d_size - d_early - main_lobe;
    const double quiet_fraction = 1.0 * (d_quiet_end - d_quiet_first) / d_size;
    d_floor_scatter = std::exp(robust::sigma_threshold *
                               std::sqrt(taper_noise_width / rows * (1 + 1 / quiet_fraction)));

    const auto advance = delay_response(plan, -d_early);
    const double scale = std::sqrt(rows) / (plan.rms() * plan.symbols() * d_size);
    for (int row = 0; row < rows; ++row) {
        const int bin = wrap_index(plan.bins()[row], d_size);
        // Each side of DC has its own taper, so that the gap throws no sidelobes either.
        d_taper[bin] = static_cast<float>(std::pow(std::sin(M_PI * (row % half + 0.5) / half), 4));
        d_taper_energy += d_taper[bin] * d_taper[bin];
        for (int index = 0; index < d_weights.rows(); ++index) {
            const segment& part = plan.segments()[index];
            const bool silent = part.kind == segment::silent;
            d_silent = silent ? index : d_silent;
            d_weights(index, bin) = static_cast<float>(scale / part.level) * advance[row] *
                                    (silent ? 1 : std::conj(plan.sequence(index)[row]));
        }
    }

    const int channels = static_cast<int>(receivers.size());
    d_result.receivers = std::move(receivers);
    d_result.links = {channels, d_weights.rows()};
    d_result.noise_var.resize(channels);
    d_result.peak.resize(channels);
    d_result.image.resize(channels);
    d_result.mask = {channels, d_size};
}

const reception& ofdm_demodulator::receive(const channel_list& channels, const alignment& where,
                                           observation_builder& round)
{
    d_result.copies.clear();
    for (int channel = 0; channel < d_result.channels(); ++channel) {
        const sample_buffer& samples = channels[channel];
        // A stream's skew shifts the oscillator's phase with the samples. A chain's delay does not.
        const std::int64_t delay = samples.shift() + where.receiver[channel];
        d_origins[channel] = where.start + (std::abs(delay) > max_chain_delay ? delay : 0);
        measure_silence(samples, channel, where.arrival(channel, d_plan.segments()[d_silent]));
        const int antenna = d_result.receivers[channel],
                  own_group = d_plan.layout().group_of(antenna);
        round.begin_channel(channel, antenna);
        for (int index = 0; index < d_result.segments(); ++index) {
            const segment& part = d_plan.segments()[index];
            if (index == d_silent || part.group == own_group)
                continue;
            measure_link(samples, channel, index, where.arrival(channel, part));
            if (part.kind == segment::pilot)
                round.add(part, d_copies.spectrum(index));
        }
        round.end_channel(antenna);
        find_clipping(samples, channel, where);
        d_copies.compare(d_result, channel);
        d_result.image[channel] = measure_image(samples, channel, where);
    }
    floor_noise();
    return d_result;
}

bool ofdm_demodulator::intact(const sample_buffer& samples, int channel,
                              const alignment& where) const
{
    return samples.intact(where.arrival(channel, d_plan.segments().front()) + d_window,
                          where.arrival(channel, d_plan.segments().back()) + d_plan.burst_length() -
                              d_early);
}

const cf32* ofdm_demodulator::demodulate(const sample_buffer& samples, int channel, int index,
                                         const alignment& where)
{
    d_next_windows = {};
    transform_halves(samples, channel, where.arrival(channel, d_plan.segments()[index]));
    const cf32 rotation = get_symbol_derotation(d_plan.options().repetitions);
    for (int bin = 0; bin < d_size; ++bin)
        d_spectrum[bin] = d_weights(index, bin) * d_result.mask(channel, bin) *
                          (d_half_spectra[0][bin] + rotation * d_half_spectra[1][bin]);
    return d_spectrum.data();
}

const cf32* ofdm_demodulator::read(const sample_buffer& samples, int channel, std::int64_t first,
                                   int count)
{
    return d_derotator.read(samples, first, count, d_origins[channel], d_dc_offsets[channel]);
}

/// Adds up the symbols of each half of a burst, and transforms both sums. Returns the peak.
float ofdm_demodulator::transform_halves(const sample_buffer& samples, int channel,
                                         std::int64_t arrival)
{
    const int repetitions = d_plan.options().repetitions;
    std::int64_t window = arrival + d_window;
    float peak = 0;
    for (int half = 0; half < 2; ++half) {
        cf32* sum = d_halves[half].input();
        for (int symbol = 0; symbol < repetitions; ++symbol, window += d_plan.symbol_length()) {
            const cf32* x = read(samples, channel, window, d_size);
            float symbol_peak =
                symbol == 0 ? kernels::copy_with_peak(x, sum, d_size)
                            : kernels::add_rotated(x, get_symbol_derotation(symbol), sum, d_size);
            if (get_frequency_offset() != 0) // the converter's limit applies before the derotation
                symbol_peak = kernels::copy_with_peak(samples.read(window, d_size, d_scratch),
                                                      d_spectrum.data(), d_size);
            peak = std::max(peak, symbol_peak);
        }
        fetch_quarter(half);
        d_half_spectra[half] = d_halves[half].forward();
    }
    return peak;
}

/// Stores the spectrum, and leaves it tapered in d_profile's input.
kernels::half_sums ofdm_demodulator::combine(int channel, int index)
{
    const kernels::half_spectra bins{d_half_spectra[0],    d_half_spectra[1],
                                     d_weights.row(index), d_result.mask.row(channel),
                                     d_taper.data(),       d_copies.spectrum(index),
                                     d_profile.input()};
    kernels::half_sums sums;
    for (const int first : {0, d_size - d_reach})
        kernels::combine_halves(bins, get_symbol_derotation(d_plan.options().repetitions), first,
                                first + d_reach, sums);
    return sums;
}

/// The next burst is fetched a quarter at a time, so that memory works during the transforms.
void ofdm_demodulator::fetch_quarter(int quarter) const
{
    for (const cf32* window : d_next_windows)
        if (window)
            kernels::prefetch(window + quarter * d_size / 4, d_size / 4);
}

void ofdm_demodulator::measure_silence(const sample_buffer& samples, int channel,
                                       std::int64_t arrival)
{
    d_next_windows = {};
    if (get_frequency_offset() != 0) {
        const int count = d_plan.burst_length() - d_plan.options().cyclic_prefix;
        d_dc_offsets[channel] = Eigen::Map<const Eigen::VectorXcf>(
                                    samples.read(arrival + d_window, count, d_scratch), count)
                                    .mean();
    }
    d_result.peak[channel] = transform_halves(samples, channel, arrival);
    const std::vector<int>& bins = d_plan.bins();
    const int rows = static_cast<int>(bins.size());
    const auto get_bin_index = [&](int row) {
        return bins[row] < 0 ? bins[row] + d_size : bins[row];
    };
    std::vector<float> noise(rows);
    float total = 0, largest = 0;
    for (int row = 0; row < rows; ++row) {
        const int n = get_bin_index(row);
        noise[row] = std::norm(d_half_spectra[0][n]) + std::norm(d_half_spectra[1][n]);
        total += noise[row];
        largest = std::max(largest, noise[row]);
    }
    const bool finite = std::isfinite(total);
    d_result.links(channel, d_silent).finite = finite;

    float* mask = d_result.mask.row(channel);
    std::fill_n(mask, d_size, 1.0F);
    d_unmasked_count = rows;
    // A narrow interferer is left for the estimator to find, so it must not count as noise.
    if (finite && largest * static_cast<float>(rows) > interference / 1.3 * total) {
        const double limit = interference * robust::median(noise);
        total = 0;
        for (int row = 0; row < rows; ++row) {
            mask[get_bin_index(row)] = noise[row] <= limit;
            total += mask[get_bin_index(row)] * noise[row];
            d_unmasked_count -= noise[row] > limit;
        }
    }
    d_result.noise_var[channel] =
        finite ? total * std::norm(d_weights(d_silent, 1)) / d_unmasked_count : 0;

    combine(channel, d_silent);
    cf32 energy;
    volk_32fc_x2_conjugate_dot_prod_32fc(&energy, d_profile.input(), d_profile.input(), d_size);
    d_silent_floor = energy.real() / d_taper_energy;
}

void ofdm_demodulator::measure_link(const sample_buffer& samples, int channel, int index,
                                    std::int64_t arrival)
{
    const std::int64_t next = arrival + d_plan.burst_length() + d_plan.options().guard + d_window;
    d_next_windows = {samples.find(next, d_size),
                      samples.find(next + d_plan.symbol_length(), d_size)};
    const float peak = transform_halves(samples, channel, arrival);
    fetch_quarter(2);
    const auto sums = combine(channel, index);
    fetch_quarter(3);
    link_reading& link = d_result.links(channel, index) = {};
    link.finite = std::isfinite(sums.energy);
    if (!link.finite)
        return;
    link.listened = true;
    link.power = sums.energy / d_unmasked_count;
    link.imbalance = 2 * sums.imbalance / d_unmasked_count;
    link.rotation = 4.0 * cf64(sums.rotation) / d_unmasked_count;

    const int top = kernels::powers(d_profile.backward(), d_power.data(), d_size);
    float quiet = 0;
    volk_32f_accumulator_s32f(&quiet, &d_power[d_quiet_first], d_quiet_end - d_quiet_first);
    link.lag = signed_index(top, d_size);
    link.tap = d_power[top] / d_taper_energy;
    link.floor = quiet / (d_taper_energy * (d_quiet_end - d_quiet_first));

    const double boost = 1 / robust::square(d_plan.segments()[index].level);
    link.silent_floor = boost * d_silent_floor;
    link.noisy = link.floor > d_floor_scatter * link.silent_floor &&
                 link.floor > min_noise_ratio * link.power;
    link.excess = link.floor - link.silent_floor * (link.noisy ? 1 : 1 / d_floor_scatter);
    link.noise = std::max(link.noisy ? link.floor : boost * d_result.noise_var[channel],
                          min_noise_ratio * link.power);
    link.peak = peak;
    d_result.peak[channel] = std::max<double>(d_result.peak[channel], peak);
}

/// Unless the strongest link clipped, only the distorted ones need a test.
void ofdm_demodulator::find_clipping(const sample_buffer& samples, int channel,
                                     const alignment& where)
{
    link_reading* links = d_result.links.row(channel);
    const auto clipped = [&](std::ptrdiff_t index) {
        const std::int64_t window = where.arrival(channel, d_plan.segments()[index]) + d_window;
        return (d_full_scale > 0 && links[index].peak >= 0.99 * d_full_scale) ||
               is_clipped(samples.read(window, d_size, d_scratch), d_size, d_power);
    };
    const auto* strongest = std::max_element(links, links + d_result.segments(),
                                             [](auto& a, auto& b) { return a.peak < b.peak; });
    const bool suspect = clipped(strongest - links);
    for (int index = 0; index < d_result.segments(); ++index)
        links[index].clipped =
            links[index].listened && (suspect || links[index].noisy) && clipped(index);
}

/// From one symbol to the next, a signal rotates by j and its image by -j.
double ofdm_demodulator::measure_image(const sample_buffer& samples, int channel,
                                       const alignment& where)
{
    const link_reading* links = d_result.links.row(channel);
    const auto* strongest =
        std::max_element(links, links + d_result.segments(),
                         [](auto& a, auto& b) { return a.signal() < b.signal(); });
    if (!(strongest->signal() > 10 * strongest->noise))
        return 0;
    const int length = d_plan.symbol_length();
    const cf32* x = read(samples, channel,
                         where.arrival(channel, d_plan.segments()[strongest - links]) + d_window,
                         length + d_size);
    const auto power_after = [&](cf32 rotation) { // without DC
        cf32* sum = d_halves[0].input();
        kernels::copy_with_peak(x, sum, d_size);
        kernels::add_rotated(x + length, rotation, sum, d_size);
        const cf32 mean = Eigen::Map<const Eigen::VectorXcf>(sum, d_size).mean();
        cf32 energy;
        volk_32fc_x2_conjugate_dot_prod_32fc(&energy, sum, sum, d_size);
        return static_cast<double>(energy.real()) / d_size - std::norm(mean);
    };
    const double noise = 2 * d_result.noise_var[channel] / d_plan.noise_gain();
    const double image =
        (power_after(get_symbol_derotation(3)) - noise) / power_after(get_symbol_derotation(1));
    return image > 0 ? std::min(image, 1.0) : 0;
}

/// No receiver may claim to be free of noise, and one that gives only zeros has no scale at all.
void ofdm_demodulator::floor_noise()
{
    double largest = 0;
    for (int channel = 0; channel < d_result.channels(); ++channel) {
        double power = 0;
        for (int index = 0; index < d_result.segments(); ++index)
            power += d_result.links(channel, index).power / d_result.segments();
        double& noise = d_result.noise_var[channel];
        noise = std::max(noise, min_noise_ratio * power);
        largest = std::max(largest, noise);
    }
    std::replace(d_result.noise_var.begin(), d_result.noise_var.end(), 0.0, largest);
}

} // namespace gr::tddcal::core
