// SPDX-License-Identifier: GPL-3.0-or-later
// Makes a block, and prints how many outputs it has.
#include <gnuradio/tddcal/pilot_scheduler.h>

#include <iostream>

int main()
{
    const gr::tddcal::core::schedule plan(gr::tddcal::core::grouping::single(4));
    std::cout << gr::tddcal::pilot_scheduler::make(plan)->output_signature()->min_streams() << '\n';
}
