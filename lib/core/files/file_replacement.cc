// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/file_replacement.h>

#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>
#include <unistd.h>

namespace gr::tddcal::core
{
namespace
{
namespace fs = std::filesystem;
using open_file = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

open_file open(const fs::path& path, const char* mode)
{
    return {std::fopen(path.c_str(), mode), &std::fclose};
}

void require(bool succeeded, const char* action, const fs::path& path)
{
    if (!succeeded) {
        const std::error_code reason(errno, std::generic_category());
        throw fs::filesystem_error(action, path, reason);
    }
}

bool flush_to_disk(const fs::path& path)
{
    const auto file = open(path, "re");
    return file && fsync(fileno(file.get())) == 0;
}
} // namespace

file_replacement::file_replacement(const fs::path& target) : d_target(target), d_draft(target)
{
    const auto old = fs::status(target);
    if (fs::is_directory(old))
        throw fs::filesystem_error("cannot write", target,
                                   std::make_error_code(std::errc::is_a_directory));
    if (fs::is_other(old))
        return;

    // A rename ignores the file's own permissions, and so does access() for root.
    constexpr auto write_bits =
        fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
    if (fs::exists(old) &&
        ((old.permissions() & write_bits) == fs::perms::none || access(target.c_str(), W_OK) != 0))
        throw fs::filesystem_error("cannot replace", target,
                                   std::make_error_code(std::errc::permission_denied));

    // A rename is atomic only within one file system, so the draft sits beside the real file.
    if (fs::exists(old))
        d_target = fs::canonical(target);
    std::random_device random;
    d_draft = d_target.parent_path() / fmt::format(".tddcal-{:08x}{:08x}.tmp", random(), random());
    require(open(d_draft, "wxe") != nullptr, "cannot write", target);
    d_pending = true;
}

void file_replacement::commit()
{
    if (!d_pending)
        return;
    require(flush_to_disk(d_draft), "cannot write", d_target);
    std::error_code unsupported; // by FAT, for one
    if (const auto old = fs::status(d_target); fs::exists(old))
        fs::permissions(d_draft, old.permissions(), unsupported);
    require(std::rename(d_draft.c_str(), d_target.c_str()) == 0, "cannot replace", d_target);
    d_pending = false;
}

void file_replacement::discard() noexcept
{
    if (d_pending)
        unlink(d_draft.c_str());
    d_pending = false;
}

void replace_file(const fs::path& target, std::string_view contents)
{
    file_replacement replacement(target);
    const auto file = open(replacement.draft(), "we");
    require(file &&
                std::fwrite(contents.data(), 1, contents.size(), file.get()) == contents.size() &&
                std::fflush(file.get()) == 0,
            "cannot write", target);
    replacement.commit();
}

std::string read_file(const fs::path& source)
{
    const auto file = open(source, "re");
    require(file != nullptr, "cannot read", source);
    std::string contents;
    std::array<char, 1 << 16> block{};
    while (const auto count = std::fread(block.data(), 1, block.size(), file.get()))
        contents.append(block.data(), count);
    require(std::ferror(file.get()) == 0, "cannot read", source);
    return contents;
}

} // namespace gr::tddcal::core
