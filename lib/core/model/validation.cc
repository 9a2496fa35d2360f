// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/validation.h>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace gr::tddcal::core
{
namespace
{
enum class need { required, optional };

void require(bool holds, const std::string& fault)
{
    if (!holds)
        throw std::invalid_argument(fault);
}

template <typename T>
void check_length(const char* name, const std::vector<T>& values, int length, need presence)
{
    require(
        static_cast<int>(values.size()) == length || (presence == need::optional && values.empty()),
        fmt::format(R"("{}" has {} entries, but "f" calls for {})", name, values.size(), length));
}

template <typename T>
void check_shape(const char* name, const matrix<T>& values, int rows, int cols, need presence)
{
    require((values.rows() == rows && values.cols() == cols) ||
                (presence == need::optional && values.empty()),
            fmt::format(R"("{}" is {} x {}, but it must be {} x {})", name, values.rows(),
                        values.cols(), rows, cols));
}

void check_index(const char* name, int index, int first, int end)
{
    require(
        index >= first && index < end,
        fmt::format(R"("{}" is {}, but it must be from {} to {})", name, index, first, end - 1));
}

void check_values(const estimate& value)
{
    for (int row = 0; row < value.rows(); ++row)
        for (int antenna = 0; antenna < value.antennas(); ++antenna) {
            const double power = std::norm(value.f(row, antenna));
            const bool in_use = value.valid() && value.converged[row] && value.usable[antenna];
            if (!std::isfinite(power) || (in_use && power == 0) || value.std(row, antenna) < 0)
                throw std::invalid_argument(fmt::format(
                    R"(row {}, antenna {}: "f" must be finite, and not zero where it is usable, )"
                    R"(and "std" must not be negative)",
                    row, antenna));
        }
    const auto finite = [](double x) { return std::isfinite(x); };
    require(std::all_of(value.frequencies.begin(), value.frequencies.end(), finite),
            R"("frequencies" must be finite)");
    require(std::all_of(value.delay.begin(), value.delay.end(), finite),
            R"("delay" must be finite)");
    require(finite(value.setup.carrier.value_or(0)), R"("carrier" must be finite, or null)");
    const double rate = value.setup.sample_rate.value_or(1);
    require(finite(rate) && rate > 0, R"("sample_rate" must be positive, or null)");
    require(value.rounds >= 0, R"("rounds" must not be negative)");
}

} // namespace

void check_shapes(const estimate& calibration)
{
    const int rows = calibration.rows();
    const int antennas = calibration.antennas();
    require(rows >= 1 && antennas >= 2 && antennas <= max_antennas,
            fmt::format(R"("f" is {} x {}, but it needs a row or more, and 2 to {} antennas)", rows,
                        antennas, max_antennas));
    check_shape("std", calibration.std, rows, antennas, need::required);
    check_shape("bound", calibration.bound, rows, antennas, need::optional);
    check_shape("channel", calibration.channel, antennas, antennas, need::optional);
    check_length("converged", calibration.converged, rows, need::required);
    check_length("frequencies", calibration.frequencies, rows, need::optional);
    check_length("row_misfit", calibration.row_misfit, rows, need::optional);
    check_length("usable", calibration.usable, antennas, need::required);
    check_length("delay", calibration.delay, antennas, need::optional);
    check_length("part", calibration.part, antennas, need::optional);
    check_length("noise_var", calibration.noise_var, antennas, need::optional);
    check_length("antenna_map", calibration.setup.antenna_map, antennas, need::optional);
    check_length("tx_gain_db", calibration.setup.tx_gain_db, antennas, need::optional);
    check_length("rx_gain_db", calibration.setup.rx_gain_db, antennas, need::optional);
    check_index("reference", calibration.reference, 0, antennas);
    check_index("channel_row", calibration.channel_row, 0, rows);

    const int slots =
        calibration.layout ? calibration.layout->slots() : calibration.link_snr.cols();
    require(!calibration.layout || calibration.layout->antennas() == antennas,
            R"("layout" and "f" differ in their number of antennas)");
    check_shape("link_snr", calibration.link_snr, antennas, slots, need::optional);
    check_shape("link_misfit", calibration.link_misfit, antennas, slots, need::optional);
    for (const auto& found : calibration.findings) {
        check_index("antenna", found.antenna, -1, antennas);
        check_index("slot", found.slot, -1, calibration.layout ? slots : max_slots);
        check_index("first_row", found.first_row, -1, rows);
        check_index("last_row", found.last_row, -1, rows);
    }
}

void check_calibration(const estimate& calibration)
{
    check_shapes(calibration);
    check_values(calibration);
}

std::string get_unusable_reason(const estimate& calibration)
{
    if (!calibration.valid())
        return calibration.invalid_reason;
    const auto count_set = [](const std::vector<std::uint8_t>& flags) {
        return static_cast<int>(flags.size() - std::count(flags.begin(), flags.end(), 0));
    };
    if (const int usable_count = count_set(calibration.usable); usable_count < 2)
        return fmt::format("fewer than two antennas are usable ({} of {}). {}", usable_count,
                           calibration.antennas(),
                           calibration.findings.empty() ? "" : calibration.findings[0].text);
    if (2 * count_set(calibration.converged) < calibration.rows())
        return fmt::format("only {} of the calibration's {} rows converged, and half are needed; "
                           "calibrate again with more signal",
                           count_set(calibration.converged), calibration.rows());
    return {};
}

} // namespace gr::tddcal::core
