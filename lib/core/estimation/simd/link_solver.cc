// SPDX-License-Identifier: GPL-3.0-or-later
#include "targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "estimation/simd/link_solver.cc"
#include <hwy/foreach_target.h>

#include "block_solver-inl.h"
#include "link_model-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{

int block_width() { return lane_count<float_lanes>; }

void link_chunks(const row_job& job, row_solution& out, chunk_queue& work, int worker)
{
    if (job.y.is_double)
        solve_chunks<link_model<double_lanes>>(job, out, work, worker);
    else
        solve_chunks<link_model<float_lanes>>(job, out, work, worker);
}

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::tddcal::core
{

HWY_EXPORT(block_width);
HWY_EXPORT(link_chunks);

int widest_block() { return HWY_DYNAMIC_DISPATCH(block_width)(); }

void solve_link_chunks(const row_job& job, row_solution& out, chunk_queue& work, int worker)
{
    HWY_DYNAMIC_DISPATCH(link_chunks)(job, out, work, worker);
}

} // namespace gr::tddcal::core
#endif
