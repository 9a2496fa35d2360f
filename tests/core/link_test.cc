// SPDX-License-Identifier: GPL-3.0-or-later
// A TDD link through the core alone, on a flat channel that is given in closed form.
#include <gnuradio/tddcal/core/link_modem.h>
#include <gnuradio/tddcal/core/link_receivers.h>
#include <gnuradio/tddcal/core/precoder.h>

#include <cppunit/extensions/HelperMacros.h>

using namespace gr::tddcal::core;

namespace
{
constexpr int antennas = 5, users = 3, latency = 37;
using burst_list = std::vector<matrix<cf32>>;

cf64 get_f(int antenna) { return std::polar(1 + 0.1 * antenna, 2.0 * antenna * antenna); }
cf64 get_uplink(int antenna, int user) { return std::polar(0.1, 1.3 * antenna * (user + 1)); }
cf64 get_downlink(int user, int antenna) { return get_uplink(antenna, user) * get_f(antenna); }

link_format make_link()
{
    schedule_options timing;
    timing.period = 0.01;
    link_options options;
    options.users = users;
    return {schedule(grouping::single(antennas), timing), options};
}

estimate make_calibration(const link_format& link)
{
    estimate calibration;
    calibration.frequencies = link.get_frequencies();
    calibration.f = {link.carrier_count(), antennas};
    calibration.std = {link.carrier_count(), antennas, 1e-4};
    calibration.converged.assign(link.carrier_count(), 1);
    calibration.usable.assign(antennas, 1);
    for (int row = 0; row < link.carrier_count(); ++row)
        for (int antenna = 0; antenna < antennas; ++antenna)
            calibration.f(row, antenna) = get_f(antenna);
    return calibration;
}

burst_list transmit(const link_format& link, direction slot, const burst_list& bursts,
                    cf64 (*get_gain)(int, int))
{
    const matrix<cf32> sent = modulate_slot(link, slot, bursts).samples;
    slot_demodulator demodulator(link, slot);
    for (int receiver = 0; receiver < demodulator.channels(); ++receiver) {
        std::vector<cf32> received(link.get_slot_start(slot) + latency + sent.cols());
        for (int sender = 0; sender < sent.rows(); ++sender)
            for (int index = 0; index < sent.cols(); ++index)
                received[received.size() - sent.cols() + index] +=
                    cf32(get_gain(receiver, sender)) * sent(sender, index);
        demodulator.push(receiver, received.data(), received.size());
    }
    return demodulator.take_bursts().value_or(burst_list());
}

burst_list precode_test_symbols(const link_format& link, const precoder& beams)
{
    const int symbol_count = link.get_symbol_count(direction::downlink);
    burst_list data(users, {symbol_count, link.carrier_count()});
    burst_list precoded(antennas, data[0]);
    for (int user = 0; user < users; ++user) {
        const matrix<cf32> preamble = link.get_pilots(direction::downlink, user);
        const std::vector<cf32> symbols = link.get_test_symbols(user);
        std::copy(symbols.begin(), symbols.end(),
                  std::copy_n(preamble.data(), preamble.size(), data[user].data()));
    }
    for (int symbol = 0; symbol < symbol_count; ++symbol) {
        std::vector<cf32*> inputs, outputs;
        for (auto& burst : data)
            inputs.push_back(burst.row(symbol));
        for (auto& burst : precoded)
            outputs.push_back(burst.row(symbol));
        beams.precode(inputs.data(), outputs.data());
    }
    return precoded;
}

std::vector<downlink_reception> run_link(bool is_calibrated)
{
    const link_format link = make_link();
    burst_list pilots;
    for (int user = 0; user < users; ++user)
        pilots.push_back(link.get_pilots(direction::uplink, user));
    precoder beams(antennas, users, link.get_frequencies());
    if (is_calibrated)
        beams.set_calibration(make_calibration(link));
    beams.update(uplink_estimator(link)
                     .estimate(transmit(link, direction::uplink, pilots, get_uplink))
                     .channel.data());
    const burst_list received =
        transmit(link, direction::downlink, precode_test_symbols(link, beams), get_downlink);
    std::vector<downlink_reception> results(users);
    for (int user = 0; user < users; ++user)
        results[user] =
            receive_downlink(link, user, received.at(user), link.get_test_symbols(user));
    return results;
}
} // namespace

class link_test : public CppUnit::TestFixture
{
    CPPUNIT_TEST_SUITE(link_test);
    CPPUNIT_TEST(test_calibrated_users_get_no_interference);
    CPPUNIT_TEST(test_uncalibrated_users_get_bit_errors);
    CPPUNIT_TEST(test_silent_burst_is_not_detected);
    CPPUNIT_TEST_SUITE_END();

    void test_calibrated_users_get_no_interference()
    {
        for (const downlink_reception& result : run_link(true))
            CPPUNIT_ASSERT(!result.symbols.empty() && result.bit_errors == 0 &&
                           result.evm_db < -80);
    }

    void test_uncalibrated_users_get_bit_errors()
    {
        int bit_errors = 0;
        for (const downlink_reception& result : run_link(false))
            bit_errors += result.bit_errors;
        CPPUNIT_ASSERT(bit_errors > 1000);
    }

    void test_silent_burst_is_not_detected()
    {
        const link_format link = make_link();
        const matrix<cf32> constant(link.get_symbol_count(direction::downlink),
                                    link.carrier_count(), 0.01F);
        CPPUNIT_ASSERT(receive_downlink(link, 0, constant).symbols.empty());
    }
};

CPPUNIT_TEST_SUITE_REGISTRATION(link_test);
