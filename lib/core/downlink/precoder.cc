// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/precoder.h>

#include "estimation/parallel.h"
#include "precoder_kernels.h"
#include "refuse.h"

#include <gnuradio/tddcal/core/correction.h>

#include <cmath>
#include <numeric>
#include <utility>

namespace gr::tddcal::core
{
namespace
{

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr double max_snr_db = 100;
constexpr double max_weight_count = 1 << 27; // 1 GiB

precoder_shape make_shape(int antennas, int users, const std::vector<double>& frequencies)
{
    if (antennas < 2 || antennas > max_antennas)
        refuse("antennas is {}; it must be from 2 to {}", antennas, max_antennas);
    if (users < 1 || users > antennas)
        refuse("users is {}; it must be from 1 to the number of antennas, {}", users, antennas);
    const auto max_count = std::min<std::size_t>(
        max_fft_size, static_cast<std::size_t>(max_weight_count / antennas / users));
    if (frequencies.empty() || frequencies.size() > max_count)
        refuse("there are {} frequencies; 1 to {} are supported", frequencies.size(), max_count);
    for (const double hz : frequencies)
        if (!std::isfinite(hz))
            refuse("a frequency is {}; give baseband Hz", hz);
    return {antennas, users, static_cast<int>(frequencies.size())};
}

void check_options(const precoder_options& options, int antennas)
{
    if (options.method != "mr" && options.method != "zf" && options.method != "rzf")
        refuse("method is '{}'; it must be 'mr', 'zf' or 'rzf'", options.method);
    if (!(std::abs(options.snr_db) <= max_snr_db))
        refuse("snr_db is {}; it must be from -{1} to {1}", options.snr_db, max_snr_db);
    if (options.max_rms.size() != 1 && static_cast<int>(options.max_rms.size()) != antennas)
        refuse("max_rms has {} values; give one, or one for each of the {} antennas",
               options.max_rms.size(), antennas);
    if (options.threads < 0)
        refuse("threads is {}; it must not be negative", options.threads);
    for (const double rms : options.max_rms)
        if (!(rms > 0 && std::isfinite(rms)))
            refuse("max_rms is {}; it must be positive and finite", rms);
}

/// The variance of each antenna's relative error in f, without the reference's error, which is
/// common to all antennas and so causes no interference. The reference is taken to be as accurate
/// as the best other antenna.
void compute_independent_variances(const interpolation& band, int subcarrier, double* variances)
{
    const int antennas = band.f.cols();
    double common = std::numeric_limits<double>::infinity();
    for (int antenna = 0; antenna < antennas; ++antenna) {
        const double relative =
            band.std(subcarrier, antenna) / std::abs(band.f(subcarrier, antenna));
        variances[antenna] = std::isfinite(relative) ? relative * relative : 0;
        if (variances[antenna] > 0)
            common = std::min(common, variances[antenna] / 2);
    }
    for (int antenna = 0; antenna < antennas && std::isfinite(common); ++antenna)
        variances[antenna] = std::max(variances[antenna] - common, common);
}

} // namespace

struct precoder::state {
    state(const precoder_shape& shape_, std::vector<double> frequencies_, precoder_options options_)
        : shape(shape_), frequencies(std::move(frequencies_)), options(std::move(options_)),
          f(shape.subcarriers, shape.antennas + get_precoder_lane_count()),
          weights(shape.subcarriers, shape.padded_antennas() * shape.padded_users())
    {
    }

