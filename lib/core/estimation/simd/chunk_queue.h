// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "../row_solver.h"

#include <algorithm>
#include <atomic>

namespace gr::tddcal::core
{

/// Hands chunks of rows to threads. The chunks depend only on the job, and so does the result.
class chunk_queue
{
public:
    /// A chunk is a whole number of blocks. Those in the middle are short, so that the threads end
    /// together.
    chunk_queue(int rows, int block, std::size_t pairs)
    {
        const int blocks = (rows - 1) / block + 1, longest = (blocks - 1) / 12 + 1;
        for (int done = 0; done < blocks;) {
            done += std::clamp(std::abs(done - blocks / 2) / 2, 1, longest);
            d_starts.push_back(std::min(done * block, rows));
        }
        tally = matrix<double>::unfilled(count(), static_cast<int>(pairs));
    }

    int count() const { return static_cast<int>(d_starts.size()) - 1; }
    int begin(int chunk) const { return d_starts[chunk]; }
    int end(int chunk) const { return d_starts[chunk + 1]; }

    /// The next chunk that nobody has taken, or -1. Workers come from either end, so that each
    /// finds the rows that it had in the other passes in its own cache.
    int next(int worker)
    {
        if (d_taken++ >= count())
            return -1;
        return worker % 2 ? count() - ++d_from_back : d_from_front++;
    }

    matrix<double> tally; ///< (chunk, pair): summed residual

private:
    std::vector<int> d_starts{0};
    std::atomic<int> d_taken{0}, d_from_front{0}, d_from_back{0};
};

/// The most rows that a model solves at once on this processor.
int widest_block();

// One per model, each compiled for every instruction set.
void solve_link_chunks(const row_job& job, row_solution& out, chunk_queue& work, int worker);
void solve_group_chunks(const row_job& job, row_solution& out, chunk_queue& work, int worker);

} // namespace gr::tddcal::core
