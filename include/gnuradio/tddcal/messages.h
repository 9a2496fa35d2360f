// SPDX-License-Identifier: GPL-3.0-or-later
// Every message that the blocks exchange. Each is a plain PDU: a dictionary and a uniform vector.
// Text travels as UTF-8 bytes, because a PMT symbol is never freed.
#pragma once

#include <gnuradio/tddcal/core/monitor.h>
#include <gnuradio/tddcal/core/stacker.h>

#include <pmt/pmt.h>

namespace gr::tddcal
{

namespace ports
{
inline const pmt::pmt_t observation = pmt::intern("observation");
inline const pmt::pmt_t estimate = pmt::intern("estimate");
inline const pmt::pmt_t report = pmt::intern("report");
inline const pmt::pmt_t status = pmt::intern("status");
inline const pmt::pmt_t alarm = pmt::intern("alarm");
inline const pmt::pmt_t invalidate = pmt::intern("invalidate");
inline const pmt::pmt_t reload = pmt::intern("reload");
} // namespace ports

/// The readers throw std::invalid_argument for anything but a whole message of their type.
namespace messages
{

/// "observation", "estimate", "report" or "status"; empty for anything else.
std::string type_of(const pmt::pmt_t& message);

pmt::pmt_t observation_message(const core::observation& round);
pmt::pmt_t observation_message(const core::round_part& part);
core::round_part read_observation(const pmt::pmt_t& message);

pmt::pmt_t estimate_message(const core::estimate& calibration);
core::estimate read_estimate(const pmt::pmt_t& message); ///< also takes a report

/// A report is an estimate message with more entries.
pmt::pmt_t report_message(const pmt::pmt_t& estimate, const core::report& assessment);
core::report read_report(const pmt::pmt_t& message);

/// An event without its observation.
pmt::pmt_t status_message(const core::round_event& event);
core::round_event read_status(const pmt::pmt_t& message);

/// What any message on an `invalidate` port has to say: a symbol's or a status's text.
std::string invalidation_text(const pmt::pmt_t& message);

} // namespace messages
} // namespace gr::tddcal
