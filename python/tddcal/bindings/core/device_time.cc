// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/bursts.h>

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace py = pybind11;
using namespace gr::tddcal::core;
using namespace py::literals;

void bind_device_time(py::module_& module)
{
    using position_pair = std::optional<std::pair<std::int64_t, double>>;
    py::class_<device_time>(module, "DeviceTime", "A time on a radio's clock, as in rx_time.")
        .def(py::init<std::uint64_t, double>(), "seconds"_a, "fraction"_a)
        .def_readonly("seconds", &device_time::seconds)
        .def_readonly("fraction", &device_time::fraction)
        .def_static("of_sample", &device_time::of_sample, "index"_a, "sample_rate"_a,
                    "sample_fraction"_a = 0.0)
        .def(
            "to_position",
            [](const device_time& self, double sample_rate) {
                const auto position = self.to_position(sample_rate);
                return position ? position_pair({position->index, position->fraction})
                                : position_pair();
            },
            "sample_rate"_a,
            "(nearest sample index, fraction of a sample after it), or None if out of range.")
        .def_readonly_static("MAX_START_OFFSET_S", &time_tag_rules::max_start_offset_s)
        .def_readonly_static("MAX_JUMP_SCORE", &time_tag_rules::max_jump_score)
        .def_readonly_static("BACKWARD_JUMP_SCORE", &time_tag_rules::backward_jump_score);
}
