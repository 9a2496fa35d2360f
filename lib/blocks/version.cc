// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/version.h>

const char* gr::tddcal::version() { return TDDCAL_VERSION; }
