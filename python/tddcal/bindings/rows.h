// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <cstddef>
#include <vector>

/// The start of each row of a C-ordered array, as the streaming classes take them.
template <typename T>
std::vector<T*> rows_of(T* data, std::size_t rows, std::size_t length)
{
    std::vector<T*> starts(rows);
    for (std::size_t row = 0; row < rows; ++row)
        starts[row] = data + row * length;
    return starts;
}
