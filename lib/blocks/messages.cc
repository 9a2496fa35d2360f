// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/messages.h>

#include "observation_view.h"

#include <gnuradio/tddcal/core/calibration_file.h>

#include <fmt/format.h>

#include <algorithm>

namespace gr::tddcal::messages
{
namespace
{
using core::cf32;
using core::cf64;
using core::matrix;
using pmt::pmt_t;

constexpr int message_version = 1;

pmt_t encode(bool value) { return pmt::from_bool(value); }
pmt_t encode(int value) { return pmt::from_long(value); }
pmt_t encode(std::int64_t value) { return pmt::from_uint64(value); } // a long serialises to 32 bits
pmt_t encode(std::uint64_t value) { return pmt::from_uint64(value); }
pmt_t encode(double value) { return pmt::from_double(value); }
pmt_t encode(const std::vector<int>& values) { return pmt::init_s32vector(values.size(), values); }
pmt_t encode(const std::vector<double>& values)
{
    return pmt::init_f64vector(values.size(), values);
}
pmt_t encode(const std::vector<std::uint8_t>& values)
{
    return pmt::init_u8vector(values.size(), values);
}
pmt_t encode(const matrix<double>& values)
{
    return pmt::init_f64vector(values.size(), values.data());
}
pmt_t encode(const matrix<cf64>& values)
{
    return pmt::init_c64vector(values.size(), values.data());
}
pmt_t encode(const pmt_t& value) { return value; }

pmt_t encode(const std::string& text)
{
    return pmt::init_u8vector(text.size(), reinterpret_cast<const std::uint8_t*>(text.data()));
}

pmt_t encode(const std::vector<std::string>& texts)
{
    pmt_t list = pmt::make_vector(texts.size(), pmt::PMT_NIL);
    for (std::size_t i = 0; i < texts.size(); ++i)
        pmt::vector_set(list, i, encode(texts[i]));
    return list;
}

void decode(const pmt_t& source, bool& value) { value = pmt::to_bool(source); }
void decode(const pmt_t& source, std::uint64_t& value) { value = pmt::to_uint64(source); }
void decode(const pmt_t& source, double& value) { value = pmt::to_double(source); }
void decode(const pmt_t& source, std::vector<int>& values)
{
    values = pmt::s32vector_elements(source);
}
void decode(const pmt_t& source, std::vector<std::uint8_t>& values)
{
    values = pmt::u8vector_elements(source);
}
void decode(const pmt_t& source, std::vector<double>& values)
{
    values = pmt::f64vector_elements(source);
}

/// Values that stay in their message.
template <typename T>
struct in_place {
    const T* first = nullptr;
    std::size_t size = 0;
};
void decode(const pmt_t& source, in_place<double>& values)
{
    values.first = pmt::f64vector_elements(source, values.size);
}
void decode(const pmt_t& source, in_place<cf32>& values)
{
    values.first = pmt::c32vector_elements(source, values.size);
}
void decode(const pmt_t& source, in_place<cf64>& values)
{
    values.first = pmt::c64vector_elements(source, values.size);
}

void decode(const pmt_t& source, std::string& text)
{
    if (pmt::is_symbol(source)) {
        text = pmt::symbol_to_string(source);
    } else {
        const auto bytes = pmt::u8vector_elements(source);
        text.assign(bytes.begin(), bytes.end());
    }
}

void decode(const pmt_t& source, std::vector<std::string>& texts)
{
    texts.resize(pmt::length(source));
    for (std::size_t i = 0; i < texts.size(); ++i)
        decode(pmt::vector_ref(source, i), texts[i]);
}

struct writer {
    explicit writer(const char* type, pmt_t start = pmt::make_dict())
        : entries(std::move(start)), is_fresh(pmt::is_null(entries))
    {
        (*this)("type", pmt::intern(type));
        (*this)("version", message_version);
    }

    template <typename T>
    void operator()(const char* key, const T& value)
    {
        const pmt_t name = pmt::intern(key), encoded = encode(value);
        entries =
            is_fresh ? pmt::acons(name, encoded, entries) : pmt::dict_add(entries, name, encoded);
    }

