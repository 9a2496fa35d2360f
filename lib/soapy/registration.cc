// SPDX-License-Identifier: GPL-3.0-or-later
#include "device.h"

#include <SoapySDR/Registry.hpp>

namespace gr::tddcal::soapy
{
namespace
{

/// It answers only to its name, so that a search for any radio never selects a virtual one. Equal
/// results make SoapySDR and UHD share one device between a source and its sinks.
SoapySDR::KwargsList find_devices(const SoapySDR::Kwargs& hint)
{
    if (hint.count("driver") == 0 || hint.at("driver") != "tddcal")
        return {};
    SoapySDR::Kwargs found = hint;
    found.erase("type");
    found.try_emplace("serial", "0");
    return {found};
}

SoapySDR::Device* make_device(const SoapySDR::Kwargs& arguments)
{
    return new device(parse_device_arguments(arguments));
}

const SoapySDR::Registry registration("tddcal", &find_devices, &make_device, SOAPY_SDR_ABI_VERSION);

} // namespace
} // namespace gr::tddcal::soapy
