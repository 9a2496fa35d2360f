// SPDX-License-Identifier: GPL-3.0-or-later
// Copying and pickling of the value classes.
#include "../arrays.h"

#include <gnuradio/tddcal/core/bursts.h>
#include <gnuradio/tddcal/core/calibration_table.h>
#include <gnuradio/tddcal/core/fault.h>
#include <gnuradio/tddcal/core/link_format.h>
#include <gnuradio/tddcal/core/monitor.h>
#include <gnuradio/tddcal/core/stacker.h>
#include <gnuradio/tddcal/core/touchstone.h>

using namespace gr::tddcal::core;

namespace
{

// A structured binding must name every member, so this stops compiling when a struct gains one.
#define TDDCAL_MEMBERS(type, ...)                                                                  \
    auto tie_members(type& value)                                                                  \
    {                                                                                              \
        auto& [__VA_ARGS__] = value;                                                               \
        return std::tie(__VA_ARGS__);                                                              \
    }

// NOLINTBEGIN(bugprone-macro-parentheses)
TDDCAL_MEMBERS(finding, what, antenna, slot, first_row, last_row, text)
TDDCAL_MEMBERS(radio_setup, carrier, sample_rate, antenna_map, tx_gain_db, rx_gain_db)
TDDCAL_MEMBERS(round_stamp, index, epoch, seconds, unix_time)
TDDCAL_MEMBERS(device_time, seconds, fraction)
TDDCAL_MEMBERS(segment, kind, slot, group, start, level)
TDDCAL_MEMBERS(fault, kind, antenna, amount, source, frequency)
TDDCAL_MEMBERS(touchstone, frequencies, s)
TDDCAL_MEMBERS(round_levels, peak, noise_rms, clipped, frequency_offset, link_snr)
TDDCAL_MEMBERS(round_part, round, receivers, start)
TDDCAL_MEMBERS(round_event, kind, reason, text, stamp, levels, part, step_variance)
TDDCAL_MEMBERS(observation_info, layout, frequencies, noise_var, left_out, unseen_var, lasting_var,
               delay, warnings, ambiguous_slip_s, common_offset_hz, setup, stamp)
TDDCAL_MEMBERS(report, phase_error_deg, gain_error_db, bound_deg, error_db, bound_db, bound_name,
               misfit_db, model_fits, alarm, reasons, unverified)
TDDCAL_MEMBERS(estimate, f, errors, bound, converged, usable, part, frequencies, delay, reference,
               method, findings, invalid_reason, rounds, setup, stamp, noise_var, link_snr,
               link_misfit, row_misfit, misfit, misfit_limit, layout, channel, channel_row,
               iterations, alpha, beta, history, evidence)
// NOLINTEND(bugprone-macro-parentheses)

auto tie_members(observation& value)
{
    return std::tuple_cat(tie_members(static_cast<observation_info&>(value)),
                          std::tie(value.rows, value.y));
}

using evidence_pointer = std::shared_ptr<const evidence>; // the solver's own; files omit it too

template <typename T>
py::object encode(const T& member)
{
    if constexpr (std::is_enum_v<T>)
        return py::int_(static_cast<int>(member));
    else if constexpr (std::is_same_v<T, std::vector<cf32>>)
        return py::array_t<cf32>(static_cast<py::ssize_t>(member.size()), member.data());
    else if constexpr (std::is_same_v<T, evidence_pointer>)
        return py::none();
    else
        return py::cast(member, py::return_value_policy::copy);
}

template <typename T>
void decode(const py::handle& source, T& member)
{
    if constexpr (std::is_enum_v<T>) {
        member = static_cast<T>(source.cast<int>());
    } else if constexpr (std::is_same_v<T, std::vector<cf32>>) {
        const auto values = source.cast<dense_array<cf32>>();
        member.assign(values.data(), values.data() + values.size());
    } else if constexpr (!std::is_same_v<T, evidence_pointer>) {
        member = source.cast<T>();
    }
}

/// get_state(value) gives a tuple, from which make(state) builds the value again.
template <typename T, typename Get, typename Make>
void add_pickling(Get get_state, Make make)
{
    const auto copy = [](const T& self, const py::args& /*memo*/) { return self; };
    py::class_<T>(py::type::of<T>())
        .def("__copy__", copy)
        .def("__deepcopy__", copy)
        .def(py::pickle([get_state](const T& self) -> py::tuple { return get_state(self); },
                        [make](const py::tuple& state) -> T { return make(state); }))
        .def("__reduce__", [](const py::object& self) { // protocols 0 and 1 need it
            return py::make_tuple(py::module_::import("copyreg").attr("__newobj__"),
                                  py::make_tuple(py::type::of(self)), self.attr("__getstate__")());
        });
}

template <typename T>
void add_memberwise_pickling(const T& prototype = T())
{
    add_pickling<T>(
        [](T value) {
            return std::apply([](auto&... members) { return py::make_tuple(encode(members)...); },
                              tie_members(value));
        },
        [prototype](const py::tuple& state) {
            T value = prototype;
            if (state.size() != std::tuple_size_v<decltype(tie_members(value))>)
                throw py::value_error("the pickle comes from another version of gr-tddcal; move "
                                      "calibrations between versions with save() and load()");
            std::size_t index = 0;
            std::apply([&](auto&... members) { (decode(state[index++], members), ...); },
                       tie_members(value));
            return value;
        });
}

} // namespace

void bind_values(py::module_& module)
{
    const grouping layout = grouping::single(2);
    add_memberwise_pickling<finding>();
    add_memberwise_pickling<radio_setup>();
    add_memberwise_pickling<round_stamp>();
    add_memberwise_pickling<device_time>();
    add_memberwise_pickling<segment>();
    add_memberwise_pickling(fault("drift"));
    add_memberwise_pickling<touchstone>();
    add_memberwise_pickling<round_levels>();
    add_memberwise_pickling(round_part{observation(layout), {}});
    add_memberwise_pickling<round_event>();
    add_memberwise_pickling(observation_info(layout));
    add_memberwise_pickling(observation(layout));
    add_memberwise_pickling<report>();
    add_memberwise_pickling<estimate>();

    add_pickling<grouping>(
        [](const grouping& self) { return py::make_tuple(self.groups(), encode(self.pilots())); },
        [](const py::tuple& state) { return py::type::of<grouping>()(*state).cast<grouping>(); });
    add_pickling<schedule>(
        [](const schedule& self) { return py::make_tuple(encode_schedule(self)); },
        [](const py::tuple& state) { return decode_schedule(state[0].cast<std::string>()); });
    add_pickling<calibration_table>(
        [](const calibration_table& self) { return py::make_tuple(encode(self.get_entries())); },
        [](const py::tuple& state) {
            return py::type::of<calibration_table>()(*state).cast<calibration_table>();
        });
    add_pickling<link_format>(
        [](const link_format& self) {
            const py::object link = encode(self);
            py::dict options;
            for (const char* name : {"schedule", "users", "fft_size", "cyclic_prefix", "carriers",
                                     "pilot_symbols", "data_symbols", "amplitude"})
                options[name] = link.attr(name);
            return py::make_tuple(options);
        },
        [](const py::tuple& state) {
            return py::type::of<link_format>()(**state[0]).cast<link_format>();
        });

    py::class_<fault>(module.attr("Fault"))
        .def_property_readonly(
            "kind",
            [](const fault& self) { return fault::names().at(static_cast<int>(self.kind)); })
        .def_readonly("antenna", &fault::antenna)
        .def_readonly("value", &fault::value)
        .def_readonly("source", &fault::source)
        .def_readonly("frequency", &fault::frequency);
}
