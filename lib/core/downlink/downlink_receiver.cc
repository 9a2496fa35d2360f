// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/link_receivers.h>

#include "pilot_detection.h"

namespace gr::tddcal::core
{
namespace
{

cf32 decide_qpsk(cf32 value)
{
    constexpr auto level = static_cast<float>(M_SQRT1_2);
    return {std::copysign(level, value.real()), std::copysign(level, value.imag())};
}

double compute_mean_power(const matrix<cf32>& burst, int symbol)
{
    double sum = 0;
    for (int carrier = 0; carrier < burst.cols(); ++carrier)
        sum += std::norm(burst(symbol, carrier));
    return sum / burst.cols();
}

} // namespace

downlink_reception receive_downlink(const link_format& link, int user, const matrix<cf32>& burst,
                                    const std::vector<cf32>& expected)
{
    check_burst(link, direction::downlink, burst);
    const matrix<cf32> preamble = link.get_pilots(direction::downlink, user);
    const int carriers = link.carrier_count(), data_symbols = link.options().data_symbols;
    const auto size = static_cast<std::size_t>(data_symbols) * carriers;
    if (!expected.empty() && expected.size() != size)
        refuse("there are {} expected symbols, but a burst has {}", expected.size(), size);
    const double noise_power = compute_mean_power(burst, link.users());
    if (!exceeds_noise(compute_mean_power(burst, user) / noise_power, carriers, carriers))
        return {};

    downlink_reception result{std::vector<cf32>(size)};
    const cf32* data = burst.row(preamble.rows());
    double error = 0, noise = 0;
    for (int carrier = 0; carrier < carriers; ++carrier) {
        const cf32 from_pilot = burst(user, carrier) * std::conj(preamble(user, carrier));
        cf32 gain = from_pilot;
        for (std::size_t index = carrier; index < size; index += carriers)
            gain += data[index] * std::conj(decide_qpsk(data[index] * std::conj(from_pilot)));
        gain /= static_cast<float>(data_symbols + 1);
        const cf32 equaliser = gain == cf32(0) ? 0 : 1.0F / gain;
        noise += noise_power * std::norm(equaliser) / carriers;
        for (std::size_t index = carrier; index < size; index += carriers) {
            const cf32 symbol = result.symbols[index] = data[index] * equaliser;
            const cf32 reference = expected.empty() ? decide_qpsk(symbol) : expected[index];
            error += std::norm(symbol - reference) / static_cast<double>(size);
            result.bit_errors += (std::signbit(symbol.real()) != std::signbit(reference.real())) +
                                 (std::signbit(symbol.imag()) != std::signbit(reference.imag()));
        }
    }
    result.evm_db = 10 * std::log10(error);
    result.noise_db = 10 * std::log10(noise);
    return result;
}

} // namespace gr::tddcal::core
