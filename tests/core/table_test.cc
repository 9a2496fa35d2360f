// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/calibration_table.h>

#include <cppunit/extensions/HelperMacros.h>

using namespace gr::tddcal::core;

namespace
{
using outcome = table_selector::outcome;

/// Two antennas, the second with this phase and this rms error.
estimate make_calibration(double carrier, double phase_deg, double error, std::uint64_t epoch = 0)
{
    estimate result;
    result.frequencies = {-1e5, 0, 1e5};
    result.f = {3, 2, 1};
    result.std = {3, 2};
    for (int row = 0; row < 3; ++row) {
        result.f(row, 1) = std::polar(1.0, phase_deg * M_PI / 180);
        result.std(row, 1) = error;
    }
    result.converged.assign(3, 1);
    result.usable.assign(2, 1);
    result.setup.carrier = carrier;
    result.stamp.epoch = epoch;
    return result;
}

table_selector make_selector(bool update = true)
{
    calibration_table table;
    table.store(make_calibration(1e9, 10, 1e-3));
    table.store(make_calibration(2e9, 20, 1e-3));
    return table_selector(table, update);
}

double get_phase_deg(const estimate& calibration)
{
    return std::arg(calibration.f(0, 1)) * 180 / M_PI;
}
} // namespace

class table_test : public CppUnit::TestFixture
{
    CPPUNIT_TEST_SUITE(table_test);
    CPPUNIT_TEST(test_entry_applies_until_new_rounds_are_as_accurate);
    CPPUNIT_TEST(test_noisy_pilots_confirm_nothing);
    CPPUNIT_TEST(test_read_only_table_keeps_a_contradicted_entry_unused);
    CPPUNIT_TEST_SUITE_END();

    void test_entry_applies_until_new_rounds_are_as_accurate()
    {
        table_selector selector = make_selector();
        const auto first = selector.select(make_calibration(2e9, 20.2, 1e-2, 7));
        CPPUNIT_ASSERT(first.what == outcome::confirmed && first.calibration.stamp.epoch == 7);
        CPPUNIT_ASSERT_DOUBLES_EQUAL(20, get_phase_deg(first.calibration), 1e-9);
        CPPUNIT_ASSERT(selector.select(make_calibration(2e9, 20.01, 5e-4, 7)).what ==
                       outcome::stored);
        CPPUNIT_ASSERT_DOUBLES_EQUAL(20.01, get_phase_deg(selector.get_table().get_entries().at(1)),
                                     1e-9);
    }

    void test_noisy_pilots_confirm_nothing()
    {
        CPPUNIT_ASSERT(make_selector().select(make_calibration(1e9, 10, 0.05)).what ==
                       outcome::passed);
    }

    void test_read_only_table_keeps_a_contradicted_entry_unused()
    {
        table_selector selector = make_selector(false);
        for (int round = 0; round < 2; ++round) {
            const auto selection = selector.select(make_calibration(1e9, 100, 1e-2));
            CPPUNIT_ASSERT(selection.what ==
                           (round == 0 ? outcome::contradicted : outcome::passed));
            CPPUNIT_ASSERT_DOUBLES_EQUAL(100, get_phase_deg(selection.calibration), 1e-9);
        }
        CPPUNIT_ASSERT_DOUBLES_EQUAL(10, get_phase_deg(selector.get_table().get_entries().at(0)),
                                     1e-9);
    }
};

CPPUNIT_TEST_SUITE_REGISTRATION(table_test);
