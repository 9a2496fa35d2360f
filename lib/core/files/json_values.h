// SPDX-License-Identifier: GPL-3.0-or-later
// Lossless writing and strict reading of the core's values as JSON. A struct lists its members
// once, in a function that takes either a printer or a reader.
#pragma once

#include <gnuradio/tddcal/core/observation.h>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <stdexcept>

namespace gr::tddcal::core::json_values
{

using json = nlohmann::json;

/// Throws std::invalid_argument, which gives the line of a syntax error.
json parse(const std::string& text);

/// On one line, with any bytes that are not UTF-8 replaced.
std::string dump(const json& value);

/// Throws unless printer::format() wrote this kind and version. `writer` is a command that does.
void check_format(const json& document, const std::string& kind, int version, const char* writer);

[[noreturn]] void refuse(const json& found, const std::string& expected);

/// JSON has no such numbers, so these are the strings "Infinity", "-Infinity" and "NaN".
json encode(double value);
json encode(const std::string& value);
json encode(cause value);
json encode(const grouping& value);
json encode(const matrix<double>& value);
json encode(const matrix<cf64>& value);              ///< {"re": rows, "im": rows}
json encode(const std::vector<std::uint8_t>& flags); ///< as booleans
json encode(const finding& value);
json encode(const radio_setup& value);
json encode(const round_stamp& value);

void decode(const json& source, double& value);
void decode(const json& source, int& value);
void decode(const json& source, std::uint64_t& value);
void decode(const json& source, std::uint8_t& flag);
void decode(const json& source, std::string& value);
void decode(const json& source, cause& value);
void decode(const json& source, std::optional<grouping>& value);
void decode(const json& source, std::optional<double>& value);
void decode(const json& source, matrix<double>& value);
void decode(const json& source, matrix<cf64>& value);
void decode(const json& source, finding& value);
void decode(const json& source, radio_setup& value);
void decode(const json& source, round_stamp& value);

inline json encode(int value) { return value; }
inline json encode(std::uint64_t value) { return value; }

template <typename T>
json encode(const std::optional<T>& value)
{
    return value ? encode(*value) : json();
}

template <typename T>
json encode(const std::vector<T>& values)
{
    json::array_t list;
    list.reserve(values.size());
    for (const auto& value : values)
        list.push_back(encode(value));
    return list;
}

template <typename T>
void decode(const json& source, std::vector<T>& values)
{
    if (!source.is_array())
        refuse(source, "a list");
    values.clear();
    for (const auto& item : source)
        decode(item, values.emplace_back());
}

/// Prints an object, one member to a line, in the order of the calls.
class printer
{
public:
    template <typename T>
    void operator()(const char* key, const T& value)
    {
        d_text += fmt::format("{}\n  \"{}\": ", d_text.empty() ? '{' : ',', key);
        d_text += dump(encode(value));
    }

    void format(const std::string& kind, int version)
    {
        (*this)("format", "tddcal-" + kind);
        (*this)("version", version);
    }

    std::string finish() { return std::move(d_text) + "\n}\n"; }

private:
    std::string d_text;
};

/// Fills each member that it is called with. None is optional, so a misspelt key cannot pass.
struct reader {
    const json& object;

    template <typename T>
    void operator()(const char* key, T& value) const
    {
        if (!object.is_object())
            refuse(object, "an object");
        const auto found = object.find(key);
        if (found == object.end())
            throw std::invalid_argument(fmt::format("\"{}\" is missing", key));
        try {
            decode(*found, value);
        } catch (const std::invalid_argument& error) {
            throw std::invalid_argument(fmt::format("in \"{}\": {}", key, error.what()));
        }
    }
};

} // namespace gr::tddcal::core::json_values
