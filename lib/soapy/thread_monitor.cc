// SPDX-License-Identifier: GPL-3.0-or-later
#include "thread_monitor.h"

#include <chrono>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <sstream>
#include <thread>

namespace gr::tddcal::soapy
{
namespace
{
namespace fs = std::filesystem;

/// The thread's user and system time in ticks; empty if it is blocked or has ended. See proc(5).
std::optional<long> get_ticks_if_runnable(const fs::path& task)
{
    constexpr int fields_between_state_and_utime = 10;
    std::string line;
    std::getline(std::ifstream(task / "stat"), line);
    std::istringstream fields(line.substr(line.rfind(')') + 1)); // the name may hold spaces
    std::string state, skipped;
    fields >> state;
    if (state != "R" && state != "D") // "D" waits for a disk, as in a page fault
        return {};
    for (int field = 0; field < fields_between_state_and_utime; ++field)
        fields >> skipped;
    long user_ticks = 0, system_ticks = 0;
    fields >> user_ticks >> system_ticks;
    return user_ticks + system_ticks;
}
} // namespace

void wait_for_runnable_threads()
{
    using clock = std::chrono::steady_clock;
    const auto deadline = clock::now() + std::chrono::seconds(2);
    std::error_code error;
    const fs::path own_id = fs::read_symlink("/proc/thread-self", error).filename();
    std::map<fs::path, long> runnable;
    for (fs::directory_iterator task("/proc/self/task", error);
         !error && task != fs::directory_iterator(); task.increment(error))
        if (task->path().filename() != own_id)
            if (const auto ticks = get_ticks_if_runnable(*task))
                runnable[*task] = *ticks;
    for (const auto& [task, ticks] : runnable)
        while (get_ticks_if_runnable(task) == ticks && clock::now() < deadline)
            std::this_thread::sleep_for(std::chrono::microseconds(200));
}

} // namespace gr::tddcal::soapy