    pmt_t entries;
    bool is_fresh; // then no key needs looking for, which takes longer than all else
};

/// pmt::dict_ref trusts the list to be well formed, which a stranger's need not be.
pmt_t find(const pmt_t& message, const char* key)
{
    const pmt_t wanted = pmt::intern(key);
    if (message && pmt::is_pair(message) && pmt::is_uniform_vector(pmt::cdr(message)))
        for (pmt_t rest = pmt::car(message); pmt::is_pair(rest); rest = pmt::cdr(rest))
            if (pmt::is_pair(pmt::car(rest)) && pmt::eq(pmt::caar(rest), wanted))
                return pmt::cdar(rest);
    return nullptr;
}

class reader
{
public:
    reader(const pmt_t& message, const std::string& type) : d_message(message)
    {
        const std::string found = type_of(message);
        if (found != type && !(found == "report" && type == "estimate"))
            throw std::invalid_argument(
                fmt::format("expected a message of type {}, but got {}; check what feeds this port",
                            type, found.empty() ? "one that is not from this module" : found));
        if (const auto version = get<std::uint64_t>("version"); version != message_version)
            throw std::invalid_argument(
                fmt::format("the message has version {}, and this release reads {}; run the same "
                            "release on every host",
                            version, message_version));
    }

    bool has(const char* key) const { return find(d_message, key) != nullptr; }

    /// "data" stands for the PDU's vector.
    template <typename T>
    void operator()(const char* key, T& value) const
    {
        const pmt_t source =
            key == std::string("data") ? pmt::cdr(d_message) : find(d_message, key);
        if (!source)
            throw std::invalid_argument(fmt::format("the message lacks \"{}\"", key));
        try {
            decode(source, value);
        } catch (const std::logic_error&) {
            throw std::invalid_argument(
                fmt::format("the message's \"{}\" has the wrong type", key));
        }
    }

    template <typename T>
    T get(const char* key) const
    {
        T value{};
        (*this)(key, value);
        return value;
    }

