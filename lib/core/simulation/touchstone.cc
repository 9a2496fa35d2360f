// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/touchstone.h>

#include "refuse.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>

namespace gr::tddcal::core
{
namespace
{

using text_view = std::string_view;
constexpr text_view blanks = " \t\f\v\x1a";

/// Lower-case ASCII, so that any bytes can be compared and quoted in an error.
std::string plain(text_view text)
{
    std::string result(text.substr(0, 80));
    for (char& c : result)
        c = c >= 'A' && c <= 'Z'   ? static_cast<char>(c - 'A' + 'a')
            : c >= ' ' && c <= '~' ? c
                                   : '?';
    return result;
}

/// Removes and returns the first word; empty when there is none.
text_view take_word(text_view& text)
{
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    const text_view word = text.substr(0, text.find_first_of(blanks));
    text.remove_prefix(word.size());
    return word;
}

int ports_in_name(const std::string& name)
{
    const std::string ending = plain(std::filesystem::path(name).extension().string());
    int ports = 0;
    if (ending.size() > 3 && ending[1] == 's' && ending.back() == 'p')
        std::from_chars(&ending[2], &ending.back(), ports);
    return ports;
}

/// Whether a word of the option line is part of "R 50", "R=50", "Z0 50 Ohm" or "R (50+0j)".
bool is_reference_impedance(const std::string& word)
{
    const auto end = word.find_first_not_of("abcdefghijklmnopqrstuvwxyz");
    const std::string letters = word.substr(0, end);
    for (const char* name : {"", "r", "ref", "rref", "zo", "zref", "ohm", "ohms"})
        if (letters == name)
            return true;
    return word.compare(0, 2, "z0") == 0;
}

class parser
{
public:
    explicit parser(std::string name) : d_name(std::move(name)) {}

    touchstone parse(text_view text)
    {
        if (text.substr(0, 3) == "\xEF\xBB\xBF")
            text.remove_prefix(3);
        if (text.find('\0') != text_view::npos)
            refuse("{} is UTF-16 or binary; save it as ASCII or UTF-8 text", d_name);
        while (!text.empty() && d_section != section::ended) {
            const auto end = static_cast<std::size_t>(
                std::find_if(text.begin(), text.end(),
                             [](char c) { return c == '\n' || c == '\r'; }) -
                text.begin());
            const text_view line = text.substr(0, end);
            ++d_line;
            read_line(line.substr(0, line.find('!')));
            text.remove_prefix(
                std::min(text.size(), end + (text.substr(end, 2) == "\r\n" ? 2 : 1)));
        }
        return assemble();
    }

private:
    enum class section { data, skipped, information, ended };

    [[noreturn]] void fail(const std::string& cause) const
    {
        refuse("{}, line {}: {}", d_name, d_line, cause);
    }

    void read_line(text_view line)
    {
        line.remove_prefix(std::min(line.find_first_not_of(blanks), line.size()));
        if (line.empty())
            return;
        if (line.front() == '[')
            read_keyword(line.substr(1));
        else if (line.front() == '#' && d_section != section::information)
            read_options(line.substr(1));
        else if (d_section == section::data)
            read_numbers(line);
    }

    double number(text_view word) const
    {
        const text_view digits = word.substr(word.size() > 1 && word.front() == '+' ? 1 : 0);
        double value = 0;
        const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
        if (error != std::errc() || end != digits.end())
            fail(fmt::format("'{}' is not a number; write decimal points, put blanks between "
                             "values, and start comments with '!'",
                             plain(word)));
        return value;
    }

    int count(text_view word, int most) const
    {
        const double value = number(word);
        if (!(value >= 1 && value <= most) || value != std::floor(value))
            fail(fmt::format("the count {} must be a whole number from 1 to {}", value, most));
        return static_cast<int>(value);
    }

