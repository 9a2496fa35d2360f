// SPDX-License-Identifier: GPL-3.0-or-later
#include "../arrays.h"

#include <gnuradio/tddcal/core/file_replacement.h>
#include <gnuradio/tddcal/core/schedule.h>

#include <pybind11/stl/filesystem.h>

#include <variant>

using namespace gr::tddcal::core;
using namespace py::literals;

namespace
{

using named_or_given = std::variant<std::string, grouping>;
using group_list = std::optional<std::vector<std::vector<int>>>;
using pilot_list = std::optional<std::vector<matrix<cf64>>>;

grouping choose_layout(std::optional<int> antennas, const named_or_given& choice, int group_size,
                       const group_list& groups, const pilot_list& pilots)
{
    const auto* name = std::get_if<std::string>(&choice);
    if (groups && (!name || *name != "single"))
        throw py::value_error("give either groups or a grouping, not both");
    if (!groups && name && !antennas)
        throw py::value_error("give the number of antennas, or the groups");
    grouping layout = groups ? grouping(*groups, pilots.value_or(std::vector<matrix<cf64>>()))
                      : name ? grouping::preset(*name, *antennas, group_size)
                             : std::get<grouping>(choice);
    if (antennas && *antennas != layout.antennas())
        throw py::value_error("antennas is " + std::to_string(*antennas) + " but the groups hold " +
                              std::to_string(layout.antennas()) + "; make them agree");
    return pilots && !groups ? grouping(layout.groups(), *pilots) : layout;
}

py::array_t<cf32> waveform(const schedule& plan, std::int64_t first,
                           std::optional<std::int64_t> count)
{
    const std::int64_t length = count.value_or(plan.round_length() - first);
    py::array_t<cf32> samples({std::int64_t{plan.antennas()}, length});
    cf32* out = samples.mutable_data();
    {
        const py::gil_scoped_release without_gil;
        for (int antenna = 0; antenna < plan.antennas(); ++antenna)
            plan.render(antenna, first, length, out + antenna * length);
    }
    return samples;
}

template <typename T>
auto option(T schedule_options::*member)
{
    return [member](const schedule& self) { return self.options().*member; };
}

} // namespace

void bind_schedule(py::module_& module)
{
    py::class_<segment>(module, "Segment", "One slot on the air.")
        .def_property_readonly("kind",
                               [](const segment& self) {
                                   return std::array{"pilot", "silent", "check"}[self.kind];
                               })
        .def_readonly("slot", &segment::slot)
        .def_readonly("group", &segment::group)
        .def_readonly("start", &segment::start)
        .def_readonly("level", &segment::level);

    const schedule_options usual;
    py::class_<schedule>(module, "Schedule", "Who sends what, and when. Lengths are in samples.")
        .def(py::init([](std::optional<int> antennas, double sample_rate,
                         const named_or_given& choice, int group_size, const group_list& groups,
                         const pilot_list& pilots, int fft_size, int subcarriers, int cyclic_prefix,
                         int guard, int repetitions, double amplitude, double period,
                         int check_slots) {
                 return schedule(choose_layout(antennas, choice, group_size, groups, pilots),
                                 {sample_rate, fft_size, subcarriers, cyclic_prefix, guard,
                                  repetitions, amplitude, period, check_slots});
             }),
             "antennas"_a = py::none(), "sample_rate"_a = usual.sample_rate, py::kw_only(),
             "grouping"_a = "single", "group_size"_a = 0, "groups"_a = py::none(),
             "pilots"_a = py::none(), "fft_size"_a = usual.fft_size,
             "subcarriers"_a = usual.subcarriers, "cyclic_prefix"_a = usual.cyclic_prefix,
             "guard"_a = usual.guard, "repetitions"_a = usual.repetitions,
             "amplitude"_a = usual.amplitude, "period"_a = usual.period,
             "check_slots"_a = usual.check_slots)
        .def(
            "replace",
            [](const py::object& self, const py::kwargs& changes) {
                py::dict arguments("grouping"_a = self.attr("layout"));
                for (const char* name :
                     {"sample_rate", "fft_size", "subcarriers", "cyclic_prefix", "guard",
                      "repetitions", "amplitude", "period", "check_slots"})
                    arguments[name] = self.attr(name);
                arguments.attr("update")(changes);
                return py::type::of(self)(**arguments);
            },
            "A copy with some keyword arguments changed, such as amplitude=0.1.")
        .def_property_readonly("layout", &schedule::layout, py::return_value_policy::copy)
        .def_property_readonly("antennas", &schedule::antennas)
        .def_property_readonly("slots", [](const schedule& self) { return self.layout().slots(); })
        .def_property_readonly("groups",
                               [](const schedule& self) { return self.layout().groups(); })
        .def_property_readonly(
            "pilots", [](const schedule& self) { return self.layout().pilots(); },
            py::return_value_policy::copy)
        .def_property_readonly("sample_rate", &schedule::sample_rate)
        .def_property_readonly("fft_size", option(&schedule_options::fft_size))
        .def_property_readonly("subcarriers", option(&schedule_options::subcarriers))
        .def_property_readonly("cyclic_prefix", option(&schedule_options::cyclic_prefix))
        .def_property_readonly("guard", option(&schedule_options::guard))
        .def_property_readonly("repetitions", option(&schedule_options::repetitions))
        .def_property_readonly("amplitude", option(&schedule_options::amplitude))
        .def_property_readonly("period", option(&schedule_options::period))
        .def_property_readonly("check_slots", option(&schedule_options::check_slots))
        .def_property_readonly("frequencies",
                               [](const schedule& self) {
                                   return py::array_t<double>(self.options().subcarriers,
                                                              self.frequencies().data());
                               })
        .def_property_readonly("segments", &schedule::segments, py::return_value_policy::copy)
        .def_property_readonly("burst_length", &schedule::burst_length)
        .def_property_readonly("round_length", &schedule::round_length)
        .def_property_readonly("period_length", &schedule::period_length)
        .def_property_readonly("airtime", &schedule::airtime, "Seconds that a round takes.")
        .def_property_readonly("rms", &schedule::rms, "Of a burst whose pilot is 1.")
        .def_property_readonly("noise_gain", &schedule::noise_gain,
                               "Variance of an entry of Y for noise of variance 1 per sample.")
        .def("waveform", &waveform, "first"_a = 0, "count"_a = py::none(),
             "One round, or a part of it, as (antennas, samples) complex64.")
        .def("to_json", &encode_schedule)
        .def_static("from_json", &decode_schedule, "text"_a)
        .def(
            "save",
            [](const schedule& self, const std::filesystem::path& file) {
                replace_file(file, encode_schedule(self));
            },
            "file"_a)
        .def_static(
            "load", [](const std::filesystem::path& file) { return load_schedule(file); }, "file"_a,
            "Reads a schedule file, or the SigMF metadata that carries one.")
        .def("__eq__", &schedule::operator==, py::is_operator())
        .def("__repr__", [](const schedule& self) {
            return py::str("<Schedule: {} antennas, {} slots, {} subcarriers, {:.3g} ms a round>")
                .format(self.antennas(), self.layout().slots(), self.options().subcarriers,
                        1e3 * self.airtime());
        });
}