    /// A matrix travels flat, and its rows follow from the rest of the message.
    template <typename T>
    void operator()(const char* key, matrix<T>& values, std::size_t rows) const
    {
        const auto flat = get<in_place<T>>(key);
        if (flat.size == 0)
            return;
        if (rows == 0 || flat.size % rows != 0)
            throw std::invalid_argument(
                fmt::format("the message's \"{}\" has {} values, which do not make {} rows", key,
                            flat.size, rows));
        values = {static_cast<int>(rows), static_cast<int>(flat.size / rows)};
        std::copy_n(flat.first, flat.size, values.data());
    }

private:
    pmt_t d_message;
};

// A number per row is slow as text, so these travel beside the JSON, which has them empty.
const auto estimate_rows = [](auto& value, auto&& visit) {
    visit("frequencies", value.frequencies);
    visit("converged", value.converged);
    visit("row_misfit", value.row_misfit);
};

const auto estimate_matrices = [](auto& value, auto&& visit) {
    visit("std", value.std, value.converged.size());
    visit("bound", value.bound, value.converged.size());
    visit("link_snr", value.link_snr, value.usable.size());
    visit("link_misfit", value.link_misfit, value.usable.size());
    visit("channel", value.channel, value.usable.size());
};

const auto report_members = [](auto& value, auto&& visit) {
    visit("phase_error_deg", value.phase_error_deg);
    visit("gain_error_db", value.gain_error_db);
    visit("bound_deg", value.bound_deg);
    visit("error_db", value.error_db);
    visit("bound_db", value.bound_db);
    visit("bound_name", value.bound_name);
    visit("misfit_db", value.misfit_db);
    visit("model_fits", value.model_fits);
    visit("alarm", value.alarm);
    visit("reasons", value.reasons);
};

const auto status_members = [](auto& value, auto&& visit) {
    core::stamp_members(value.stamp, visit);
    visit("peak", value.levels.peak);
    visit("noise_rms", value.levels.noise_rms);
    visit("clipped", value.levels.clipped);
    visit("frequency_offset", value.levels.frequency_offset);
};

pmt_t finish_observation(writer write, const core::observation& round)
{
    write("rows", round.rows);
    write("antennas", round.layout.antennas());
    write("slots", round.layout.slots());
    core::observation_info brief = static_cast<const core::observation_info&>(round);
    write("frequencies", std::exchange(brief.frequencies, {}));
    write("info", core::encode_observation_info(brief));
    return pmt::cons(write.entries, pmt::init_c32vector(round.y.size(), round.y));
}

} // namespace

std::string type_of(const pmt_t& message)
{
    const pmt_t type = find(message, "type");
    for (const char* known : {"observation", "estimate", "report", "status"})
        if (type && pmt::eq(type, pmt::intern(known)))
            return known;
    return {};
}

pmt_t observation_message(const core::observation& round)
{
    return finish_observation(writer("observation"), round);
}

pmt_t observation_message(const core::round_part& part)
{
    writer write("observation");
    write("receivers", part.receivers);
    write("start", part.start);
    return finish_observation(write, part.round);
}

observation_view view_observation(const pmt_t& message)
{
    const reader read(message, "observation");
    // Made by hand, it may hold only its size: then one antenna sends in each slot.
    const auto antennas = std::min<std::uint64_t>(read.get<std::uint64_t>("antennas"), 1 << 30);
    core::observation_info info =
        read.has("info")
            ? core::decode_observation_info(read.get<std::string>("info"))
            : core::observation_info(core::grouping::single(static_cast<int>(antennas)));
    if (read.has("frequencies"))
        read("frequencies", info.frequencies);
    const auto y = read.get<in_place<cf32>>("data");
    const std::size_t links = std::size_t{1} * info.layout.antennas() * info.layout.slots();
    const std::size_t rows = y.size / links;
    if (rows == 0 || y.size % links != 0 ||
        (read.has("rows") && read.get<std::uint64_t>("rows") != rows))
        throw std::invalid_argument(
            fmt::format("the observation has {} values, which are not its rows of {} x {} links",
                        y.size, info.layout.antennas(), info.layout.slots()));
    return {std::move(info), y.first, static_cast<int>(rows)};
}

core::round_part read_observation(const pmt_t& message)
{
    const reader read(message, "observation");
    observation_view view = view_observation(message);
    core::round_part part{core::observation(view.info.layout), {}, 0};
    static_cast<core::observation_info&>(part.round) = std::move(view.info);
    part.round.rows = view.rows;
    part.round.y.assign(view.y, view.y + pmt::length(pmt::cdr(message)));
    if (read.has("receivers")) {
        read("receivers", part.receivers);
        part.start = static_cast<std::int64_t>(read.get<std::uint64_t>("start"));
    }
    return part;
}

pmt_t estimate_message(const core::estimate& calibration)
{
    writer write("estimate");
    write("rows", calibration.rows());
    write("antennas", calibration.antennas());
    write("valid", calibration.valid());
    core::estimate brief = calibration;
    estimate_rows(brief,
                  [&](const char* key, auto& values) { write(key, std::exchange(values, {})); });
    write("summary", core::encode_summary(brief));
    estimate_matrices(
        calibration, [&](const char* key, const auto& values, std::size_t) { write(key, values); });
    return pmt::cons(write.entries, encode(calibration.f));
}

core::estimate read_estimate(const pmt_t& message)
{
    const reader read(message, "estimate");
    core::estimate calibration = core::decode_summary(read.get<std::string>("summary"));
    estimate_rows(calibration, read);
    read("data", calibration.f, calibration.converged.size());
    estimate_matrices(calibration, read);
    core::check_calibration(calibration);
    return calibration;
}

pmt_t report_message(const pmt_t& estimate, const core::report& assessment)
{
    writer write("report", pmt::car(estimate));
    report_members(assessment, write);
    write("unverified", assessment.unverified);
    return pmt::cons(write.entries, pmt::cdr(estimate));
}

core::report read_report(const pmt_t& message)
{
    const reader read(message, "report");
    core::report assessment;
    report_members(assessment, read);
    if (read.has("unverified"))
        read("unverified", assessment.unverified);
    const auto antennas = read.get<std::uint64_t>("antennas");
    for (const auto* list :
         {&assessment.phase_error_deg, &assessment.gain_error_db, &assessment.bound_deg})
        if (list->size() != antennas)
            throw std::invalid_argument("the report's errors are not one per antenna");
    return assessment;
}

pmt_t status_message(const core::round_event& event)
{
    writer write("status");
    write("kind", pmt::intern(core::round_event::kind_names.at(event.kind)));
    write("reason", pmt::intern(event.reason));
    write("link_snr", event.levels.link_snr);
    write("step_variance", event.step_variance);
    status_members(event, write);
    return pmt::cons(write.entries, encode(event.text));
}

core::round_event read_status(const pmt_t& message)
{
    const reader read(message, "status");
    core::round_event event;
    const auto& names = core::round_event::kind_names;
    const auto* kind = std::find(names.begin(), names.end(), read.get<std::string>("kind"));
    if (kind == names.end())
        throw std::invalid_argument("the status has an unknown \"kind\"");
    event.kind = static_cast<core::round_event::outcome>(kind - names.begin());
    read("reason", event.reason);
    read("data", event.text);
    status_members(event, read);
    if (read.has("step_variance"))
        read("step_variance", event.step_variance);
    read("link_snr", event.levels.link_snr, event.levels.peak.size());
    return event;
}

std::string invalidation_text(const pmt_t& message)
{
    std::string text;
    if (pmt::is_symbol(message))
        decode(message, text);
    else if (type_of(message) == "status" && pmt::is_u8vector(pmt::cdr(message)))
        decode(pmt::cdr(message), text);
    return text.empty() ? "invalidated by a message" : text;
}

} // namespace gr::tddcal::messages
