// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/types.h>

#include <array>
#include <cstdint>

namespace gr::tddcal::core
{

/// What a stream of random numbers is for, so that one seed gives each an unrelated sequence.
enum class draw { coupling, chains, links, noise, jammer, phase_noise, angles };

/// SplitMix64. Unlike the standard distributions, it gives the same values with every compiler.
class random_stream
{
public:
    random_stream(std::uint64_t seed, draw purpose, int index = 0);

    std::uint64_t bits()
    {
        std::uint64_t z = d_state += 0x9e3779b97f4a7c15;
        z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
        z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
        return z ^ (z >> 31);
    }

    double uniform(double low, double high);
    cf64 phasor();
    cf64 gaussian(); ///< circular, with unit variance

private:
    std::uint64_t d_state;
};

/// Circular Gaussian samples in bulk. The sequence does not depend on how it is asked for.
class noise_stream
{
public:
    explicit noise_stream(random_stream source) : d_source(source) {}

    void add(cf32* samples, std::size_t count, float rms);
    cf32 next();

private:
    static constexpr std::size_t batch = 256;
    void refill();

    random_stream d_source;
    std::array<cf32, batch> d_values;
    std::size_t d_used = batch;
};

} // namespace gr::tddcal::core