    void read_options(text_view line)
    {
        static const std::map<std::string, double> units{
            {"hz", 1}, {"khz", 1e3}, {"mhz", 1e6}, {"ghz", 1e9}, {"thz", 1e12}};
        if (d_unit) // the standard ignores every option line after the first
            return;
        d_unit = 1e9;
        for (std::string word; !(word = plain(take_word(line))).empty();) {
            if (units.count(word) != 0)
                d_unit = units.at(word);
            else if (word == "ri" || word == "ma" || word == "db")
                d_format = word;
            else if (word == "y" || word == "z" || word == "g" || word == "h")
                fail(fmt::format("it holds '{}' parameters; export S parameters", word));
            else if (is_reference_impedance(word))
                continue; // it does not affect reciprocity
            else if (word != "s")
                fail(fmt::format("unknown option '{}'; the line should read like '# MHz S RI R 50'",
                                 word));
        }
    }

    void read_keyword(text_view line)
    {
        const std::size_t close = line.find(']');
        if (close == text_view::npos)
            fail("the keyword lacks its closing ']'");
        std::string key = plain(line.substr(0, close));
        key.erase(std::remove_if(key.begin(), key.end(), [](char c) { return c < 'a' || c > 'z'; }),
                  key.end());
        line.remove_prefix(close + 1);
        if (d_section == section::information && key != "endinformation")
            return;
        d_version_2 = true;
        d_section = section::skipped; // such as the values of [Reference] and [Noise Data]
        if (key == "networkdata") {
            d_section = section::data;
            read_numbers(line);
        } else if (key == "begininformation")
            d_section = section::information;
        else if (key == "end")
            d_section = section::ended;
        else if (key == "numberofports")
            d_ports = count(take_word(line), max_antennas);
        else if (key == "numberoffrequencies")
            d_points = count(take_word(line), 1 << 30);
        else if (key == "twoportdataorder")
            d_order = choice(take_word(line), {"12_21", "21_12"});
        else if (key == "matrixformat")
            d_shape = choice(take_word(line), {"full", "lower", "upper"});
        else if (key == "mixedmodeorder")
            fail("it holds mixed-mode parameters; export single-ended S parameters");
    }

    std::string choice(text_view word, const std::vector<std::string>& allowed) const
    {
        if (std::find(allowed.begin(), allowed.end(), plain(word)) == allowed.end())
            fail(fmt::format("'{}' must be one of {}", plain(word), fmt::join(allowed, ", ")));
        return plain(word);
    }

    void read_numbers(text_view line)
    {
        const std::size_t first = d_values.size();
        for (text_view word; !(word = take_word(line)).empty();)
            d_values.push_back(number(word));
        if (d_values.size() == first)
            return;
        if (!d_unit)
            fail("data come before the option line; add one such as '# MHz S RI R 50'");
        // In version 1, a frequency that falls back starts a two-port's noise parameters.
        if (!d_version_2 && d_values.size() - first == 5 && first > 0 && first % 9 == 0 &&
            ports() == 2 && d_values[first] <= d_values[first - 9]) {
            d_values.resize(first);
            d_section = section::ended;
            return;
        }
        d_lines.emplace_back(first, d_line);
        if (first > 0 && d_first_record == 0 && (d_values.size() - first) % 2 == 1)
            d_first_record = first; // only a line that starts with a frequency has an odd count
    }

    int ports() const
    {
        if (const int stated = d_ports != 0 ? d_ports : ports_in_name(d_name); stated != 0)
            return stated;
        const std::size_t record = d_first_record != 0 ? d_first_record : d_values.size();
        return static_cast<int>(std::lround(std::sqrt(static_cast<double>(record - 1) / 2)));
    }

    cf64 entry(double a, double b) const
    {
        if (d_format == "ri")
            return {a, b};
        const double angle = b * M_PI / 180;
        return (d_format == "db" ? std::pow(10, a / 20) : a) *
               cf64(std::cos(angle), std::sin(angle));
    }

