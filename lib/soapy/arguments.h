// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "simulation/virtual_radio/virtual_air.h"

#include <SoapySDR/Types.hpp>

namespace gr::tddcal::soapy
{

/// A driver failure that a device simulates.
struct failure_options {
    std::string kind;  ///< empty for none
    double time_s = 0; ///< after the start of streaming
};

struct device_arguments {
    core::virtual_device_options device;
    failure_options failure;
    SoapySDR::Kwargs array_keys; ///< those that describe the array, for parse_array_arguments()
};

struct array_arguments {
    core::virtual_air_options air;
    std::string truth_file, event_file;
};

/// Both throw std::invalid_argument for an unknown key or an invalid value.
device_arguments parse_device_arguments(const SoapySDR::Kwargs& arguments);
array_arguments parse_array_arguments(const SoapySDR::Kwargs& arguments);

} // namespace gr::tddcal::soapy
