// SPDX-License-Identifier: GPL-3.0-or-later
// The calibration session and the checks around it, on estimates that are built by hand.
#include <gnuradio/tddcal/core/calibration_session.h>
#include <gnuradio/tddcal/core/correction.h>
#include <gnuradio/tddcal/core/monitor.h>
#include <gnuradio/tddcal/core/validation.h>

#include <cppunit/extensions/HelperMacros.h>

using namespace gr::tddcal::core;

namespace
{
constexpr int row_count = 8;

/// f = (1, j, last) on every row, with an error of 1e-3.
estimate make_estimate(cf64 last = -1)
{
    estimate result;
    result.f = {row_count, 3, 1};
    result.std = {row_count, 3, 1e-3};
    for (int row = 0; row < row_count; ++row) {
        result.f(row, 1) = {0, 1};
        result.f(row, 2) = last;
        result.std(row, 0) = 0;
        result.frequencies.push_back(1e5 * (row - 4));
    }
    result.converged.assign(row_count, 1);
    result.usable.assign(3, 1);
    return result;
}

calibration_session make_calibrated_session()
{
    calibration_session session;
    session.add_estimate(make_estimate());
    return session;
}

round_event make_drop(const char* reason, double step_variance = 0)
{
    return {round_event::dropped, reason, "cause", {}, {}, {}, step_variance};
}
} // namespace

class session_test : public CppUnit::TestFixture
{
    CPPUNIT_TEST_SUITE(session_test);
    CPPUNIT_TEST(change_of_the_chains_withdraws);
    CPPUNIT_TEST(damage_matters_only_at_the_end);
    CPPUNIT_TEST(small_step_widens_the_error);
    CPPUNIT_TEST(next_round_clears_the_alarm);
    CPPUNIT_TEST(pilot_check_ignores_the_reference_in_use);
    CPPUNIT_TEST(added_delay_is_a_phase_ramp);
    CPPUNIT_TEST(setup_comparison_is_symmetric);
    CPPUNIT_TEST_SUITE_END();

    void change_of_the_chains_withdraws()
    {
        for (const auto& event : {make_drop("phase_unstable"), make_drop("channel_order"),
                                  make_drop("lost_samples", 1)}) {
            auto session = make_calibrated_session();
            CPPUNIT_ASSERT(session.add_status(event) && !session.get_calibration()->valid());
        }
    }

    void damage_matters_only_at_the_end()
    {
        auto session = make_calibrated_session();
        CPPUNIT_ASSERT(!session.add_status(make_drop("lost_samples")) && !session.finish());
        CPPUNIT_ASSERT(!session.add_status(make_drop("clipped")));
        CPPUNIT_ASSERT(session.finish() && assess(*session.get_calibration()).alarm);
    }

    void small_step_widens_the_error()
    {
        auto session = make_calibrated_session();
        CPPUNIT_ASSERT(session.add_status(make_drop("lost_samples", 0.02 * 0.02)));
        CPPUNIT_ASSERT_DOUBLES_EQUAL(0.02, session.get_calibration()->std(3, 1), 1e-12);
    }

    void next_round_clears_the_alarm()
    {
        auto session = make_calibrated_session();
        CPPUNIT_ASSERT(session.add_status({round_event::notice, "overdue", "cause", {}, {}, {}}));
        CPPUNIT_ASSERT(session.get_calibration()->valid() &&
                       assess(*session.get_calibration()).alarm);
        session.add_estimate(make_estimate());
        CPPUNIT_ASSERT(!assess(*session.get_calibration()).alarm);
    }

    void pilot_check_ignores_the_reference_in_use()
    {
        estimate measured = make_estimate();
        std::for_each_n(measured.f.data(), measured.f.size(), [](cf64& f) { f /= cf64(0, 1); });
        measured.reference = 1;
        CPPUNIT_ASSERT(check_against_pilots(make_estimate(), measured).valid());
        CPPUNIT_ASSERT(
            !check_against_pilots(make_estimate(std::polar(1.0, 3.0)), measured).valid());
    }

    void added_delay_is_a_phase_ramp()
    {
        estimate delayed = make_estimate();
        add_delays(delayed, {1e-6, 1e-6, 3.5e-6}); // a quarter of a cycle at 100 kHz
        CPPUNIT_ASSERT_DOUBLES_EQUAL(0, std::abs(delayed.f(5, 1) - cf64(0, 1)), 1e-12);
        CPPUNIT_ASSERT_DOUBLES_EQUAL(0, std::abs(delayed.f(5, 2) - cf64(0, 1)), 1e-12);
    }

    void setup_comparison_is_symmetric()
    {
        for (const double difference : {-36.0, -34.0, 34.0, 36.0}) {
            const bool expected = std::abs(difference) < 35;
            CPPUNIT_ASSERT_EQUAL(expected, is_same_carrier(3.5e9, 3.5e9 + difference));
            CPPUNIT_ASSERT_EQUAL(expected, is_same_carrier(3.5e9 + difference, 3.5e9));
        }
    }
};

CPPUNIT_TEST_SUITE_REGISTRATION(session_test);
