// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "../core/simulation/tx_burst_queue.h"

#include <gnuradio/tddcal/simulated_usrp.h>

#include <atomic>
#include <condition_variable>

namespace gr::tddcal
{

/// The device behind the simulated USRP's blocks. Times are sample numbers on its clock.
class usrp_rack : public simulated_usrp
{
public:
    static constexpr int packet_samples = 2000;
    static constexpr int step = 4096; ///< the most samples that the device runs at a time

    using packet = core::tx_packet;
    using listener = std::function<void(const char* event, std::int64_t time)>;

    struct reception {
        int count = 0;
        std::optional<std::int64_t> time; ///< of the first sample, if it must be tagged
        double carrier = 0;
        bool ended = false;
    };

    usrp_rack(const core::coupling& links, const core::simulator_options& options,
              const usrp_options& device);

    static std::shared_ptr<usrp_rack> behind(const simulated_usrp::sptr& rack);
    double sample_rate() const { return d_array.options().sample_rate; }

    // For sinks. attach() returns the number by which the others know the sink.
    int attach(const std::vector<int>& antennas);
    void start(int sink, listener report);
    void stop(int sink);
    bool wait_for_room(int sink);
    void send(int sink, packet data);

    /// For the source: runs the device for `count` samples, and gives at most that many.
    reception receive(gr_complex* const* out, int count);

    void overflow(std::size_t samples) override;
    void make_late(int antenna, int packets) override;
    void retune(double carrier) override;
    std::uint64_t late_packets() const override { return d_late; }

private:
    struct transmitter {
        std::vector<int> antennas;
        listener report;
        bool stopped = false;
        core::tx_burst_queue queue;
    };
    void play(transmitter& sink, int count);
    void radiate(const transmitter& sink, const core::tx_run& run);

    usrp_options d_device;
    std::mutex d_lock; // taken before the array's
    std::condition_variable d_room;
    std::vector<transmitter> d_sinks;
    std::vector<int> d_sink_of; // per antenna
    std::int64_t d_now, d_next_received, d_last_sent = 0;
    std::size_t d_to_lose = 0;
    bool d_retag = true;
    std::atomic<std::uint64_t> d_late = 0;
    core::matrix<gr_complex> d_air;
    core::matrix<std::uint8_t> d_keyed;
};

} // namespace gr::tddcal
