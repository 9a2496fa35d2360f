// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/message_block.h>

#include <gnuradio/io_signature.h>
#include <gnuradio/tddcal/messages.h>

#include <boost/thread/thread_only.hpp>

#include <algorithm>
#include <thread>

namespace gr::tddcal
{
namespace
{
constexpr int longest_backlog = 4;
} // namespace

message_block::message_block(const std::string& name, io_signature::sptr streams)
    : gr::block(name, std::move(streams), io_signature::make(0, 0, 0))
{
    set_msg_handler(d_system_port, [this](const pmt::pmt_t& message) { sender_ended(message); });
}

std::map<std::string, std::uint64_t> message_block::counts() const
{
    const std::lock_guard lock(d_counts_mutex);
    return d_counts;
}

void message_block::count(const std::string& what, const std::string& text)
{
    std::unique_lock lock(d_counts_mutex);
    const std::uint64_t times = ++d_counts[what];
    lock.unlock();
    if (!text.empty() && (times & (times - 1)) == 0)
        d_logger->warn("{} ({} so far): {}", what, times, text);
}

bool message_block::start()
{
    d_ended = 0;
    d_running = true;
    return true;
}

bool message_block::stop()
{
    d_running = false;
    return true;
}

void message_block::post(pmt::pmt_t port, pmt::pmt_t message)
{
    if (port == d_paced) {
        while (d_running && d_backlog >= longest_backlog) {
            boost::this_thread::interruption_point(); // how a flowgraph stops the sender
            std::this_thread::sleep_for(std::chrono::microseconds(200));
        }
        ++d_backlog;
    }
    gr::block::post(std::move(port), std::move(message));
}

void message_block::taken(const pmt::pmt_t& port)
{
    if (port == d_paced && d_backlog > 0) // _post() delivers without being counted
        --d_backlog;
}

bool message_block::attempt(const char* fault, const std::function<void()>& action)
{
    try {
        action();
        return true;
    } catch (const std::exception& error) {
        count(fault, error.what());
        return false;
    }
}

void message_block::listen(const pmt::pmt_t& port, handler handle)
{
    message_port_register_in(port);
    d_inputs.push_back(port);
    set_msg_handler(port, [this, port, handle = std::move(handle)](const pmt::pmt_t& message) {
        taken(port);
        attempt("bad_message", [&] { handle(message); });
        // The runtime stays on a port until it is empty, which a busy one never is.
        if (port != ports::invalidate &&
            std::count(d_inputs.begin(), d_inputs.end(), ports::invalidate))
            while (const pmt::pmt_t urgent = delete_head_nowait(ports::invalidate))
                dispatch_msg(ports::invalidate, urgent);
    });
}

std::vector<pmt::pmt_t> message_block::with_waiting(const pmt::pmt_t& port, const pmt::pmt_t& first)
{
    std::vector<pmt::pmt_t> batch{first};
    while (pmt::pmt_t next = delete_head_nowait(port)) {
        taken(port);
        batch.push_back(std::move(next));
    }
    return batch;
}

void message_block::take_newest_observation(const pmt::pmt_t& first, const handler& handle)
{
    const auto is_observation = [](const pmt::pmt_t& message) {
        return messages::type_of(message) == "observation";
    };
    const auto batch = with_waiting(ports::observation, first);
    const auto newest = std::find_if(batch.rbegin(), batch.rend(), is_observation);
    for (const pmt::pmt_t& message : batch)
        if (is_observation(message) && &message != &*newest)
            count("skipped");
        else
            attempt("bad_message", [&] { handle(message); });
}

/// The runtime ends a block at the first "done", even with messages waiting on its other ports.
void message_block::sender_ended(const pmt::pmt_t& message)
{
    if (!pmt::is_pair(message) || !pmt::eq(pmt::car(message), pmt::intern("done")) ||
        !pmt::is_integer(pmt::cdr(message)) || ++d_ended < d_connections)
        return;
    for (const pmt::pmt_t& port : d_inputs)
        while (const pmt::pmt_t waiting = delete_head_nowait(port))
            dispatch_msg(port, waiting);
    attempt("failed", [this] { on_end(); });
    system_handler(message);
}

} // namespace gr::tddcal
