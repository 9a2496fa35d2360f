// SPDX-License-Identifier: GPL-3.0-or-later
#include "../../lib/core/simulation/virtual_radio/virtual_streams.h"

#include <cppunit/extensions/HelperMacros.h>

using namespace gr::tddcal::core;

namespace
{
constexpr double sample_rate = 1e6;

virtual_device make_device(const char* model, int serial = 0)
{
    virtual_device_options options;
    options.model = model;
    options.serial = serial;
    return {options, 0.25L};
}

class virtual_radio_test : public CppUnit::TestFixture
{
    CPPUNIT_TEST_SUITE(virtual_radio_test);
    CPPUNIT_TEST(test_queue_drops_only_late_packets);
    CPPUNIT_TEST(test_time_is_set_at_next_pps);
    CPPUNIT_TEST(test_automatic_master_clock_rescales_time);
    CPPUNIT_TEST(test_receiver_samples_tone_at_fractional_start);
    CPPUNIT_TEST(test_device_time_keeps_sample_fraction);
    CPPUNIT_TEST_SUITE_END();

public:
    void test_queue_drops_only_late_packets()
    {
        tx_burst_queue queue;
        queue.push({95, false, {1, 10}});
        queue.push({105, true, {1, 10}});
        std::vector<std::int64_t> run_times;
        std::vector<std::string> events;
        for (const std::int64_t start : {100, 110})
            queue.play(
                start, 10, [&](const tx_run& run) { run_times.push_back(run.time); },
                [&](tx_event event, std::int64_t time) {
                    events.push_back(get_event_name(event) + (" " + std::to_string(time)));
                });
        CPPUNIT_ASSERT(run_times == (std::vector<std::int64_t>{105, 110}));
        CPPUNIT_ASSERT(events == (std::vector<std::string>{"time_error 100", "burst_ack 115"}));
        CPPUNIT_ASSERT_EQUAL(std::int64_t{0}, queue.get_sample_count());
    }

    void test_time_is_set_at_next_pps()
    {
        virtual_device device = make_device("x310");
        device.set_time_source("external");
        device.set_next_pps_time_ns(100'000'000'000);
        device.advance_to(0.75L);
        CPPUNIT_ASSERT_EQUAL(std::int64_t{1'750'000'000}, device.get_time_ns());
        device.advance_to(2.5L);
        CPPUNIT_ASSERT_EQUAL(std::int64_t{101'500'000'000}, device.get_time_ns());
        CPPUNIT_ASSERT_EQUAL(std::int64_t{101'000'000'000}, device.get_last_pps_time_ns());
    }

    void test_automatic_master_clock_rescales_time()
    {
        for (const bool is_pinned : {false, true}) {
            virtual_device device = make_device("b210");
            if (is_pinned)
                device.pin_master_clock(16e6);
            device.set_sample_rate(device.rx, sample_rate);
            CPPUNIT_ASSERT_EQUAL(is_pinned ? 16e6 : 32e6, device.get_master_clock());
            device.set_time_ns(3'000'000'000);
            device.prepare_stream(2);
            CPPUNIT_ASSERT_EQUAL(std::int64_t{is_pinned ? 3'000'000'000 : 6'000'000'000},
                                 device.get_time_ns());
        }
    }

    void test_receiver_samples_tone_at_fractional_start()
    {
        constexpr double cycles_per_sample = 0.39, amplitude = 0.5;
        constexpr int start = 50, count = 100;
        virtual_device device = make_device("generic");
        device.rx.chains[0].gain_db = 20;
        std::vector<cf32> air(4 * count), received(count);
        for (std::size_t n = 0; n < air.size(); ++n)
            air[n] = std::polar(amplitude, 2 * M_PI * cycles_per_sample * n);
        virtual_rx_stream stream(device, {0});
        stream.start_at(1'000'000'000 + start * 1000 + 400); // the device is 1 s ahead of the air
        const cf32* input = air.data();
        cf32* output = received.data();
        stream.sample_air({&input, 0, 4 * count});
        CPPUNIT_ASSERT_EQUAL(count, stream.read(&output, count));
        for (int n = 0; n < count; ++n) {
            const cf64 expected =
                std::polar(amplitude, 2 * M_PI * cycles_per_sample * (start + 0.4 + n));
            CPPUNIT_ASSERT(std::abs(cf64(received[n]) - expected) < 1e-4 * amplitude);
        }
    }

    void test_device_time_keeps_sample_fraction()
    {
        const auto time = device_time::of_sample(17'000'000'000'000'000, 1e7, -0.25);
        CPPUNIT_ASSERT_EQUAL(std::uint64_t{1'699'999'999}, time.seconds);
        CPPUNIT_ASSERT_DOUBLES_EQUAL(1 - 0.25e-7, time.fraction, 1e-15);
        const sample_position position = time.to_position(1e7).value_or(sample_position());
        CPPUNIT_ASSERT_EQUAL(std::int64_t{17'000'000'000'000'000}, position.index);
        CPPUNIT_ASSERT_DOUBLES_EQUAL(-0.25, position.fraction, 1e-6);
    }
};

CPPUNIT_TEST_SUITE_REGISTRATION(virtual_radio_test);

} // namespace
