// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "receiver/sample_buffer.h"

namespace gr::tddcal::core
{

/// Samples. A longer delay is a skew or a slip between streams, not the group delay of a chain.
inline constexpr double max_chain_delay = 16;

/// Reads samples with a carrier frequency offset removed.
class derotator
{
public:
    /// \param max_count The most samples that one read() returns.
    explicit derotator(int max_count) : d_ramp(max_count, 1), d_output(max_count) {}

    double get_offset() const { return d_offset; } ///< cycles per sample
    void set_offset(double cycles_per_sample);

    /// \param origin The position at which the correction's phase is 0, without samples.shift().
    /// \param dc_offset Subtracted first, because the correction would move it onto subcarriers.
    /// \return `count` samples, which are valid until the next call.
    const cf32* read(const sample_buffer& samples, std::int64_t first, int count,
                     std::int64_t origin = 0, cf32 dc_offset = 0);

private:
    double d_offset = 0;
    std::vector<cf32> d_ramp, d_output, d_scratch;
};

} // namespace gr::tddcal::core
