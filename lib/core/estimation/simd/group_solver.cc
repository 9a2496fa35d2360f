// SPDX-License-Identifier: GPL-3.0-or-later
#include "targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "estimation/simd/group_solver.cc"
#include <hwy/foreach_target.h>

#include "block_solver-inl.h"
#include "group_model-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{

void group_chunks(const row_job& job, row_solution& out, chunk_queue& work, int worker)
{
    solve_chunks<group_model>(job, out, work, worker);
}

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::tddcal::core
{

HWY_EXPORT(group_chunks);

void solve_group_chunks(const row_job& job, row_solution& out, chunk_queue& work, int worker)
{
    HWY_DYNAMIC_DISPATCH(group_chunks)(job, out, work, worker);
}

} // namespace gr::tddcal::core
#endif
