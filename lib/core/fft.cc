// SPDX-License-Identifier: GPL-3.0-or-later
#include "fft.h"

#include <fftw3.h>

#include <algorithm>

namespace gr::tddcal::core
{
namespace
{
/// FFTW's planner is global, and other libraries in the process, such as gr-fft, use it too. Its
/// lock is installed when this library is loaded, before any of this library's plans are made.
[[gnu::constructor]] void make_planner_thread_safe() { fftwf_make_planner_thread_safe(); }
} // namespace

fft::fft(int size)
    : d_size(size), d_input(reinterpret_cast<cf32*>(fftwf_alloc_complex(size))),
      d_output(reinterpret_cast<cf32*>(fftwf_alloc_complex(size)))
{
    if (!d_input || !d_output)
        throw std::bad_alloc();
    std::fill_n(input(), size, 0);
    auto* in = reinterpret_cast<fftwf_complex*>(d_input.get());
    auto* out = reinterpret_cast<fftwf_complex*>(d_output.get());
    d_forward.reset(fftwf_plan_dft_1d(size, in, out, FFTW_FORWARD, FFTW_ESTIMATE));
    d_backward.reset(fftwf_plan_dft_1d(size, in, out, FFTW_BACKWARD, FFTW_ESTIMATE));
}

cf32* fft::forward()
{
    fftwf_execute(d_forward.get());
    return d_output.get();
}

cf32* fft::backward()
{
    fftwf_execute(d_backward.get());
    return d_output.get();
}

void fft::release::operator()(cf32* buffer) const { fftwf_free(buffer); }

void fft::release::operator()(fftwf_plan_s* plan) const { fftwf_destroy_plan(plan); }

} // namespace gr::tddcal::core
