// SPDX-License-Identifier: GPL-3.0-or-later
#include "burst_detector.h"

#include "receiver/band.h"

#include <Eigen/Core>
#include <volk/volk.h>

#include <algorithm>
#include <numeric>

namespace gr::tddcal::core
{
namespace
{
constexpr int max_candidate_count =
    2; // per search, so that one channel's interference cannot hide the rest
constexpr double min_repetition_ratio = 6;  // repetition over its mean in noise
constexpr double false_alarm_exponent = 18; // noise passes for a burst once in exp(this) tries
constexpr double strong_repetition = 0.25;
constexpr double min_derotated_cycles = 0.25; // per symbol; less costs the match under 0.6 dB
} // namespace

burst_detector::burst_detector(const schedule& plan)
    : d_plan(plan), d_size(plan.options().fft_size),
      d_block(d_size / (4 * kernels::width) * kernels::width),
      d_blocks_per_window(d_size / d_block), d_windows(2 * plan.symbol_length() / d_block),
      d_spectra(static_cast<int>(plan.segments().size()), d_size), d_fft(d_size),
      d_derotator(d_size), d_sums(d_windows + d_blocks_per_window - 1), d_phases(d_size),
      d_power(d_size)
{
    for (int index = 0; index < d_spectra.rows(); ++index) {
        const auto& sequence = plan.sequence(index);
        for (std::size_t row = 0; row < sequence.size(); ++row)
            d_spectra(index, wrap_index(plan.bins()[row], d_size)) = sequence[row];
    }
}

std::optional<burst_detection> burst_detector::search(const channel_list& channels, int first,
                                                      int count, std::int64_t position)
{
    d_candidates.clear();
    d_unmatched_phases.clear();
    const double gate = min_repetition_ratio + std::log(std::max(count / 8.0, 1.0));
    for (int channel = first; channel < first + count; ++channel) {
        repetition candidate = best_repetition(channels[channel], position);
        candidate.channel = channel;
        if (candidate.strength * d_block * d_blocks_per_window > gate)
            d_candidates.push_back(candidate);
    }
    const auto candidates_end =
        d_candidates.begin() + std::min<int>(max_candidate_count, d_candidates.size());
    std::partial_sort(d_candidates.begin(), candidates_end, d_candidates.end(),
                      [](const auto& a, const auto& b) { return a.strength > b.strength; });
    for (auto candidate = d_candidates.begin(); candidate != candidates_end; ++candidate)
        if (const auto found = identify(channels[candidate->channel], *candidate))
            return found;
    return {};
}

burst_detector::repetition burst_detector::best_repetition(const sample_buffer& channel,
                                                           std::int64_t position)
{
    const int lag = d_plan.symbol_length(), blocks = static_cast<int>(d_sums.size());
    const cf32* x = channel.read(position, blocks * d_block + lag, d_scratch);
    // Taking off one sample keeps a large DC offset from swamping the sums.
    const cf32 origin = std::isfinite(std::norm(x[0])) ? x[0] : 0;
    for (int block = 0; block < blocks; ++block, x += d_block)
        d_sums[block] = kernels::sum_pair(x, x + lag, origin, d_block);

    repetition best;
    const double per_sample = 1.0 / (d_block * d_blocks_per_window);
    for (int window = 0; window < d_windows; ++window) {
        cf64 product, x_sum, y_sum;
        double energy = 0;
        for (int block = window; block < window + d_blocks_per_window; ++block) {
            product += d_sums[block].product;
            x_sum += d_sums[block].x;
            y_sum += d_sums[block].y;
            energy += d_sums[block].energy;
        }
        product -= per_sample * y_sum * std::conj(x_sum);
        const double varying = energy - per_sample * (std::norm(x_sum) + std::norm(y_sum));
        if (varying > 1e-5 * energy && 4 * std::norm(product) > best.strength * varying * varying) {
            best.rotation = 2.0 * product / varying;
            best.strength = std::norm(best.rotation);
            best.position = position + window * d_block;
        }
    }
    return best;
}

/// Only the phases of the spectrum count, so that neither a strong carrier nor a strong
/// neighbouring burst outweighs a weak match.
void burst_detector::take_phases()
{
    const cf32* spectrum = d_fft.forward();
    for (int n = 0; n < d_size; ++n)
        d_phases[n] = spectrum[n] / std::sqrt(std::norm(spectrum[n]) + 1e-37F);
}

/// Takes the phases of one window, with an offset in cycles per sample removed.
void burst_detector::read_phases(const sample_buffer& channel, std::int64_t position, double offset)
{
    if (offset != d_derotator.get_offset())
        d_derotator.set_offset(offset);
    const cf32 dc_offset =
        offset == 0
            ? cf32()
            : Eigen::Map<const Eigen::VectorXcf>(channel.read(position, d_size, d_scratch), d_size)
                  .mean();
    std::copy_n(d_derotator.read(channel, position, d_size, 0, dc_offset), d_size, d_fft.input());
    take_phases();
}

/// Matched filter of the phases with a segment's sequence. Returns the lag of its peak.
int burst_detector::correlate(int segment)
{
    volk_32fc_x2_multiply_conjugate_32fc(d_fft.input(), d_phases.data(), d_spectra.row(segment),
                                         d_size);
    d_correlation = d_fft.backward();
    return kernels::powers(d_correlation, d_power.data(), d_size);
}

std::optional<burst_detection> burst_detector::identify(const sample_buffer& channel,
                                                        const repetition& candidate)
{
    const int lag = d_plan.symbol_length();
    const cf32* x = channel.read(candidate.position, lag + d_size, d_scratch);
    const cf32 back(std::conj(candidate.rotation) / std::sqrt(candidate.strength));
    for (int n = 0; n < d_size; ++n)
        d_fft.input()[n] = x[n] + back * x[n + lag];
    take_phases();
    if (const auto found = match_segments(channel, candidate);
        found || candidate.strength <= strong_repetition)
        return found;
    const std::vector<cf32> unmatched = d_phases;

    // Half a subcarrier of offset costs the matched filter 4 dB. The phase between the symbols
    // gives the offset up to whole cycles.
    const double cycles = std::arg(candidate.rotation * cf64(0, -1)) / (2 * M_PI);
    for (const double offset : {cycles, cycles - std::copysign(1, cycles)}) {
        if (std::abs(cycles) < min_derotated_cycles)
            break;
        read_phases(channel, candidate.position, offset / lag);
        if (const auto found = match_segments(channel, candidate))
            return found;
    }
    if (d_unmatched_phases.empty())
        d_unmatched_phases = unmatched;
    return {};
}

/// Matches the phases that were last taken against every segment's sequence.
std::optional<burst_detection> burst_detector::match_segments(const sample_buffer& channel,
                                                              const repetition& candidate)
{
    double best = threshold();
    int best_segment = -1, best_lag = 0;
    for (int index = 0; index < d_spectra.rows(); ++index) {
        const int top = correlate(index);
        if (d_power[top] > best) {
            best = d_power[top];
            best_segment = index;
            best_lag = top;
        }
    }
    if (best_segment < 0)
        return {};
    return burst_detection{candidate.channel, best_segment,
                           burst_start(channel, best_segment, candidate.position + best_lag) -
                               d_plan.segments()[best_segment].start};
}

double burst_detector::threshold() const
{
    const double rows = d_plan.options().subcarriers;
    return rows *
           std::min(false_alarm_exponent + std::log(1.0 * d_size * d_spectra.rows()), 0.4 * rows);
}

std::optional<double> burst_detector::estimate_unmatched_offset()
{
    const auto shift = estimate_integer_cfo(d_unmatched_phases, 0, d_spectra.rows());
    return shift ? std::optional(*shift * d_plan.sample_rate() / d_size) : std::nullopt;
}

/// Differential correlation: the phase from one bin to the next hardly depends on the delay, so
/// one correlation along the frequency axis tries every shift. Returns a nonzero shift in bins.
std::optional<int> burst_detector::estimate_integer_cfo(const std::vector<cf32>& phases,
                                                        int first_segment, int end_segment)
{
    const auto transform_steps = [this](const cf32* spectrum) {
        for (int n = 0; n < d_size; ++n)
            d_fft.input()[n] = spectrum[(n + 1) % d_size] * std::conj(spectrum[n]);
        return d_fft.forward();
    };
    std::copy_n(transform_steps(phases.data()), d_size, d_phases.begin());
    for (int index = first_segment; index < end_segment; ++index) {
        volk_32fc_x2_multiply_conjugate_32fc(d_fft.input(), d_phases.data(),
                                             transform_steps(d_spectra.row(index)), d_size);
        const int top = kernels::powers(d_fft.backward(), d_power.data(), d_size);
        if (top != 0 && d_power[top] > threshold() * d_size * d_size)
            return signed_index(top, d_size);
    }
    return {};
}

std::optional<std::int64_t> burst_detector::locate(const sample_buffer& channel, int segment,
                                                   std::int64_t first, std::int64_t last)
{
    double best_power = threshold();
    std::optional<std::int64_t> symbol_start;
    for (std::int64_t position = first; position + d_size <= last; position += d_size / 2) {
        read_phases(channel, position, 0);
        if (const int lag = correlate(segment); d_power[lag] > best_power) {
            best_power = d_power[lag];
            symbol_start = position + lag;
        }
    }
    return symbol_start ? std::optional(burst_start(channel, segment, *symbol_start))
                        : std::nullopt;
}

/// A grid search on the matched filter gives the coarse offset, and the phase from one symbol to
/// the next refines it (Moose's estimator). That phase is 90 degrees at the right offset, and
/// -90 degrees if the spectrum is inverted.
std::optional<burst_offset> burst_detector::estimate_offset(const sample_buffer& channel,
                                                            int segment, std::int64_t arrival)
{
    constexpr int steps_per_bin = 8;
    constexpr double max_null_ratio = 0.2; // sinc^2 for a window that is 65% within the symbol
    constexpr double max_phase_error = M_PI / 3; // a grid step and a third, at the default prefix
    const std::int64_t window = arrival + d_plan.options().cyclic_prefix * 5 / 8;
    read_phases(channel, window, 0);
    const int shift = estimate_integer_cfo(d_phases, segment, segment + 1).value_or(0);

    double best_power = threshold(), coarse_offset = 0;
    int best_lag = -1;
    cf64 first_peak;
    for (int step = -steps_per_bin; step <= steps_per_bin; ++step) {
        const double offset = (shift + static_cast<double>(step) / steps_per_bin) / d_size;
        read_phases(channel, window, offset);
        if (const int lag = correlate(segment); d_power[lag] > best_power) {
            best_power = d_power[lag];
            best_lag = lag;
            coarse_offset = offset;
            first_peak = d_correlation[lag];
        }
    }
    if (best_lag < 0)
        return {};
    // A window that holds a whole symbol has nulls one bin away. One that holds little of it does
    // not, and matches at any offset.
    for (const double bins : {-1.0, 1.0}) {
        read_phases(channel, window, coarse_offset + bins / d_size);
        correlate(segment);
        if (d_power[best_lag] > max_null_ratio * best_power)
            return {};
    }
    read_phases(channel, window + d_plan.symbol_length(), coarse_offset);
    correlate(segment);
    const double second_power = d_power[best_lag];
    const cf64 rotation = cf64(d_correlation[best_lag]) * std::conj(first_peak) * cf64(0, -1);
    const bool is_inverted = rotation.real() < 0;
    const double phase = std::arg(is_inverted ? -rotation : rotation);
    if (!(second_power > best_power / 2 && best_power > second_power / 2) ||
        std::abs(phase) > max_phase_error)
        return {};
    const double cycles_per_radian = 1 / (2 * M_PI * d_plan.symbol_length());
    const double phase_variance =
        d_plan.options().subcarriers / 2.0 * (1 / best_power + 1 / second_power);
    return burst_offset{coarse_offset + phase * cycles_per_radian,
                        phase_variance * cycles_per_radian * cycles_per_radian, is_inverted};
}

/// The match gives a symbol's position only modulo its size, and not which symbol it is.
std::int64_t burst_detector::burst_start(const sample_buffer& channel, int segment,
                                         std::int64_t some_symbol)
{
    const int symbols = d_plan.symbols(), length = d_plan.symbol_length();
    std::vector<double> match(2 * symbols + 2);
    double best = -1;
    std::int64_t body = some_symbol;
    for (const std::int64_t guess : {some_symbol, some_symbol - d_size, some_symbol + d_size}) {
        const std::int64_t earliest = guess - symbols * length;
        for (int i = 0; i < 2 * symbols + 2; ++i) {
            read_phases(channel, earliest + i * length, 0);
            cf32 sum;
            volk_32fc_x2_conjugate_dot_prod_32fc(&sum, d_phases.data(), d_spectra.row(segment),
                                                 d_size);
            match[i] = std::isfinite(std::norm(sum)) ? std::abs(sum) : 0;
        }
        for (int i = 0; i <= symbols + 2; ++i) {
            const double total = std::accumulate(&match[i], &match[i] + symbols, 0.0);
            if (total > best) {
                best = total;
                body = earliest + i * length;
            }
        }
    }
    return body - d_plan.options().cyclic_prefix;
}

} // namespace gr::tddcal::core
