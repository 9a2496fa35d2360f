// SPDX-License-Identifier: GPL-3.0-or-later
// libFuzzer's entry to the C++ parsers. Each may refuse its input, but only with invalid_argument,
// and what it accepts must survive being written and read again.
#include <gnuradio/tddcal/core/calibration_file.h>
#include <gnuradio/tddcal/core/schedule.h>
#include <gnuradio/tddcal/core/touchstone.h>

#include <cstdlib>
#include <optional>
#include <stdexcept>

using namespace gr::tddcal::core;

namespace
{
template <typename Decode>
auto attempt(const std::string& text, Decode decode) -> std::optional<decltype(decode(text))>
{
    try {
        return decode(text);
    } catch (const std::invalid_argument&) {
        return {};
    }
}

template <typename Decode, typename Encode>
void check_round_trip(const std::string& text, Decode decode, Encode encode)
{
    if (const auto value = attempt(text, decode)) {
        const auto written = encode(*value);
        if (encode(decode(written)) != written)
            std::abort();
    }
}
} // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size)
{
    const std::string text(data, size);
    if (text.rfind('{', 0) == 0) {
        check_round_trip(text, decode_calibration, encode_calibration);
        check_round_trip(text, decode_schedule, encode_schedule);
        check_round_trip(text, decode_observation_info, encode_observation_info);
    } else {
        for (const char* name : {"a.s2p", "a.s3p", "a.ts"})
            attempt(text, [&](const std::string& all) { return parse_touchstone(all, name); });
    }
    return 0;
}
