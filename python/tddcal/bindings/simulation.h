// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "arrays.h"

#include <gnuradio/tddcal/core/simulator.h>

#include <map>

inline constexpr const char* simulator_options_help =
    "Options, by keyword: sample_rate, snr_db, seed, level_db, gain_spread, skew, echoes, "
    "echo_delay, echo_level, pilot_power and processing_gain. A schedule sets the rate and the "
    "last two.";

inline gr::tddcal::core::simulator_options simulator_options_from(const py::kwargs& keywords)
{
    gr::tddcal::core::simulator_options options;
    const std::map<std::string, double*> numbers{{"sample_rate", &options.sample_rate},
                                                 {"snr_db", &options.snr_db},
                                                 {"pilot_power", &options.pilot_power},
                                                 {"processing_gain", &options.processing_gain},
                                                 {"level_db", &options.level_db},
                                                 {"gain_spread", &options.gain_spread},
                                                 {"skew", &options.skew},
                                                 {"echo_delay", &options.echo_delay},
                                                 {"echo_level", &options.echo_level}};
    for (const auto& [key, value] : keywords) {
        const auto name = key.cast<std::string>();
        if (numbers.count(name) != 0)
            *numbers.at(name) = value.cast<double>();
        else if (name == "echoes")
            options.echoes = value.cast<int>();
        else if (name == "schedule")
            options.match(value.cast<gr::tddcal::core::schedule>());
        else if (name == "seed")
            options.seed = value.cast<std::uint64_t>();
        else
            throw py::type_error("unknown option '" + name + "'. " + simulator_options_help);
    }
    return options;
}
