// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/calibration_sink.h>

#include <gnuradio/tddcal/core/calibration_file.h>
#include <gnuradio/tddcal/core/file_replacement.h>
#include <gnuradio/tddcal/messages.h>

namespace gr::tddcal
{
namespace
{

class calibration_sink_impl : public calibration_sink
{
public:
    explicit calibration_sink_impl(const std::string& file)
        : calibration_sink("calibration_sink"), d_file(file)
    {
        if (file.empty())
            throw std::invalid_argument("the Calibration Sink needs the name of a file");
        core::file_replacement(file).discard(); // fails now, not after the measurement
        listen(ports::estimate, [this](const pmt::pmt_t& message) { take(message); });
    }

private:
    struct candidate {
        core::estimate calibration;
        bool is_alarmed;
    };

    /// A disk can be slower than the rounds, so only the best of a batch is written: the newest
    /// without an alarm, or else the newest that is usable.
    void take(const pmt::pmt_t& first)
    {
        const auto batch = with_waiting(ports::estimate, first);
        for (auto message = batch.rbegin(); message != batch.rend(); ++message)
            attempt("bad_message", [&] { consider(*message); });
        if (const auto best = std::exchange(d_best, std::nullopt))
            attempt("failed", [&] { save(*best); });
    }

    void consider(const pmt::pmt_t& message)
    {
        if (d_best && !d_best->is_alarmed)
            return count("skipped");
        core::estimate calibration = messages::read_estimate(message);
        if (const std::string reason = core::get_unusable_reason(calibration); !reason.empty())
            return count("invalid", d_file + " is left as it was: " + reason);
        const bool is_alarmed = messages::type_of(message) == "report"
                                    ? messages::read_report(message).alarm // by the user's limits
                                    : core::assess(calibration).alarm;
        if (d_best)
            count("skipped");
        if (!d_best || !is_alarmed)
            d_best = {std::move(calibration), is_alarmed};
    }

    void save(const candidate& best)
    {
        const std::string reason =
            best.is_alarmed && d_has_saved_good
                ? "the new calibration has an alarm"
                : core::save_unless_worse(d_file, best.calibration, best.is_alarmed);
        if (!reason.empty())
            return count("alarmed", d_file + " is left as it was: " + reason);
        d_has_saved_good = !best.is_alarmed;
        count("saved");
    }

    std::optional<candidate> d_best; // of the batch being read
    bool d_has_saved_good = false;
    std::string d_file;
};

} // namespace

calibration_sink::sptr calibration_sink::make(const std::string& file)
{
    return gnuradio::make_block_sptr<calibration_sink_impl>(file);
}

} // namespace gr::tddcal
