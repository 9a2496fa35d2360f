// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/block.h>

#include <atomic>
#include <map>
#include <mutex>

namespace gr::tddcal
{

/// What the blocks that handle messages share. They count what happens, survive any message, bound
/// their backlog, and lose nothing when the flowgraph ends.
class message_block : public gr::block
{
public:
    /// How often each thing happened, such as "accepted" or "bad_message". Thread-safe.
    std::map<std::string, std::uint64_t> counts() const;

    bool start() override;
    bool stop() override;

    /// Runs on the sender's thread, and holds it up while a paced port has a backlog.
    void post(pmt::pmt_t port, pmt::pmt_t message) override;

protected:
    using handler = std::function<void(const pmt::pmt_t&)>;

    explicit message_block(const std::string& name,
                           io_signature::sptr streams = io_signature::make(0, 0, 0));

    /// Registers an input. A message for which `handle` throws is logged, counted and dropped.
    void listen(const pmt::pmt_t& port, handler handle);

    /// Makes senders to this port wait, so that none of their messages is lost or piles up.
    void pace(const pmt::pmt_t& port) { d_paced = port; }

    /// The block ends only once this many connections have, and then calls on_end().
    void end_after(int connections) { d_connections = connections; }
    virtual void on_end() {}

    /// `first`, and then all that wait on the port.
    std::vector<pmt::pmt_t> with_waiting(const pmt::pmt_t& port, const pmt::pmt_t& first);

    /// Handles `first` and all that wait on `observation`, in order, but skips every observation
    /// except the newest.
    void take_newest_observation(const pmt::pmt_t& first, const handler& handle);

    /// Runs `action`, and counts an exception as `fault`. Returns whether there was none.
    bool attempt(const char* fault, const std::function<void()>& action);

    /// Counts it. With a text it is also logged, less and less often.
    void count(const std::string& what, const std::string& text = {});

private:
    void sender_ended(const pmt::pmt_t& message);
    void taken(const pmt::pmt_t& port);

    mutable std::mutex d_counts_mutex;
    std::map<std::string, std::uint64_t> d_counts;
    std::vector<pmt::pmt_t> d_inputs;
    pmt::pmt_t d_paced;
    std::atomic<int> d_backlog{0};
    std::atomic<bool> d_running{false};
    int d_connections = 1, d_ended = 0;
};

} // namespace gr::tddcal
