// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "shared_array.h"

#include <SoapySDR/Device.hpp>

namespace gr::tddcal::soapy
{

/// SoapySDR's interface to one core::virtual_device. settings.cc and streaming.cc implement it.
class device : public SoapySDR::Device
{
public:
    using kwargs = SoapySDR::Kwargs;
    using names = std::vector<std::string>;
    using stream = SoapySDR::Stream;

    explicit device(const device_arguments& arguments);
    ~device() override;

    std::string getDriverKey() const override { return "tddcal"; }
    std::string getHardwareKey() const override { return d_radio.model.hardware_key; }
    kwargs getHardwareInfo() const override;
    size_t getNumChannels(int /*direction*/) const override { return d_radio.get_channel_count(); }
    bool getFullDuplex(int /*direction*/, size_t /*channel*/) const override { return true; }

    names listAntennas(int direction, size_t channel) const override;
    void setAntenna(int direction, size_t channel, const std::string& name) override;
    std::string getAntenna(int direction, size_t channel) const override;

    bool hasDCOffsetMode(int direction, size_t channel) const override;
    void setDCOffsetMode(int direction, size_t channel, bool automatic) override;
    bool getDCOffsetMode(int direction, size_t channel) const override;

    names listGains(int /*direction*/, size_t /*channel*/) const override { return {"PGA"}; }
    bool hasGainMode(int direction, size_t channel) const override;
    void setGainMode(int direction, size_t channel, bool automatic) override;
    bool getGainMode(int direction, size_t channel) const override;
    void setGain(int direction, size_t channel, double gain_db) override;
    void setGain(int direction, size_t channel, const std::string& name, double gain_db) override;
    double getGain(int direction, size_t channel) const override;
    double getGain(int direction, size_t channel, const std::string& name) const override;
    SoapySDR::Range getGainRange(int direction, size_t channel) const override;
    SoapySDR::Range getGainRange(int direction, size_t channel,
                                 const std::string& name) const override;

    names listFrequencies(int direction, size_t channel) const override;
    void setFrequency(int direction, size_t channel, double hz, const kwargs& args) override;
    void setFrequency(int direction, size_t channel, const std::string& name, double hz,
                      const kwargs& args) override;
    double getFrequency(int direction, size_t channel) const override;
    double getFrequency(int direction, size_t channel, const std::string& name) const override;
    SoapySDR::RangeList getFrequencyRange(int direction, size_t channel) const override;
    SoapySDR::RangeList getFrequencyRange(int direction, size_t channel,
                                          const std::string& name) const override;

    void setSampleRate(int direction, size_t channel, double rate) override;
    double getSampleRate(int direction, size_t channel) const override;
    SoapySDR::RangeList getSampleRateRange(int direction, size_t channel) const override;
    void setBandwidth(int direction, size_t channel, double hz) override;
    double getBandwidth(int direction, size_t channel) const override;
    SoapySDR::RangeList getBandwidthRange(int direction, size_t channel) const override;

    void setMasterClockRate(double hz) override;
    double getMasterClockRate() const override;
    names listClockSources() const override { return d_radio.model.clock_sources; }
    void setClockSource(const std::string& name) override;
    std::string getClockSource() const override;
    names listTimeSources() const override { return d_radio.model.time_sources; }
    void setTimeSource(const std::string& name) override;
    std::string getTimeSource() const override;
    bool hasHardwareTime(const std::string& what) const override;
    long long getHardwareTime(const std::string& what) const override;
    void setHardwareTime(long long time_ns, const std::string& what) override;

    names listSensors() const override;
    SoapySDR::ArgInfo getSensorInfo(const std::string& name) const override;
    std::string readSensor(const std::string& name) const override;

    names getStreamFormats(int direction, size_t channel) const override;
    std::string getNativeStreamFormat(int direction, size_t channel,
                                      double& full_scale) const override;
    SoapySDR::ArgInfoList getStreamArgsInfo(int direction, size_t channel) const override;
    stream* setupStream(int direction, const std::string& format,
                        const std::vector<size_t>& channels, const kwargs& args) override;
    void closeStream(stream* handle) override;
    size_t getStreamMTU(stream* handle) const override;
    int activateStream(stream* handle, int flags, long long time_ns, size_t count) override;
    int deactivateStream(stream* handle, int flags, long long time_ns) override;
    int readStream(stream* handle, void* const* buffers, size_t count, int& flags,
                   long long& time_ns, long timeout_us) override;
    int writeStream(stream* handle, const void* const* buffers, size_t count, int& flags,
                    long long time_ns, long timeout_us) override;
    int readStreamStatus(stream* handle, size_t& channel_mask, int& flags, long long& time_ns,
                         long timeout_us) override;

    // The per-channel sensors keep their defaults.
    using SoapySDR::Device::getSensorInfo;
    using SoapySDR::Device::listSensors;
    using SoapySDR::Device::readSensor;

private:
    core::direction_settings& get_direction(int direction) const;
    core::chain_settings& get_chain(int direction, size_t channel) const;

    /// Whether the failure of this kind is selected, and its time has come. Needs the lock.
    bool is_failing(const char* kind) const;

    /// The same for a failure that happens once.
    bool take_failure(const char* kind);

    /// Never returns if that failure is due. It releases `lock` first.
    void hang_if_failing(const char* kind, shared_array::lock_type& lock) const;

    const std::shared_ptr<shared_array> d_array;
    failure_options d_failure;
    core::virtual_device& d_radio;
};

} // namespace gr::tddcal::soapy
