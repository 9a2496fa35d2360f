// SPDX-License-Identifier: GPL-3.0-or-later
// The Pilot Scheduler and the clock that it follows.
#include "../arrays.h"

#include <gnuradio/tddcal/device_clock.h>
#include <gnuradio/tddcal/pilot_scheduler.h>

using namespace gr::tddcal;
using namespace py::literals;

void bind_transmit(py::module_& module)
{
    const burst_options usual;
    py::class_<pilot_scheduler, gr::block, gr::basic_block, pilot_scheduler::sptr>(
        module, "pilot_scheduler", "Sends a schedule's pilots, as streams or as timed bursts.")
        .def(py::init([](const core::schedule& plan, const std::string& repeat,
                         std::uint64_t rounds, bool timed,
                         const std::vector<std::vector<int>>& sinks, double lead, int pad,
                         const std::string& length_tag, const dense_array<double>& dsp_offset) {
                 pilot_options options{repeat, rounds, {}};
                 if (timed)
                     options.timed = {sinks,
                                      lead,
                                      pad,
                                      length_tag,
                                      {dsp_offset.data(), dsp_offset.data() + dsp_offset.size()}};
                 return pilot_scheduler::make(plan, options);
             }),
             "schedule"_a, "repeat"_a = "periodic", "rounds"_a = 0, py::kw_only(),
             "timed"_a = false, "sinks"_a = py::list(), "lead"_a = usual.lead, "pad"_a = usual.pad,
             "length_tag"_a = usual.length_tag, "dsp_offset"_a = 0.0)
        .def("trigger", &pilot_scheduler::trigger, "Asks for a round.")
        .def("set_scale", &pilot_scheduler::set_scale, "scale"_a)
        .def("limit_periodic_rounds", &pilot_scheduler::limit_periodic_rounds, "round_count"_a)
        .def("set_dsp_offset", &pilot_scheduler::set_dsp_offset, "offsets_hz"_a)
        .def("rounds_sent", &pilot_scheduler::rounds_sent)
        .def("rounds_skipped", &pilot_scheduler::rounds_skipped)
        .def("traffic_dropped", &pilot_scheduler::traffic_dropped);

    py::class_<device_clock, gr::sync_block, gr::block, gr::basic_block, device_clock::sptr>(
        module, "device_clock", "Publishes a radio's time, from the rx_time tags of a stream.")
        .def(py::init(&device_clock::make), "sample_rate"_a);
}
