// SPDX-License-Identifier: GPL-3.0-or-later
#include "../arrays.h"
#include "../gil.h"

#include <gnuradio/tddcal/core/merger.h>

using namespace gr::tddcal::core;
using namespace py::literals;

namespace
{

/// Runs `action` without the GIL, one call at a time, and returns the events that it caused.
template <typename Engine, typename Action>
std::vector<round_event> run_locked(Engine& engine, Action action)
{
    const auto lock = lock_object(&engine);
    const py::gil_scoped_release release;
    action();
    return engine.events().take();
}

template <typename Engine>
py::class_<Engine> bind_engine(py::module_& module, const char* name, const char* doc)
{
    return py::class_<Engine>(module, name, doc)
        .def(
            "flush", [](Engine& self) { return run_locked(self, [&] { self.flush(); }); },
            "Ends the input, and returns the last events.")
        .def(
            "invalidate",
            [](Engine& self, const std::string& why) {
                return run_locked(self, [&] { self.invalidate(why); });
            },
            "why"_a = "invalidated by the user")
        .def_property_readonly(
            "counts", serialize_calls(+[](Engine& self) { return self.events().counts(); }),
            "How often each reason came up; rounds that were used count as 'accepted'.");
}

void require_channels(py::ssize_t found, const stacker& engine, const char* shape)
{
    if (found != engine.channels())
        throw py::value_error(py::str("the samples have {} channels, but {} are expected, as {}")
                                  .format(found, engine.channels(), shape));
}

std::vector<round_event> push(stacker& self, const py::sequence& channels)
{
    require_channels(py::len(channels), self, "(channels, samples)");
    std::vector<dense_array<cf32>> arrays;
    std::vector<const cf32*> samples;
    std::vector<std::size_t> counts;
    for (const auto& channel : channels) {
        const auto& array = arrays.emplace_back(channel);
        if (array.ndim() != 1)
            throw py::value_error("each channel must be one row of complex samples");
        samples.push_back(array.data());
        counts.push_back(array.size());
    }
    return run_locked(self, [&] { self.push(samples.data(), counts.data()); });
}

std::vector<round_event> push_interleaved(stacker& self, const dense_array<cf32>& frames)
{
    require_channels(frames.ndim() == 2 ? frames.shape(1) : 1, self, "(samples, channels)");
    const std::size_t count = frames.shape(0);
    return run_locked(self, [&] { self.push_interleaved(frames.data(), count); });
}

void bind_events(py::module_& module)
{
    py::class_<round_levels> levels(module, "Levels", "Figures of one round, per channel.");
    levels.def_readonly("link_snr", &round_levels::link_snr);
    for (const auto& [name, member] :
         {std::pair{"peak", &round_levels::peak}, std::pair{"noise_rms", &round_levels::noise_rms},
          std::pair{"clipped", &round_levels::clipped},
          std::pair{"frequency_offset", &round_levels::frequency_offset}})
        levels.def_property_readonly(name, [field = member](const round_levels& self) {
            return py::array_t<double>((self.*field).size(), (self.*field).data());
        });

    py::class_<round_part>(module, "RoundPart", "An observation by some of the receivers.")
        .def_readonly("observation", &round_part::round)
        .def_readonly("receivers", &round_part::receivers)
        .def_readonly("start", &round_part::start);

    py::class_<round_event>(module, "RoundEvent", "What became of a round, or of the stream.")
        .def_property_readonly(
            "kind", [](const round_event& self) { return round_event::kind_names.at(self.kind); })
        .def_readonly("reason", &round_event::reason)
        .def_readonly("text", &round_event::text)
        .def_readonly("step_variance", &round_event::step_variance)
        .def_readonly("stamp", &round_event::stamp)
        .def_readonly("levels", &round_event::levels)
        .def_property_readonly("part",
                               [](round_event& self) { return self.part ? &*self.part : nullptr; })
        .def_property_readonly(
            "observation",
            [](round_event& self) { return self.part ? &self.part->round : nullptr; },
            "None unless the round was accepted.")
        .def("__repr__", [](const round_event& self) {
            return "<RoundEvent: " + self.reason + (self.text.empty() ? "" : ": ") + self.text +
                   ">";
        });
}

} // namespace

void bind_stacker(py::module_& module)
{
    bind_events(module);
    bind_engine<stacker>(module, "Stacker",
                         "Finds rounds in streams. Every method returns a list of RoundEvent.")
        .def(py::init([](const schedule& plan, const std::vector<int>& receivers,
                         const radio_setup& setup, int max_skew, double full_scale, bool use_time) {
                 return stacker(plan,
                                stacker_options{receivers, setup, max_skew, full_scale, use_time});
             }),
             "schedule"_a, py::kw_only(), "receivers"_a = py::list(), "setup"_a = radio_setup(),
             "max_skew"_a = 0, "full_scale"_a = 0.0, "use_time"_a = true)
        .def("push", &push, "channels"_a,
             "Takes (channels, samples), or one array per channel, of any lengths.")
        .def("push_interleaved", &push_interleaved, "frames"_a, "Takes (samples, channels).")
        .def(
            "tag",
            [](stacker& self, decltype(stream_tags::time) time, std::optional<double> rate,
               std::optional<double> carrier, int channel) {
                return run_locked(self, [&] { self.tag({time, rate, carrier, {}}, channel); });
            },
            py::kw_only(), "time"_a = py::none(), "rate"_a = py::none(), "carrier"_a = py::none(),
            "channel"_a = -1, "Describes the next sample; time is (whole, fractional) seconds.")
        .def(
            "skip",
            [](stacker& self, std::uint64_t count, int channel) {
                return run_locked(self, [&] { self.skip(count, channel); });
            },
            "count"_a, "channel"_a = -1,
            "Says that samples were lost; 0 if it is unknown how many.");

    bind_engine<merger>(module, "Merger", "Joins the parts that several Stackers make of a round.")
        .def(py::init<schedule, double>(), "schedule"_a, "timeout"_a = 5.0)
        .def(
            "push",
            [](merger& self, round_part part, double now) {
                return run_locked(self, [&] { self.push(std::move(part), now); });
            },
            "part"_a, "now"_a = 0.0);
}
