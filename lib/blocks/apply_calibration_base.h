// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "input_tags.h"

#include <gnuradio/tddcal/apply_calibration.h>

#include <atomic>
#include <mutex>

namespace gr::tddcal
{

/// What every form of Apply Calibration shares: which calibration is in use, and since when.
class apply_calibration_base : public apply_calibration
{
public:
    void set_calibration(const core::estimate& calibration) override;
    void invalidate() override;
    bool calibrated() const override { return d_calibrated; }
    int delay() const override { return 0; }
    double gain() const override { return d_gain; }
    std::uint64_t limited() const override { return d_limited; }
    std::uint64_t refused() const override { return d_refused; }

    int work(int count, gr_vector_const_void_star& inputs, gr_vector_void_star& outputs) override;

protected:
    apply_calibration_base(int antennas, apply_options options);

    // These run under d_lock. load() returns the gain, or throws and changes nothing.
    virtual double load(const core::estimate& calibration, const core::radio_setup& stream) = 0;
    virtual void unload() = 0;
    virtual void bypass(std::int64_t /*sample_count*/) {}
    virtual void correct(const gr_complex* const* in, gr_complex* const* out, int count) = 0;

    /// Obeys a tag, or an entry of a PDU's metadata. Call it under d_lock.
    void obey_tag(int port, const pmt::pmt_t& key, const pmt::pmt_t& value);

    /// Adds an input port on which a message that throws is logged, counted and dropped.
    void listen(const pmt::pmt_t& port, std::function<void(const pmt::pmt_t&)> handle);

    const int d_antennas;
    const apply_options d_options;
    std::mutex d_lock;
    std::atomic<std::uint64_t> d_limited = 0;

private:
    void take(const pmt::pmt_t& message);
    void count_refusal(const std::exception& error);
    void require_matching(const core::estimate& calibration) const;
    void replace_calibration(const core::estimate& calibration);
    void withdraw(const std::string& why);
    int obey_next_tags(int count);
    std::vector<double> get_sampling_delays_s(const core::estimate& calibration) const;
    void activate(const core::estimate& calibration);

    std::atomic<bool> d_calibrated = false;
    std::atomic<double> d_gain = 1;
    std::atomic<std::uint64_t> d_refused = 0;
    input_tags d_tags;
    core::estimate d_calibration;          // the last one that was accepted
    std::vector<double> d_loaded_delays_s; // the sampling delays that were loaded with it
    bool d_switched = false;
};

} // namespace gr::tddcal
