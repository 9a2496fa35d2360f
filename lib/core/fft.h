// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/types.h>

#include <memory>

struct fftwf_plan_s;

namespace gr::tddcal::core
{

/// An unscaled transform with its own aligned buffers. Objects may be made on any thread.
class fft
{
public:
    explicit fft(int size);

    int size() const { return d_size; }
    cf32* input() { return d_input.get(); }

    /// Transforms input(), which is left as it is. The result lasts until the next transform.
    cf32* forward();
    cf32* backward();

private:
    struct release {
        void operator()(cf32* buffer) const;
        void operator()(fftwf_plan_s* plan) const;
    };

    int d_size;
    std::unique_ptr<cf32, release> d_input, d_output;
    std::unique_ptr<fftwf_plan_s, release> d_forward, d_backward;
};

} // namespace gr::tddcal::core