    matrix<cf64> read_matrix(const double* value, int size) const
    {
        const bool by_column = size == 2 && d_order != "12_21";
        matrix<cf64> s(size, size);
        for (int row = 0; row < size; ++row)
            for (int col = d_shape == "upper" ? row : 0;
                 col < (d_shape == "lower" ? row + 1 : size); ++col, value += 2) {
                const cf64 link = entry(value[0], value[1]);
                if (std::isinf(link.real()) || std::isinf(link.imag()))
                    fail("the matrix that starts here holds an infinite value");
                if (d_shape != "full" || by_column)
                    s(col, row) = link;
                if (d_shape != "full" || !by_column)
                    s(row, col) = link;
            }
        return s;
    }

    touchstone assemble()
    {
        if (d_values.empty())
            refuse("{} holds no network data; give a Touchstone file of S parameters", d_name);
        const int size = ports();
        if (size < 1 || size > max_antennas)
            refuse("{} has {} ports; 1 to {} are supported", d_name, size, max_antennas);
        if (d_version_2 && size == 2 && d_shape == "full" && d_order.empty())
            refuse("{} lacks [Two-Port Data Order]; add it, with 12_21 or 21_12", d_name);
        const std::size_t record = 1 + size * (d_shape == "full" ? 2 * size : size + 1);

        std::map<double, matrix<cf64>> by_frequency;
        std::size_t record_count = 0;
        auto line = d_lines.begin();
        for (std::size_t at = 0; at < d_values.size(); at += record) {
            while (std::next(line) != d_lines.end() && std::next(line)->first <= at)
                ++line;
            d_line = line->second;
            if (line->first != at || at + record > d_values.size() ||
                (!d_version_2 && d_first_record != 0 && d_first_record < record &&
                 record % d_first_record == 0))
                fail(fmt::format("{} ports need {} values per frequency; the file is cut short, "
                                 "lacks a value or has another port count",
                                 size, record));
            const double hz = d_values[at] * d_unit.value_or(1);
            if (!std::isfinite(hz) || hz < 0)
                fail(fmt::format("frequency {} must be finite and not negative", d_values[at]));
            // A segmented sweep measures the frequency that two segments share twice in a row.
            if (!by_frequency.emplace(hz, read_matrix(&d_values[at + 1], size)).second &&
                d_values[at] != d_values[at - record])
                fail(fmt::format("frequency {} appears twice; save each sweep in its own file",
                                 d_values[at]));
            ++record_count;
        }
        if (d_points != 0 && record_count != static_cast<std::size_t>(d_points))
            refuse("{} announces {} frequencies but holds {}; it may be cut short", d_name,
                   d_points, record_count);
        touchstone network;
        for (auto& [hz, s] : by_frequency) {
            network.frequencies.push_back(hz);
            network.s.push_back(std::move(s));
        }
        return network;
    }

    std::string d_name;
    std::size_t d_line = 0;
    section d_section = section::data;
    bool d_version_2 = false;
    std::optional<double> d_unit;
    std::string d_format = "ma", d_shape = "full", d_order;
    int d_ports = 0, d_points = 0;
    std::vector<double> d_values;
    std::vector<std::pair<std::size_t, std::size_t>> d_lines; // first value, line number
    std::size_t d_first_record = 0;
};

} // namespace

touchstone parse_touchstone(std::string_view text, const std::string& name)
{
    return parser(name).parse(text);
}

touchstone read_touchstone(const std::string& path)
{
    std::error_code error;
    const auto size = std::filesystem::file_size(path, error);
    if (error)
        refuse("cannot read {}: {}", path, error.message());
    if (size > max_touchstone_bytes)
        refuse("{} has {} bytes, and at most {} are supported; export fewer frequencies", path,
               size, max_touchstone_bytes);
    std::string text(size, ' ');
    if (!std::ifstream(path, std::ios::binary)
             .read(text.data(), static_cast<std::streamsize>(size)))
        refuse("cannot read {}; check its permissions", path);
    return parse_touchstone(text, path);
}

} // namespace gr::tddcal::core