    precoder_shape shape;
    std::vector<double> frequencies;
    precoder_options options;
    blocked_array f; // padded with zeros, because the kernel reads whole tiles of antennas
    blocked_array weights;
    matrix<double> f_variance; // (subcarriers, antennas); empty without a calibration
    int usable_count = 0;
    float gain = 0;
};

precoder::precoder(int antennas, int users, std::vector<double> frequencies,
                   const precoder_options& options)
{
    const precoder_shape shape = make_shape(antennas, users, frequencies);
    check_options(options, antennas);
    d_state = std::make_unique<state>(shape, std::move(frequencies), options);
    clear_calibration();
}

precoder::precoder(precoder&&) noexcept = default;
precoder& precoder::operator=(precoder&&) noexcept = default;
precoder::~precoder() = default;

int precoder::antennas() const { return d_state->shape.antennas; }
int precoder::users() const { return d_state->shape.users; }
int precoder::subcarriers() const { return d_state->shape.subcarriers; }

int precoder::set_calibration(const estimate& calibration, const radio_setup& stream)
{
    require_applicable(calibration, stream);
    if (calibration.antennas() != antennas())
        refuse("the calibration has {} antennas, but the precoder has {}", calibration.antennas(),
               antennas());
    const auto usable_count = static_cast<int>(
        antennas() - std::count(calibration.usable.begin(), calibration.usable.end(), 0));
    if (usable_count < users())
        refuse("the calibration has {} usable antennas, which cannot separate {} users",
               usable_count, users());
    const interpolation band = interpolate(calibration, d_state->frequencies);
    const auto is_measured = [&](int subcarrier) {
        return std::any_of(band.std.row(subcarrier), band.std.row(subcarrier + 1),
                           [](double std) { return std::isfinite(std); });
    };
    int muted_count = 0;
    for (int subcarrier = 0; subcarrier < subcarriers(); ++subcarrier)
        muted_count += !is_measured(subcarrier);
    if (2 * muted_count > subcarriers())
        refuse("the calibration's band misses {} of the {} subcarriers; calibrate with pilots that "
               "cover them",
               muted_count, subcarriers());

    d_state->usable_count = usable_count;
    d_state->f_variance = {subcarriers(), antennas()};
    for (int subcarrier = 0; subcarrier < subcarriers(); ++subcarrier) {
        compute_independent_variances(band, subcarrier, d_state->f_variance.row(subcarrier));
        for (int antenna = 0; antenna < antennas(); ++antenna)
            d_state->f.set(subcarrier, antenna,
                           std::isfinite(band.std(subcarrier, antenna))
                               ? cf32(band.f(subcarrier, antenna))
                               : 0);
    }
    return muted_count;
}

void precoder::clear_calibration()
{
    d_state->usable_count = antennas();
    d_state->f_variance = {};
    for (int subcarrier = 0; subcarrier < subcarriers(); ++subcarrier)
        for (int antenna = 0; antenna < antennas(); ++antenna)
            d_state->f.set(subcarrier, antenna, 1);
}

void precoder::update(const cf32* uplink)
{
    // Peel, Hochwald and Swindlehurst's optimum, users / SNR, for entries of unit mean power.
    const precoder_options& options = d_state->options;
    const double regularisation =
        options.method == "rzf" ? std::pow(10, -options.snr_db / 10) / d_state->usable_count : 0;
    const std::vector<double> power = on_threads(options.threads, [&] {
        return compute_weights(d_state->shape, uplink, d_state->f, options.method == "mr",
                               regularisation, d_state->weights);
    });
    d_state->gain = 0;
    if (!std::isfinite(std::accumulate(power.begin(), power.end(), 0.0)))
        refuse("the uplink estimate holds NaN, infinity or magnitudes above 1e18");
    double overload = 0;
    for (int antenna = 0; antenna < antennas(); ++antenna)
        overload = std::max(overload, std::sqrt(power[antenna]) /
                                          options.max_rms[antenna % options.max_rms.size()]);
    d_state->gain = overload > 0 ? static_cast<float>(1 / overload) : 0;
}

void precoder::precode(const cf32* const* symbols, cf32* const* outputs, int symbol_count) const
{
    if (d_state->gain == 0) {
        for (int row = 0; row < symbol_count * antennas(); ++row)
            std::fill_n(outputs[row], subcarriers(), 0);
        return;
    }
    on_threads(d_state->options.threads, [&] {
        apply_weights(d_state->shape, d_state->weights, d_state->gain, symbols, outputs,
                      symbol_count);
    });
}

matrix<cf32> precoder::get_weights(int subcarrier) const
{
    if (subcarrier < 0 || subcarrier >= subcarriers())
        refuse("subcarrier is {}; it must be from 0 to {}", subcarrier, subcarriers() - 1);
    matrix<cf32> weights(antennas(), users());
    for (int antenna = 0; antenna < antennas() && d_state->gain > 0; ++antenna)
        for (int user = 0; user < users(); ++user)
            weights(antenna, user) =
                d_state->gain *
                d_state->weights.get(subcarrier, d_state->shape.get_weight_index(antenna, user));
    return weights;
}

interference_prediction precoder::predict_interference(const cf32* uplink,
                                                       const std::vector<double>& error_var) const
{
    if (!error_var.empty() && static_cast<int>(error_var.size()) != antennas())
        refuse("error_var has {} values for {} antennas", error_var.size(), antennas());
    const std::vector<double> zeros(users());
    interference_prediction result{zeros, zeros, zeros};
    std::vector<double> served_count = zeros;
    std::vector<cf64> gains(users());
    for (int subcarrier = 0; subcarrier < subcarriers(); ++subcarrier) {
        const matrix<cf32> weights = get_weights(subcarrier);
        for (int user = 0; user < users(); ++user) {
            const cf32* row =
                uplink + (static_cast<std::size_t>(user) * subcarriers() + subcarrier) * antennas();
            std::fill(gains.begin(), gains.end(), 0);
            double from_calibration = 0, from_uplink = 0;
            for (int antenna = 0; antenna < antennas(); ++antenna) {
                const cf64 f = d_state->f.get(subcarrier, antenna),
                           channel = f * cf64(row[antenna]);
                double power = 0; // that this antenna sends to the other users
                for (int other = 0; other < users(); ++other) {
                    gains[other] += channel * cf64(weights(antenna, other));
                    power += other == user ? 0 : std::norm(weights(antenna, other));
                }
                from_calibration +=
                    d_state->f_variance.empty()
                        ? not_a_number
                        : power * std::norm(channel) * d_state->f_variance(subcarrier, antenna);
                from_uplink += error_var.empty() ? 0 : power * std::norm(f) * error_var[antenna];
            }
            const double signal = std::norm(std::exchange(gains[user], 0));
            if (signal == 0)
                continue;
            ++served_count[user];
            result.calibration[user] += from_calibration / signal;
            result.uplink[user] += from_uplink / signal;
            for (const cf64 gain : gains)
                result.residual[user] += std::norm(gain) / signal;
        }
    }
    for (auto* term : {&result.calibration, &result.uplink, &result.residual})
        for (int user = 0; user < users(); ++user)
            (*term)[user] /= served_count[user];
    return result;
}

} // namespace gr::tddcal::core
