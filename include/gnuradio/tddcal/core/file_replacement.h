// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace gr::tddcal::core
{

/// Replaces a file in one step, so that a kill or a full disk leaves the old one whole. Write to
/// draft(), then commit(); without that the draft is removed. Links are followed, permissions are
/// kept, and a device or pipe is written in place. Failures throw filesystem_error.
class file_replacement
{
public:
    explicit file_replacement(const std::filesystem::path& target);
    file_replacement(const file_replacement&) = delete;
    file_replacement& operator=(const file_replacement&) = delete;
    ~file_replacement() { discard(); }

    const std::filesystem::path& draft() const { return d_draft; }
    void commit();
    void discard() noexcept;

private:
    std::filesystem::path d_target;
    std::filesystem::path d_draft;
    bool d_pending = false;
};

/// Whole files. Both throw filesystem_error, with the path and the system's reason.
void replace_file(const std::filesystem::path& target, std::string_view contents);
std::string read_file(const std::filesystem::path& source);

} // namespace gr::tddcal::core
