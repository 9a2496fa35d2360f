// SPDX-License-Identifier: GPL-3.0-or-later
// What Python needs to survive a driver: its log, and a timeout that does not depend on the GIL.
#include <gnuradio/logger.h>

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <spdlog/sinks/base_sink.h>

#include <future>
#include <iostream>

namespace py = pybind11;
using namespace py::literals;

namespace
{

/// Keeps GNU Radio's warnings and errors. The runtime reports an exception in a block's thread
/// nowhere else.
class log_buffer : public spdlog::sinks::base_sink<std::mutex>
{
public:
    using record = std::pair<std::string, std::string>; // logger name, text

    std::vector<record> take_records()
    {
        const std::lock_guard lock(mutex_);
        return std::exchange(d_records, {});
    }

private:
    void sink_it_(const spdlog::details::log_msg& message) override
    {
        constexpr std::size_t max_record_count = 1000;
        if (message.level < spdlog::level::warn)
            return;
        if (d_records.size() == max_record_count)
            d_records.erase(d_records.begin());
        d_records.emplace_back(std::string(message.logger_name.data(), message.logger_name.size()),
                               std::string(message.payload.data(), message.payload.size()));
    }
    void flush_() override {}

    std::vector<record> d_records;
};

py::list take_log_records()
{
    static const auto buffer = [] {
        auto sink = std::make_shared<log_buffer>();
        gr::logging::singleton().add_default_sink(sink);
        return sink;
    }();
    py::list records;
    for (const auto& [name, text] : buffer->take_records())
        records.append(py::make_tuple(name, py::bytes(text).attr("decode")("utf-8", "replace")));
    return records;
}

class watchdog
{
public:
    watchdog(double timeout_s, const std::string& message)
        : d_thread([cancelled = d_cancel.get_future(), timeout_s, message] {
              if (cancelled.wait_for(std::chrono::duration<double>(timeout_s)) ==
                  std::future_status::timeout) {
                  std::cerr << message << '\n';
                  std::_Exit(1);
              }
          })
    {
    }
    ~watchdog() { cancel(); }

    void cancel()
    {
        if (!d_thread.joinable())
            return;
        d_cancel = {}; // a broken promise also ends the wait
        d_thread.join();
    }

private:
    std::promise<void> d_cancel;
    std::thread d_thread;
};

} // namespace

void bind_supervision(py::module_& module)
{
    module.def("take_log_records", &take_log_records,
               "GNU Radio's warnings and errors since the previous call, as (logger, text).");
    py::class_<watchdog>(module, "Watchdog",
                         "Prints a message and ends the process, unless it is cancelled in time.")
        .def(py::init<double, const std::string&>(), "timeout_s"_a, "message"_a)
        .def("__repr__", [](const watchdog&) { return "<Watchdog: cancel() disarms it>"; })
        .def("cancel", &watchdog::cancel);
}
