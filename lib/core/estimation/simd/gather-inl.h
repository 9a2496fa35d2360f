// SPDX-License-Identifier: GPL-3.0-or-later
// Included once per instruction set; the guard is toggled by Highway.
#if defined(TDDCAL_GATHER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TDDCAL_GATHER_INL_H
#undef TDDCAL_GATHER_INL_H
#else
#define TDDCAL_GATHER_INL_H
#endif

#include "../row_solver.h"
#include "transpose-inl.h"

#include <array>

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{

/// Where an entry of the samples goes, and by what it is scaled on the way.
struct cell_route {
    int cell = -1; ///< -1 drops it
    double gain = 0;
};

/// Turns rows of samples into cells that hold one entry, with a row in each lane.
template <typename V>
class gatherer
{
    using T = scalar_of<V>;
    static constexpr int width = lane_count<V>;

public:
    gatherer(const row_job& job, const std::vector<cell_route>& routes)
        : d_job(job), d_values(2 * job.y.entries()), d_cell(routes.size() + width, -1),
          d_gain(routes.size()), d_basis(job.pooled ? job.pooled->basis.cols() : 0)
    {
        for (std::size_t entry = 0; entry < routes.size(); ++entry) {
            d_cell[entry] = routes[entry].cell;
            d_gain[entry] = static_cast<T>(routes[entry].gain);
        }
    }

    std::array<int, width> places{}; ///< the job's row in each lane

    void measured(cplx<V>* cells) const
    {
        if (!d_job.y.is_double)
            transpose_rows<float>(cells);
        else if constexpr (std::is_same_v<T, double>)
            transpose_rows<double>(cells);
    }

    cplx<V> phasor() const
    {
        cplx<V> phasor;
        for (int lane = 0; lane < width; ++lane) {
            phasor.re[lane] = d_job.pooled->phasor[places[lane]].real();
            phasor.im[lane] = d_job.pooled->phasor[places[lane]].imag();
        }
        return phasor;
    }

    /// The pooled samples, less their phasor.
    void pooled(cplx<V>* cells)
    {
        const matrix<float>& coefficients = *d_job.pooled->coefficients;
        const int dimensions = d_job.pooled->basis.cols();
        for (int lane = 0; lane < width; ++lane)
            for (int d = 0; d < dimensions; ++d)
                d_basis[d][lane] = d_job.pooled->basis(places[lane], d);
        for (int at = 0; at < d_values; at += width) {
            V tile[width] = {};
            for (int d = 0; d < dimensions; ++d) {
                const float* coefficient = coefficients.row(d) + at;
                for (int value = 0; value < width; ++value)
                    tile[value] += d_basis[d] * static_cast<T>(coefficient[value]);
            }
            scatter(tile, at / 2, cells);
        }
    }

private:
    template <typename In>
    void transpose_rows(cplx<V>* cells) const
    {
        const In* rows[width];
        for (int lane = 0; lane < width; ++lane)
            rows[lane] = d_job.y.row<In>(d_job.rows[places[lane]]);
        each_tile<V>(rows, d_values,
                     [&](const V* tile, int at) HWY_ATTR { scatter(tile, at / 2, cells); });
    }

    HWY_INLINE void scatter(const V* tile, int entry, cplx<V>* cells) const
    {
        const int* cell = d_cell.data() + entry;
        const T* gain = d_gain.data() + entry;
#pragma GCC unroll 8
        for (int i = 0; i < width / 2; ++i)
            if (cell[i] >= 0)
                cells[cell[i]] = {tile[2 * i] * gain[i], tile[2 * i + 1] * gain[i]};
    }

    const row_job& d_job;
    int d_values; // real numbers in a row
    std::vector<int> d_cell;
    std::vector<T> d_gain;
    lane_array<V> d_basis;
};

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
