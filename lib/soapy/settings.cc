// SPDX-License-Identifier: GPL-3.0-or-later
#include "device.h"

#include "refuse.h"

namespace gr::tddcal::soapy
{
namespace
{
constexpr double max_dsp_hz = 1e6;

SoapySDR::Range convert_range(const core::value_range& range)
{
    return {range.minimum, range.maximum, range.step};
}

/// UHD's bridge passes its DSP frequency on as "BB": the carrier minus the LO for a transmitter,
/// and the opposite for a receiver.
double get_dsp_sign(int direction) { return direction == SOAPY_SDR_TX ? 1 : -1; }

core::virtual_device& join_array(shared_array& array, const device_arguments& arguments)
{
    const auto lock = array.lock();
    return array.add_device(arguments);
}
} // namespace

device::device(const device_arguments& arguments)
    : d_array(shared_array::get_instance()), d_failure(arguments.failure),
      d_radio(join_array(*d_array, arguments))
{
    auto lock = d_array->lock();
    hang_if_failing("hang_open", lock);
}

device::~device()
{
    const auto lock = d_array->lock();
    d_array->remove_device(d_radio);
}

core::direction_settings& device::get_direction(int direction) const
{
    return direction == SOAPY_SDR_TX ? d_radio.tx : d_radio.rx;
}

core::chain_settings& device::get_chain(int direction, size_t channel) const
{
    if (channel >= getNumChannels(direction))
        core::refuse("there is no channel {}; this device has {}", channel,
                     getNumChannels(direction));
    return get_direction(direction).chains[channel];
}

device::kwargs device::getHardwareInfo() const
{
    return {{"serial", std::to_string(d_radio.options.serial)}, {"name", "tddcal virtual radio"}};
}

device::names device::listAntennas(int direction, size_t /*channel*/) const
{
    return get_direction(direction).model.ports;
}

void device::setAntenna(int direction, size_t channel, const std::string& name)
{
    const auto lock = d_array->lock();
    get_direction(direction).set_port(channel, name);
}

std::string device::getAntenna(int direction, size_t channel) const
{
    const auto lock = d_array->lock();
    return get_chain(direction, channel).port;
}

bool device::hasDCOffsetMode(int direction, size_t /*channel*/) const
{
    return direction == SOAPY_SDR_RX && d_radio.model.has_automatic_dc_removal;
}

void device::setDCOffsetMode(int direction, size_t channel, bool automatic)
{
    const auto lock = d_array->lock();
    get_chain(direction, channel).is_dc_removal_on = automatic;
}

bool device::getDCOffsetMode(int direction, size_t channel) const
{
    const auto lock = d_array->lock();
    return get_chain(direction, channel).is_dc_removal_on;
}

bool device::hasGainMode(int direction, size_t /*channel*/) const
{
    return direction == SOAPY_SDR_RX && d_radio.model.has_agc;
}

void device::setGainMode(int direction, size_t channel, bool automatic)
{
    const auto lock = d_array->lock();
    get_chain(direction, channel).is_agc_on = automatic && hasGainMode(direction, channel);
}

bool device::getGainMode(int direction, size_t channel) const
{
    const auto lock = d_array->lock();
    return get_chain(direction, channel).is_agc_on;
}

void device::setGain(int direction, size_t channel, double gain_db)
{
    const auto lock = d_array->lock();
    if (!is_failing("gain"))
        get_chain(direction, channel).gain_db =
            get_direction(direction).model.gain_db.coerce(gain_db);
}

void device::setGain(int direction, size_t channel, const std::string& /*name*/, double gain_db)
{
    setGain(direction, channel, gain_db);
}

double device::getGain(int direction, size_t channel) const
{
    const auto lock = d_array->lock();
    return get_chain(direction, channel).gain_db;
}

double device::getGain(int direction, size_t channel, const std::string& /*name*/) const
{
    return getGain(direction, channel);
}

SoapySDR::Range device::getGainRange(int direction, size_t /*channel*/) const
{
    return convert_range(get_direction(direction).model.gain_db);
}

SoapySDR::Range device::getGainRange(int direction, size_t channel,
                                     const std::string& /*name*/) const
{
    return getGainRange(direction, channel);
}

device::names device::listFrequencies(int /*direction*/, size_t /*channel*/) const
{
    return {"RF", "BB"};
}

void device::setFrequency(int direction, size_t channel, double hz, const kwargs& args)
{
    setFrequency(direction, channel, "RF", hz, args);
    setFrequency(direction, channel, "BB",
                 get_dsp_sign(direction) * (hz - getFrequency(direction, channel, "RF")), args);
}

void device::setFrequency(int direction, size_t channel, const std::string& name, double hz,
                          const kwargs& /*args*/)
{
    const auto lock = d_array->lock();
    core::chain_settings& chain = get_chain(direction, channel);
    if (name == "RF")
        chain.lo_hz = d_radio.model.lo_hz.coerce(hz);
    else
        chain.dsp_hz = get_dsp_sign(direction) * std::clamp(hz, -max_dsp_hz, max_dsp_hz);
}

double device::getFrequency(int direction, size_t channel) const
{
    const auto lock = d_array->lock();
    return get_chain(direction, channel).get_carrier();
}

double device::getFrequency(int direction, size_t channel, const std::string& name) const
{
    const auto lock = d_array->lock();
    const core::chain_settings& chain = get_chain(direction, channel);
    return name == "RF" ? chain.lo_hz : get_dsp_sign(direction) * chain.dsp_hz;
}

SoapySDR::RangeList device::getFrequencyRange(int direction, size_t channel) const
{
    return getFrequencyRange(direction, channel, "RF");
}

SoapySDR::RangeList device::getFrequencyRange(int /*direction*/, size_t /*channel*/,
                                              const std::string& name) const
{
    if (name == "RF")
        return {{d_radio.model.lo_hz.minimum, d_radio.model.lo_hz.maximum}};
    return {{-max_dsp_hz, max_dsp_hz}};
}

void device::setSampleRate(int direction, size_t /*channel*/, double rate)
{
    const auto lock = d_array->lock();
    d_radio.set_sample_rate(get_direction(direction), rate);
}

double device::getSampleRate(int direction, size_t /*channel*/) const
{
    const auto lock = d_array->lock();
    return get_direction(direction).sample_rate;
}

SoapySDR::RangeList device::getSampleRateRange(int /*direction*/, size_t /*channel*/) const
{
    return {convert_range(d_radio.model.sample_rate)};
}

void device::setBandwidth(int direction, size_t channel, double hz)
{
    const auto lock = d_array->lock();
    get_chain(direction, channel).bandwidth_hz = hz;
}

double device::getBandwidth(int direction, size_t channel) const
{
    const auto lock = d_array->lock();
    const double hz = get_chain(direction, channel).bandwidth_hz;
    return hz > 0 ? hz : get_direction(direction).sample_rate;
}

SoapySDR::RangeList device::getBandwidthRange(int /*direction*/, size_t /*channel*/) const
{
    return {{0, d_radio.model.sample_rate.maximum}};
}

void device::setMasterClockRate(double hz)
{
    const auto lock = d_array->lock();
    d_radio.pin_master_clock(hz);
}

double device::getMasterClockRate() const
{
    const auto lock = d_array->lock();
    return d_radio.get_master_clock() > 0 ? d_radio.get_master_clock() : d_radio.rx.sample_rate;
}

void device::setClockSource(const std::string& name)
{
    const auto lock = d_array->lock();
    d_radio.set_clock_source(name);
}

std::string device::getClockSource() const
{
    const auto lock = d_array->lock();
    return d_radio.get_clock_source();
}

void device::setTimeSource(const std::string& name)
{
    const auto lock = d_array->lock();
    d_radio.set_time_source(name);
}

std::string device::getTimeSource() const
{
    const auto lock = d_array->lock();
    return d_radio.get_time_source();
}

bool device::hasHardwareTime(const std::string& what) const
{
    return d_radio.model.has_hardware_time &&
           (what.empty() || (what == "PPS" && !d_radio.model.time_sources.empty()));
}

long long device::getHardwareTime(const std::string& what) const
{
    const auto lock = d_array->lock();
    if (!hasHardwareTime(what))
        return 0;
    return what.empty() ? d_radio.get_time_ns() : d_radio.get_last_pps_time_ns();
}

void device::setHardwareTime(long long time_ns, const std::string& what)
{
    const auto lock = d_array->lock();
    if (what.empty())
        d_radio.set_time_ns(time_ns);
    else if (what == "PPS")
        d_radio.set_next_pps_time_ns(time_ns);
}

device::names device::listSensors() const
{
    return d_radio.model.time_sources.empty() ? names() : names{"ref_locked"};
}

SoapySDR::ArgInfo device::getSensorInfo(const std::string& name) const
{
    SoapySDR::ArgInfo info;
    info.key = info.name = name;
    info.type = SoapySDR::ArgInfo::BOOL;
    return info;
}

std::string device::readSensor(const std::string& /*name*/) const
{
    const auto lock = d_array->lock();
    const bool is_locked =
        d_radio.get_clock_source() == "internal" || d_radio.is_reference_locked();
    return is_locked ? "true" : "false";
}

} // namespace gr::tddcal::soapy
