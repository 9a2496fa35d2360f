// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/instruction_set.h>

#include "targets.h"
#include "vectorised.h"

#include <hwy/highway.h>

#include <cstdlib>
#include <stdexcept>

namespace gr::tddcal::core
{
namespace
{

std::string choose()
{
    const char* variable = std::getenv("TDDCAL_SIMD"); // NOLINT(concurrency-mt-unsafe)
    const std::string limit = variable && *variable ? variable : "avx512";
    if (limit != "avx512" && limit != "avx2" && limit != "baseline")
        throw std::invalid_argument("TDDCAL_SIMD is '" + limit +
                                    "'; set it to avx512, avx2 or baseline, or unset it");
    if (limit != "avx512")
        hwy::DisableTargets(limit == "avx2" ? HWY_AVX3 : HWY_AVX3 | HWY_AVX2);
    const auto available = hwy::SupportedTargets() & HWY_TARGETS;
    hwy::GetChosenTarget().Update(available);
    return available & HWY_AVX3 ? "avx512" : available & HWY_AVX2 ? "avx2" : "baseline";
}

} // namespace

std::string instruction_set()
{
    static const std::string chosen = choose();
    return chosen;
}

bool has_wide_vectors()
{
    static const bool is_wide = instruction_set() != "baseline";
    return is_wide;
}

} // namespace gr::tddcal::core
