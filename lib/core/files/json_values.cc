// SPDX-License-Identifier: GPL-3.0-or-later
#include "json_values.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace gr::tddcal::core::json_values
{
namespace
{
constexpr double infinity = std::numeric_limits<double>::infinity();

const auto finding_members = [](auto& value, auto&& visit) {
    visit("cause", value.what);
    visit("antenna", value.antenna);
    visit("slot", value.slot);
    visit("first_row", value.first_row);
    visit("last_row", value.last_row);
    visit("text", value.text);
};

const auto setup_members = [](auto& value, auto&& visit) {
    visit("carrier", value.carrier);
    visit("sample_rate", value.sample_rate);
    visit("antenna_map", value.antenna_map);
    visit("tx_gain_db", value.tx_gain_db);
    visit("rx_gain_db", value.rx_gain_db);
};

template <typename T, typename Members>
json encode_members(const T& value, Members members)
{
    json object;
    members(value, [&](const char* key, const auto& member) { object[key] = encode(member); });
    return object;
}

template <typename T, typename Part>
json encode_rows(const matrix<T>& values, Part part)
{
    json::array_t rows(values.rows(), json::array());
    for (int r = 0; r < values.rows(); ++r) {
        auto& row = rows[r].get_ref<json::array_t&>();
        row.reserve(values.cols());
        for (int c = 0; c < values.cols(); ++c)
            row.push_back(encode(part(values(r, c))));
    }
    return rows;
}

template <typename Integer>
Integer decode_integer(const json& source)
{
    using limits = std::numeric_limits<Integer>;
    if (source.is_number_unsigned() && source.get<std::uint64_t>() <= limits::max())
        return source.get<Integer>();
    // Tools that know only doubles write 3 back as 3.0.
    const double value = source.is_number() ? source.get<double>() : std::nan("");
    if (value != std::floor(value) || value < static_cast<double>(limits::min()) ||
        value >= static_cast<double>(limits::max()))
        refuse(source, fmt::format("a whole number from {} to {}", limits::min(), limits::max()));
    return static_cast<Integer>(value);
}
} // namespace

json parse(const std::string& text)
{
    try {
        return json::parse(text);
    } catch (const json::parse_error& error) {
        // The library's own message quotes raw bytes, which need not be text.
        if (error.byte > text.size())
            throw std::invalid_argument("the JSON ends early: the text is empty or was cut off");
        const auto before = std::string_view(text).substr(0, error.byte);
        throw std::invalid_argument(
            fmt::format("line {} (byte {}) is not valid JSON, which is UTF-8 without comments, "
                        "trailing commas or bare NaN",
                        1 + std::count(before.begin(), before.end(), '\n'), error.byte));
    } catch (const json::out_of_range&) {
        throw std::invalid_argument("a number is beyond the range of a double");
    }
}

std::string dump(const json& value)
{
    return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

void check_format(const json& document, const std::string& kind, int version, const char* writer)
{
    if (!document.contains("format") || document["format"] != "tddcal-" + kind)
        throw std::invalid_argument(fmt::format(
            R"(not a {0}: "format" is not "tddcal-{0}"; {1} writes one)", kind, writer));
    int found = 0;
    reader{document}("version", found);
    if (found != version)
        throw std::invalid_argument(
            fmt::format("{} format version {} is {} this release reads (version {}); {}", kind,
                        found, found > version ? "newer than" : "not one that", version,
                        found > version ? "upgrade gr-tddcal" : "make it again"));
}

void refuse(const json& found, const std::string& expected)
{
    throw std::invalid_argument(
        fmt::format("expected {}, but found {}", expected,
                    found.is_primitive() ? dump(found) : std::string("an ") + found.type_name()));
}

json encode(double value)
{
    if (std::isfinite(value))
        return value;
    if (std::isnan(value))
        return "NaN";
    return value > 0 ? "Infinity" : "-Infinity";
}

json encode(const std::string& value) { return value; }
json encode(cause value) { return cause_name(value); }
json encode(const finding& value) { return encode_members(value, finding_members); }
json encode(const radio_setup& value) { return encode_members(value, setup_members); }
json encode(const round_stamp& value) { return encode_members(value, stamp_members); }

json encode(const std::vector<std::uint8_t>& flags)
{
    return std::vector<bool>(flags.begin(), flags.end());
}

json encode(const matrix<double>& value)
{
    return encode_rows(value, [](double x) { return x; });
}

json encode(const matrix<cf64>& value)
{
    return {{"re", encode_rows(value, [](cf64 x) { return x.real(); })},
            {"im", encode_rows(value, [](cf64 x) { return x.imag(); })}};
}

json encode(const grouping& value)
{
    return {{"groups", encode(value.groups())}, {"pilots", encode(value.pilots())}};
}

void decode(const json& source, double& value)
{
    if (source.is_number())
        value = source.get<double>();
    else if (source == "Infinity")
        value = infinity;
    else if (source == "-Infinity")
        value = -infinity;
    else if (source == "NaN")
        value = std::nan("");
    else
        refuse(source, "a number");
}

void decode(const json& source, int& value) { value = decode_integer<int>(source); }
void decode(const json& source, finding& value) { finding_members(value, reader{source}); }
void decode(const json& source, radio_setup& value) { setup_members(value, reader{source}); }
void decode(const json& source, round_stamp& value) { stamp_members(value, reader{source}); }

void decode(const json& source, std::uint64_t& value)
{
    value = decode_integer<std::uint64_t>(source);
}

void decode(const json& source, std::uint8_t& flag)
{
    if (!source.is_boolean())
        refuse(source, "true or false");
    flag = source.get<bool>();
}

void decode(const json& source, std::string& value)
{
    if (!source.is_string())
        refuse(source, "text");
    value = source.get<std::string>();
}

void decode(const json& source, cause& value)
{
    std::string name;
    decode(source, name);
    value = parse_cause(name);
}

void decode(const json& source, std::optional<double>& value)
{
    value.reset();
    if (!source.is_null())
        decode(source, value.emplace());
}

void decode(const json& source, std::optional<grouping>& value)
{
    value.reset();
    if (source.is_null())
        return;
    std::vector<std::vector<int>> groups;
    std::vector<matrix<cf64>> pilots;
    const reader read{source};
    read("groups", groups);
    read("pilots", pilots);
    value.emplace(std::move(groups), std::move(pilots));
}

void decode(const json& source, matrix<double>& value)
{
    if (!source.is_array())
        refuse(source, "a list of rows");
    const auto width = source.empty() ? 0 : source.front().size();
    for (const auto& row : source) {
        if (!row.is_array())
            refuse(row, "a row of numbers");
        if (row.size() != width)
            throw std::invalid_argument(
                fmt::format("one row has {} numbers, and the first has {}", row.size(), width));
    }
    value = matrix<double>(static_cast<int>(source.size()), static_cast<int>(width));
    double* next = value.data();
    for (const auto& row : source)
        for (const auto& entry : row)
            decode(entry, *next++);
}

void decode(const json& source, matrix<cf64>& value)
{
    matrix<double> re;
    matrix<double> im;
    const reader read{source};
    read("re", re);
    read("im", im);
    if (re.rows() != im.rows() || re.cols() != im.cols())
        throw std::invalid_argument(R"("re" and "im" differ in shape)");
    value = matrix<cf64>(re.rows(), re.cols());
    std::transform(re.data(), re.data() + re.size(), im.data(), value.data(),
                   [](double x, double y) { return cf64(x, y); });
}

} // namespace gr::tddcal::core::json_values
