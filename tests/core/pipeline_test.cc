// SPDX-License-Identifier: GPL-3.0-or-later
// The whole core from C++, from pilots to a stored calibration. The leak check relies on this.
#include <gnuradio/tddcal/core/calibrate.h>
#include <gnuradio/tddcal/core/calibration_file.h>
#include <gnuradio/tddcal/core/correction.h>
#include <gnuradio/tddcal/core/monitor.h>
#include <gnuradio/tddcal/core/simulator.h>
#include <gnuradio/tddcal/core/stacker.h>
#include <gnuradio/tddcal/core/tracker.h>

#include <cppunit/extensions/HelperMacros.h>

using namespace gr::tddcal::core;

namespace
{
constexpr int antennas = 7;

std::vector<cf32*> rows_of(matrix<cf32>& samples)
{
    std::vector<cf32*> rows(samples.rows());
    for (int row = 0; row < samples.rows(); ++row)
        rows[row] = samples.row(row);
    return rows;
}

double relative_error(const matrix<cf64>& found, const matrix<cf64>& truth)
{
    double error = 0;
    double power = 0;
    for (std::size_t index = 0; index < truth.size(); ++index) {
        error += std::norm(found.data()[index] - truth.data()[index]);
        power += std::norm(truth.data()[index]);
    }
    return std::sqrt(error / power);
}

simulator array_for(const schedule& plan)
{
    simulator_options options;
    options.match(plan);
    options.snr_db = 70;
    return simulator(coupling::rayleigh(antennas, plan.sample_rate()), options);
}

std::vector<round_event> send_rounds(const schedule& plan, simulator& array, int rounds)
{
    const int length = static_cast<int>(plan.round_length());
    matrix<cf32> sent(antennas, length);
    for (int antenna = 0; antenna < antennas; ++antenna)
        plan.render(antenna, 0, length, sent.row(antenna));
    for (int round = 0; round < rounds; ++round)
        array.write(rows_of(sent).data(), length);
    array.flush();

    const std::vector<std::size_t> counts(antennas, array.available());
    matrix<cf32> received(antennas, static_cast<int>(array.available()));
    array.read(rows_of(received).data(), array.available());
    stacker finder(plan);
    finder.push(rows_of(received).data(), counts.data());
    finder.flush();
    return finder.events().take();
}
} // namespace

class Pipeline : public CppUnit::TestFixture
{
    CPPUNIT_TEST_SUITE(Pipeline);
    CPPUNIT_TEST(every_preset_goes_from_samples_to_a_file);
    CPPUNIT_TEST(every_method_finds_the_true_f);
    CPPUNIT_TEST(a_calibration_carries_over_to_another_grid);
    CPPUNIT_TEST_SUITE_END();

    static void every_preset_goes_from_samples_to_a_file()
    {
        for (const auto& preset : grouping::preset_names()) {
            const schedule plan(grouping::preset(preset, antennas));
            auto array = array_for(plan);
            tracker rounds;
            std::string file;
            for (const auto& event : send_rounds(plan, array, 2))
                if (event.part)
                    file = encode_calibration(rounds.update(calibrate(event.part->round)));
            const auto stored = decode_calibration(file);
            CPPUNIT_ASSERT_EQUAL_MESSAGE(preset, std::uint64_t{1}, stored.stamp.index);
            CPPUNIT_ASSERT_MESSAGE(preset, !assess(stored).alarm);
            CPPUNIT_ASSERT_MESSAGE(
                preset, relative_error(stored.f, array.true_f(stored.frequencies)) < 0.01);
        }
    }

    static void every_method_finds_the_true_f()
    {
        const schedule plan(grouping::single(antennas));
        auto array = array_for(plan);
        const auto round = array.observe(plan.layout(), plan.frequencies());
        solver_options options;
        for (const auto& method : method_names()) {
            options.method = method;
            CPPUNIT_ASSERT_MESSAGE(method, relative_error(calibrate(round, options).f,
                                                          array.true_f(round.frequencies)) < 0.01);
        }
    }

    static void a_calibration_carries_over_to_another_grid()
    {
        const schedule plan(grouping::single(antennas));
        auto array = array_for(plan);
        const auto found = calibrate(array.observe(plan.layout(), plan.frequencies()));
        const auto grid = fft_frequencies(100, plan.sample_rate() / 2);
        CPPUNIT_ASSERT_LESS(0.01, relative_error(interpolate(found, grid).f, array.true_f(grid)));
    }
};

CPPUNIT_TEST_SUITE_REGISTRATION(Pipeline);
