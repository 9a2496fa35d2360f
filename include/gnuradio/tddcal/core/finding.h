// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <string>

namespace gr::tddcal::core
{

enum class cause {
    dead_transmitter,
    deaf_receiver,
    dead_antenna,  ///< neither heard nor hearing
    disconnected,  ///< works, but has no path of links to the reference
    too_uncertain, ///< too little signal for an error bar that can be trusted
    missing_link,  ///< not measured, or lost with samples or a burst
    clipped_link,
    jammed_link,
    interference, ///< narrowband: a range of rows
    reference_changed,
    phase_jump,
    sample_slip,    ///< a receiver's alignment changed during the stream
    start_skew,     ///< a chain's stream starts too far from the others for a chain delay
    unstable_chain, ///< phase, gain or timing changed within the round
    outdated,       ///< later rounds are missing or were dropped
};

/// The name used in files and messages, such as "dead_transmitter", and its inverse, which throws
/// std::invalid_argument on an unknown name.
std::string cause_name(cause what);
cause parse_cause(const std::string& name);

/// Something that was left out or changed, and why. An index that does not apply is -1.
struct finding {
    cause what = cause::missing_link;
    int antenna = -1; ///< for a link, its receiver
    int slot = -1;    ///< for a link, its pilot slot
    int first_row = -1;
    int last_row = -1;
    std::string text; ///< one sentence for the user
};

} // namespace gr::tddcal::core
