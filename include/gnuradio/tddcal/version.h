// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

namespace gr::tddcal
{

/// The release of the library that is loaded, such as "0.1.0".
const char* version();

} // namespace gr::tddcal
