// SPDX-License-Identifier: GPL-3.0-or-later
// The receiver's detectors, each on input that is built in closed form.
#include "receiver/demod/clipping_detector.h"
#include "receiver/demod/derotator.h"
#include "receiver/round_watchdog.h"
#include "receiver/validation/channel_order_detector.h"

#include <cppunit/extensions/HelperMacros.h>

#include <numeric>
#include <random>

using namespace gr::tddcal::core;

namespace
{
constexpr int symbol_size = 512;

/// Gaussian noise on the levels of a two's-complement converter.
std::vector<cf32> quantize_noise(int bit_count, float rms, unsigned seed)
{
    std::mt19937 generator(seed);
    std::normal_distribution<float> normal(0, rms);
    const float half_range = std::ldexp(1.0F, bit_count - 1);
    const auto draw = [&] {
        return std::clamp(std::round(normal(generator) * half_range), -half_range, half_range - 1) /
               half_range;
    };
    std::vector<cf32> samples(symbol_size);
    for (cf32& sample : samples)
        sample = {draw(), draw()};
    return samples;
}

/// r[c] C[c][a] t[a] with a random symmetric C, where channel c receives as antenna order[c].
matrix<surveyed_link> make_survey(const std::vector<int>& order, float leakage, unsigned seed)
{
    std::mt19937 generator(seed);
    std::uniform_real_distribution<float> phase(0, 2 * M_PI), magnitude(0.5, 1.5);
    const auto draw = [&] { return std::polar(magnitude(generator), phase(generator)); };
    const int count = static_cast<int>(order.size());
    matrix<cf32> coupling(count, count), chains(2, count);
    for (int a = 0; a < count; ++a) {
        chains(0, a) = draw();
        chains(1, a) = draw();
        for (int b = 0; b <= a; ++b)
            coupling(a, b) = coupling(b, a) = (a == b ? leakage : 1) * draw();
    }
    matrix<surveyed_link> links(count, count + 1);
    for (int channel = 0; channel < count; ++channel)
        for (int antenna = 0; antenna < count; ++antenna) {
            const cf32 value =
                chains(0, order[channel]) * coupling(order[channel], antenna) * chains(1, antenna);
            surveyed_link& link = links(channel, antenna);
            link = {{}, std::norm(value), 1e-5F, value != cf32(), true};
            link.values.fill(value);
        }
    return links;
}

round_event make_event(round_event::outcome kind, double seconds)
{
    return {kind, round_event::kind_names.at(kind), "cause", {0, 0, seconds, 0}, {}, {}};
}

schedule make_periodic_schedule()
{
    schedule_options options;
    options.period = 1;
    return schedule(grouping::single(4), options);
}
} // namespace

class receiver_test : public CppUnit::TestFixture
{
    CPPUNIT_TEST_SUITE(receiver_test);
    CPPUNIT_TEST(saturation_is_clipping_at_any_word_length);
    CPPUNIT_TEST(quantization_alone_is_not_clipping);
    CPPUNIT_TEST(derotator_removes_an_offset_and_dc);
    CPPUNIT_TEST(every_order_of_five_channels_is_recovered);
    CPPUNIT_TEST(watchdog_reports_periodic_rounds_that_stop);
    CPPUNIT_TEST(watchdog_ignores_rounds_on_demand);
    CPPUNIT_TEST(watchdog_reports_the_third_drop);
    CPPUNIT_TEST_SUITE_END();

    void saturation_is_clipping_at_any_word_length()
    {
        std::vector<float> scratch;
        for (int bit_count = 6; bit_count <= 24; ++bit_count)
            CPPUNIT_ASSERT(is_clipped(quantize_noise(bit_count, 0.6F, bit_count).data(),
                                      symbol_size, scratch));
    }

    void quantization_alone_is_not_clipping()
    {
        std::vector<float> scratch;
        for (unsigned seed = 0; seed < 500; ++seed)
            CPPUNIT_ASSERT(
                !is_clipped(quantize_noise(4 + static_cast<int>(seed % 12), 0.15F, seed).data(),
                            symbol_size, scratch));
    }

    void derotator_removes_an_offset_and_dc()
    {
        constexpr double offset = 0.0013;
        constexpr int origin = 40;
        const cf32 dc_offset(3, -2);
        std::vector<cf32> tone(3000);
        for (int n = 0; n < 3000; ++n)
            tone[n] = cf32(std::polar(1.0, 2 * M_PI * offset * (n - origin))) + dc_offset;
        sample_buffer buffer;
        buffer.append(tone.data(), 3000, false);
        derotator reader(symbol_size);
        reader.set_offset(offset);
        const cf32* output = reader.read(buffer, 2000, symbol_size, origin, dc_offset);
        for (int n = 0; n < symbol_size; ++n)
            CPPUNIT_ASSERT_DOUBLES_EQUAL(0, std::abs(output[n] - 1.0F), 1e-5);
    }

    void every_order_of_five_channels_is_recovered()
    {
        std::vector<int> scheduled(5);
        std::iota(scheduled.begin(), scheduled.end(), 0);
        std::vector<int> order = scheduled;
        unsigned seed = 0;
        do
            for (const float leakage : {0.0F, 0.5F, 30.0F})
                CPPUNIT_ASSERT(detect_channel_order(grouping::single(5),
                                                    make_survey(order, leakage, ++seed), scheduled)
                                   .order == (order == scheduled ? std::vector<int>() : order));
        while (std::next_permutation(order.begin(), order.end()));
    }

    void watchdog_reports_periodic_rounds_that_stop()
    {
        round_watchdog watchdog(make_periodic_schedule());
        event_log log;
        for (const double seconds : {0, 1, 2})
            watchdog.add_event(make_event(round_event::accepted, seconds), log);
        watchdog.check_time({0, 0, 5.4, 0}, log);
        CPPUNIT_ASSERT_EQUAL(std::size_t{0}, log.counts().count("overdue"));
        watchdog.check_time({0, 0, 5.6, 0}, log);
        watchdog.check_time({0, 0, 5.7, 0}, log);
        CPPUNIT_ASSERT_EQUAL(std::uint64_t{1}, log.counts().at("overdue"));
    }

    void watchdog_ignores_rounds_on_demand()
    {
        round_watchdog watchdog(make_periodic_schedule());
        event_log log;
        for (const double seconds : {0, 1, 7, 8, 30})
            watchdog.add_event(make_event(round_event::accepted, seconds), log);
        watchdog.check_time({0, 0, 1000, 0}, log);
        CPPUNIT_ASSERT_EQUAL(std::size_t{0}, log.counts().count("overdue"));
    }

    void watchdog_reports_the_third_drop()
    {
        round_watchdog watchdog(make_periodic_schedule());
        event_log log;
        for (const double seconds : {0, 1, 2}) {
            CPPUNIT_ASSERT_EQUAL(std::size_t{0}, log.counts().count("rounds_dropped"));
            watchdog.add_event(make_event(round_event::dropped, seconds), log);
        }
        CPPUNIT_ASSERT_EQUAL(std::string("rounds_dropped"), log.take().back().reason);
    }
};

CPPUNIT_TEST_SUITE_REGISTRATION(receiver_test);
