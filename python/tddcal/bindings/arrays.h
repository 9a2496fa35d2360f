// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/tddcal/core/types.h>

#include <pybind11/complex.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>

namespace py = pybind11;

/// A C-ordered array of T. NumPy converts anything else, and passes a matching array in place.
template <typename T>
using dense_array = py::array_t<T, py::array::c_style | py::array::forcecast>;

namespace pybind11::detail
{

/// core::matrix crosses as a two-dimensional array. A member is exposed in place.
template <typename T>
struct type_caster<gr::tddcal::core::matrix<T>> {
    using matrix = gr::tddcal::core::matrix<T>;
    PYBIND11_TYPE_CASTER(matrix, const_name("numpy.ndarray"));

    bool load(handle source, bool /*convert*/)
    {
        const auto array = dense_array<T>::ensure(source);
        if (!array || array.ndim() != 2)
            return false;
        value = matrix(static_cast<int>(array.shape(0)), static_cast<int>(array.shape(1)));
        std::copy_n(array.data(), array.size(), value.data());
        return true;
    }

    static handle cast(const matrix& source, return_value_policy policy, handle parent)
    {
        const handle owner = policy == return_value_policy::reference_internal ? parent : handle();
        return array_t<T>({source.rows(), source.cols()}, source.data(), owner).release();
    }
};

} // namespace pybind11::detail
