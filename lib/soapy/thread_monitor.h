// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

namespace gr::tddcal::soapy
{

/// Returns when every other thread of the process has been seen blocked, or has used a tick of CPU
/// time, or after two seconds. A clock that calls this between its steps does not outrun a
/// flowgraph that is only waiting for a core. Without Linux's /proc it returns at once.
void wait_for_runnable_threads();

} // namespace gr::tddcal::soapy
