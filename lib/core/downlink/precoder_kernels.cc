// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimation/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "downlink/precoder_kernels.cc"
#include <hwy/foreach_target.h>

#include "estimation/simd/cholesky-inl.h"
#include "estimation/simd/transpose-inl.h"
#include "precoder_kernels.h"

#include <gnuradio/tddcal/core/instruction_set.h>

#include <tbb/parallel_for.h>

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{
namespace
{

using real_lanes = float_lanes;
using complex_lanes = cplx<real_lanes>;
constexpr int lanes = lane_count<real_lanes>;

/// Relative diagonal loading, about 30 float epsilons. It keeps the Gram matrix of two users with
/// the same channel positive definite.
constexpr float diagonal_loading = 4e-6F;

HWY_INLINE void add_conjugate_product(complex_lanes& sum, const complex_lanes& a,
                                      const complex_lanes& b)
{
    sum.re += a.re * b.re; // four statements, so that each is one fused multiply-add
    sum.im += a.re * b.im;
    sum.re += a.im * b.im;
    sum.im -= a.im * b.re;
}

/// Two sequences: element `index` of sequence `row` is first[row * row_stride + index * stride].
struct sequence_pair {
    const complex_lanes* first;
    std::size_t row_stride, stride;
};

/// tile[2 * r + c] = the sum over `count` elements of conj(left[r]) * right[c].
HWY_INLINE void multiply_tile(sequence_pair left, sequence_pair right, int count,
                              complex_lanes* tile)
{
    complex_lanes sum_00, sum_01, sum_10, sum_11;
    for (int index = 0; index < count; ++index) {
        const complex_lanes left_0 = left.first[0], left_1 = left.first[left.row_stride];
        const complex_lanes right_0 = right.first[0];
        add_conjugate_product(sum_00, left_0, right_0);
        add_conjugate_product(sum_10, left_1, right_0);
        const complex_lanes right_1 = right.first[right.row_stride];
        add_conjugate_product(sum_01, left_0, right_1);
        add_conjugate_product(sum_11, left_1, right_1);
        left.first += left.stride;
        right.first += right.stride;
    }
    tile[0] = sum_00;
    tile[1] = sum_01;
    tile[2] = sum_10;
    tile[3] = sum_11;
}

/// Computes the weights of one block of subcarriers at a time.
class block_precoder
{
public:
    explicit block_precoder(const precoder_shape& shape)
        : d_shape(shape), d_users(shape.padded_users()), d_antennas(shape.padded_antennas()),
          d_channel(d_users, d_antennas + lanes), d_gram(d_users), d_mixing(d_users, d_users),
          d_scale(d_users), d_power(d_antennas)
    {
        for (int user = 0; user < d_users; ++user)
            d_mixing(user, user).re = all_of<real_lanes>(1);
    }

    /// Lanes past the last subcarrier repeat it, and have f = 0.
    void load_channel(const cf32* uplink, const complex_lanes* f, int first)
    {
        for (int user = 0; user < d_shape.users; ++user) {
            const float* rows[lanes];
            for (int lane = 0; lane < lanes; ++lane) {
                const std::size_t row = static_cast<std::size_t>(user) * d_shape.subcarriers +
                                        std::min(first + lane, d_shape.subcarriers - 1);
                rows[lane] = reinterpret_cast<const float*>(uplink + row * d_shape.antennas);
            }
            complex_lanes* channel = d_channel.row(user);
            each_tile<real_lanes>(
                rows, 2 * d_shape.antennas, [&](const real_lanes* tile, int at) HWY_ATTR {
#pragma GCC unroll 8
                    for (int pair = 0; pair < lanes / 2; ++pair)
                        channel[at / 2 + pair] =
                            complex_lanes(tile[2 * pair], tile[2 * pair + 1]) * f[at / 2 + pair];
                });
        }
    }

    /// Sets the mixing matrix to the inverse of the regularised Gram matrix, by Cholesky.
    void invert_gram(float regularisation)
    {
        real_lanes trace{};
        for (int row = 0; row < d_users; row += 2)
            for (int col = 0; col <= row; col += 2) {
                complex_lanes tile[4];
                multiply_tile({d_channel.row(col), d_channel.stride(), 1},
                              {d_channel.row(row), d_channel.stride(), 1}, d_antennas, tile);
                for (int index = 0; index < 4; ++index)
                    d_gram(row + index % 2, col + index / 2) = tile[index];
            }
        for (int user = 0; user < d_users; ++user)
            trace += d_gram(user, user).re;
        // Scaling to a unit diagonal makes the loading relative, and gives an absent user a pivot.
        for (int row = 0; row < d_users; ++row) {
            d_scale[row] = get_inverse_root(d_gram(row, row).re + regularisation * trace);
            for (int col = 0; col < row; ++col)
                d_gram(row, col) = d_gram(row, col) * (d_scale[row] * d_scale[col]);
            d_gram(row, row) = complex_lanes(all_of<real_lanes>(1 + diagonal_loading));
        }
        const real_lanes is_solved = d_gram.factor() ? real_lanes{} : all_of<real_lanes>(1);
        d_gram.invert();
        for (int row = 0; row < d_users; ++row) // the scale of a column is normalised away later
            for (int col = 0; col < d_users; ++col)
                d_mixing(col, row) = d_gram(row, col) * (d_scale[row] * is_solved);
    }

    /// weights = channel^H * mixing, with unit-norm columns.
    /// \param next_uplink user 0's channel in the next block, to prefetch; or nullptr
    void write_weights(complex_lanes* weights, const cf32* next_uplink)
    {
        d_scale.clear();
        for (int antenna = 0; antenna < d_antennas; antenna += 2)
            for (int user = 0; user < d_users; user += 2) {
                complex_lanes tile[4];
                multiply_tile({&d_channel(0, antenna), 1, d_channel.stride()},
                              {d_mixing.row(user), d_mixing.stride(), 1}, d_users, tile);
                complex_lanes* out = weights + antenna * d_users + user;
                if (next_uplink)
                    prefetch_next_block(next_uplink, out, antenna, user);
                out[0] = tile[0];
                out[1] = tile[1];
                out[d_users] = tile[2];
                out[d_users + 1] = tile[3];
                d_scale[user] += norm(tile[0]) + norm(tile[2]);
                d_scale[user + 1] += norm(tile[1]) + norm(tile[3]);
            }
        for (int user = 0; user < d_users; ++user)
            d_scale[user] = get_inverse_root(d_scale[user]);
        for (int antenna = 0; antenna < d_antennas; ++antenna) {
            real_lanes power{};
            for (int user = 0; user < d_users; ++user, ++weights) {
                *weights = *weights * d_scale[user];
                power += norm(*weights);
            }
            d_power[antenna] += power;
        }
    }

    double get_power(int antenna) const { return lane_sum(d_power[antenna]); }

private:
    /// Each tile fetches as much of the next block's input and output as it handles itself, so that
    /// the memory traffic overlaps the arithmetic.
    HWY_INLINE void prefetch_next_block(const cf32* next_uplink, const complex_lanes* out,
                                        int antenna, int user) const
    {
        constexpr int values_per_line = 64 / sizeof(cf32);
        const auto user_stride = static_cast<std::size_t>(d_shape.subcarriers) * d_shape.antennas;
        for (int row = 0; row < 2; ++row) {
            const cf32* in = next_uplink + std::min(user + row, d_shape.users - 1) * user_stride;
            const auto* next_out =
                reinterpret_cast<const cf32*>(out + (d_antennas + row) * d_users);
            for (int at = 0; at < 2 * lanes; at += values_per_line) {
                __builtin_prefetch(in + antenna * lanes + at, 0, 2);
                __builtin_prefetch(next_out + at, 0, 2);
            }
        }
    }

    /// 0 for 0, and NaN for an overflow.
    static HWY_INLINE real_lanes get_inverse_root(real_lanes power)
    {
        return (power == 0 ? real_lanes{} : 1 / root(power)) + power * 0;
    }

    precoder_shape d_shape;
    int d_users, d_antennas; // padded
    lane_matrix<complex_lanes> d_channel;
    cholesky<real_lanes, complex_lanes> d_gram;
    lane_matrix<complex_lanes> d_mixing; // transposed
    lane_array<real_lanes> d_scale, d_power;
};

template <int Part, int... Lane>
HWY_INLINE real_lanes deinterleave(real_lanes low, real_lanes high,
                                   std::integer_sequence<int, Lane...> /*lanes*/)
{
    return __builtin_shufflevector(low, high, (2 * Lane + Part)...);
}

constexpr std::make_integer_sequence<int, lanes> lane_indices;

/// These take at most `count` values.
HWY_INLINE complex_lanes load_complex(const cf32* values, int count)
{
    const auto* parts = reinterpret_cast<const float*>(values);
    const auto low = load_some<real_lanes>(parts, 2 * count);
    const auto high = load_some<real_lanes>(parts + std::min(lanes, 2 * count), 2 * count - lanes);
    return {deinterleave<0>(low, high, lane_indices), deinterleave<1>(low, high, lane_indices)};
}

HWY_INLINE void store_complex(const complex_lanes& value, cf32* values, int count)
{
    auto* parts = reinterpret_cast<float*>(values);
    store_some(interleave<lanes, 1, 0>(value.re, value.im, lane_indices), parts, 2 * count);
    store_some(interleave<lanes, 1, 1>(value.re, value.im, lane_indices),
               parts + std::min(lanes, 2 * count), 2 * count - lanes);
}

} // namespace

int count_lanes() { return lanes; }

void compute_blocks(const precoder_shape& shape, const cf32* uplink, const blocked_array& f,
                    bool is_maximum_ratio, double regularisation, blocked_array& weights, int begin,
                    int end, double* power)
{
    block_precoder block(shape);
    for (int first = begin; first < end; first += lanes) {
        block.load_channel(uplink, reinterpret_cast<const complex_lanes*>(f.get_block(first)),
                           first);
        if (!is_maximum_ratio)
            block.invert_gram(static_cast<float>(regularisation));
        block.write_weights(reinterpret_cast<complex_lanes*>(weights.get_block(first)),
                            first + 3 * lanes <= shape.subcarriers
                                ? uplink + (first + lanes) * shape.antennas
                                : nullptr);
    }
    for (int antenna = 0; antenna < shape.antennas; ++antenna)
        power[antenna] = block.get_power(antenna);
}

void apply_blocks(const precoder_shape& shape, const blocked_array& weights, float gain,
                  const cf32* const* symbols, cf32* const* outputs, int symbol_count, int begin,
                  int end)
{
    const std::size_t users = shape.padded_users();
    const int block_count = (end - begin - 1) / lanes + 1;
    const auto* first_block = reinterpret_cast<const complex_lanes*>(weights.get_block(begin));
    lane_matrix<complex_lanes> conjugates(2 * block_count, shape.padded_users()); // of two symbols
    for (int symbol = 0; symbol < symbol_count; symbol += 2) {
        const int rows = std::min(2, symbol_count - symbol);
        for (int row = 0; row < rows; ++row)
            for (int user = 0; user < shape.users; ++user)
                for (int block = 0, at = begin; block < block_count; ++block, at += lanes)
                    conjugates(2 * block + row, user) =
                        conj(load_complex(symbols[(symbol + row) * shape.users + user] + at,
                                          end - at)) *
                        all_of<real_lanes>(gain);
        for (int antenna = 0; antenna < shape.antennas; antenna += 2)
            for (int block = 0, at = begin; block < block_count; ++block, at += lanes) {
                complex_lanes tile[4];
                multiply_tile(
                    {conjugates.row(2 * block), conjugates.stride(), 1},
                    {first_block + (block * shape.padded_antennas() + antenna) * users, users, 1},
                    shape.padded_users(), tile);
#pragma GCC unroll 4
                for (int index = 0; index < 4; ++index)
                    if (const int row = index / 2, column = antenna + index % 2;
                        row < rows && column < shape.antennas)
                        store_complex(tile[index],
                                      outputs[(symbol + row) * shape.antennas + column] + at,
                                      end - at);
            }
    }
}

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::tddcal::core
{

HWY_EXPORT(count_lanes);
HWY_EXPORT(compute_blocks);
HWY_EXPORT(apply_blocks);

int get_precoder_lane_count()
{
    instruction_set(); // applies TDDCAL_SIMD before the first dispatch
    return HWY_DYNAMIC_DISPATCH(count_lanes)();
}

namespace
{

/// A multiple of every lane count. It depends on the shape alone, so that no result depends on the
/// number of threads, and holds enough weights to be worth a task.
int get_chunk_length(const precoder_shape& shape)
{
    constexpr int max_lanes = 16, min_weights_per_chunk = 1 << 15;
    return (min_weights_per_chunk / (shape.antennas * shape.users * max_lanes) + 1) * max_lanes;
}

/// Calls work(chunk index, first subcarrier, end subcarrier).
template <typename Work>
void parallel_for_chunks(const precoder_shape& shape, const Work& work)
{
    const int length = get_chunk_length(shape);
    tbb::parallel_for(0, shape.subcarriers, length, [&](int begin) {
        work(begin / length, begin, std::min(begin + length, shape.subcarriers));
    });
}

} // namespace

std::vector<double> compute_weights(const precoder_shape& shape, const cf32* uplink,
                                    const blocked_array& f, bool is_maximum_ratio,
                                    double regularisation, blocked_array& weights)
{
    matrix<double> chunk_power(shape.subcarriers / get_chunk_length(shape) + 1, shape.antennas);
    parallel_for_chunks(shape, [&](int chunk, int begin, int end) {
        HWY_DYNAMIC_DISPATCH(compute_blocks)
        (shape, uplink, f, is_maximum_ratio, regularisation, weights, begin, end,
         chunk_power.row(chunk));
    });
    std::vector<double> power(shape.antennas);
    for (int chunk = 0; chunk < chunk_power.rows(); ++chunk)
        for (int antenna = 0; antenna < shape.antennas; ++antenna)
            power[antenna] += chunk_power(chunk, antenna);
    return power;
}

void apply_weights(const precoder_shape& shape, const blocked_array& weights, float gain,
                   const cf32* const* symbols, cf32* const* outputs, int symbol_count)
{
    parallel_for_chunks(shape, [&](int /*chunk*/, int begin, int end) {
        HWY_DYNAMIC_DISPATCH(apply_blocks)
        (shape, weights, gain, symbols, outputs, symbol_count, begin, end);
    });
}

} // namespace gr::tddcal::core
#endif
