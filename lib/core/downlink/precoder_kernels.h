// SPDX-License-Identifier: GPL-3.0-or-later
// The precoder's SIMD kernels. Each lane is a subcarrier.
#pragma once

#include <gnuradio/tddcal/core/types.h>

#include <hwy/aligned_allocator.h>

namespace gr::tddcal::core
{

int get_precoder_lane_count();

/// (subcarriers, items) complex values, stored as [block of lanes][item][real or imaginary][lane].
class blocked_array
{
public:
    blocked_array(int subcarriers, int items)
        : d_lanes(get_precoder_lane_count()), d_items(items),
          d_values(hwy::AllocateAligned<float>(locate(subcarriers + d_lanes, 0)))
    {
        if (!d_values)
            throw std::bad_alloc();
        std::fill_n(d_values.get(), locate(subcarriers + d_lanes, 0), 0);
    }

    /// The block that starts at `subcarrier`.
    float* get_block(int subcarrier) { return d_values.get() + locate(subcarrier, 0); }
    const float* get_block(int subcarrier) const { return d_values.get() + locate(subcarrier, 0); }

    cf32 get(int subcarrier, int item) const
    {
        const float* real = d_values.get() + locate(subcarrier, item);
        return {real[0], real[d_lanes]};
    }

    void set(int subcarrier, int item, cf32 value)
    {
        float* real = d_values.get() + locate(subcarrier, item);
        real[0] = value.real();
        real[d_lanes] = value.imag();
    }

private:
    std::size_t locate(std::size_t subcarrier, std::size_t item) const
    {
        return (subcarrier / d_lanes * d_items + item) * 2 * d_lanes + subcarrier % d_lanes;
    }

    int d_lanes, d_items;
    hwy::AlignedFreeUniquePtr<float[]> d_values; // NOLINT(modernize-avoid-c-arrays)
};

struct precoder_shape {
    int antennas, users, subcarriers;

    // The kernels work on 2 x 2 tiles, so weights are padded with zeros to even sizes.
    int padded_antennas() const { return antennas + antennas % 2; }
    int padded_users() const { return users + users % 2; }
    int get_weight_index(int antenna, int user) const { return antenna * padded_users() + user; }
};

/// Writes unit-norm columns of H^H (H H^H + regularisation * trace(H H^H) * I)^-1, or of H^H for
/// `is_maximum_ratio`, where H = uplink * f. Returns each antenna's power, summed over users and
/// subcarriers; it is not finite if the input is not.
std::vector<double> compute_weights(const precoder_shape& shape, const cf32* uplink,
                                    const blocked_array& f, bool is_maximum_ratio,
                                    double regularisation, blocked_array& weights);

void apply_weights(const precoder_shape& shape, const blocked_array& weights, float gain,
                   const cf32* const* symbols, cf32* const* outputs, int symbol_count);

} // namespace gr::tddcal::core
