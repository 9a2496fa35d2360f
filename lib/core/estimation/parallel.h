// SPDX-License-Identifier: GPL-3.0-or-later
// Shares out passes over a band. The shares follow from its size alone, so that no result depends
// on the number of threads.
#pragma once

#include "columns.h"
#include "simd/vectorised.h"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <functional>

namespace gr::tddcal::core
{

/// Runs `work` on at most so many threads, or with 0 on all.
template <typename Work>
auto on_threads(int threads, const Work& work)
{
    if (threads == 0)
        return work();
    return tbb::task_arena(std::min(threads, tbb::this_task_arena::max_concurrency()))
        .execute(work);
}

/// Calls work(first, end), vectorised, for each share of `count` items of `size` values each.
template <typename Work>
void in_shares(int count, int size, int share, const Work& work)
{
    const auto take = [&](int first) {
        vectorised([&] { work(first, std::min(first + share, count)); });
    };
    if (share < count && std::int64_t{count} * size > 10000) // worth waking a thread
        return tbb::parallel_for(0, count, share, take);
    for (int first = 0; first < count; first += share)
        take(first);
}

template <typename Work>
void in_strips(int rows, int cols, const Work& work)
{
    const auto strips = static_cast<int>(2 + std::int64_t{rows} * cols / 131072 * 2);
    in_shares(rows, cols, padded((rows + strips - 1) / strips), work);
}

/// Columns that are worked on together.
inline constexpr int column_group = 8;

template <typename Work>
void each_column(int rows, int cols, const Work& work)
{
    in_shares(cols, rows, column_group, [&](int first, int end) {
        for (int col = first; col < end; ++col)
            work(col);
    });
}

/// Lets work(col, sums) add each column's part to `count` values per row, and returns them. Like
/// each_column(), it leaves a thread the columns that its cache holds.
template <typename Work, typename Join = std::plus<>>
columns<float> sum_over_columns(int rows, int cols, int count, const Work& work, Join join = {})
{
    constexpr int most_shares = 4;
    const int share = ((cols - 1) / (most_shares * column_group) + 1) * column_group;
    std::array<columns<float>, most_shares> sums;
    in_shares(cols, rows, share, [&](int first, int end) {
        sums[first / share] = {rows, count, 0};
        for (int col = first; col < end; ++col)
            work(col, sums[first / share]);
    });
    vectorised([&] {
        for (int other = 1; other * share < cols; ++other)
            for (int sum = 0; sum < count; ++sum)
                along(0, rows, [&, to = sums[0][sum], from = sums[other][sum]](int k) {
                    to[k] = join(to[k], from[k]);
                });
    });
    return std::move(sums[0]);
}

} // namespace gr::tddcal::core
