// SPDX-License-Identifier: GPL-3.0-or-later
// The link format, the uplink estimator and the precoder. Calls keep the GIL, which serialises
// them.
#include "../arrays.h"
#include "../rows.h"

#include <gnuradio/tddcal/core/link_receivers.h>
#include <gnuradio/tddcal/core/precoder.h>

using namespace gr::tddcal::core;
using namespace py::literals;

namespace
{

template <typename T>
py::array_t<T> to_array(const std::vector<T>& values)
{
    return py::array_t<T>(static_cast<py::ssize_t>(values.size()), values.data());
}

/// A size of -1 matches any.
void require_shape(const char* name, const py::array& values, const char* axes,
                   const std::array<py::ssize_t, 3>& sizes)
{
    if (values.ndim() != 3 || !std::equal(sizes.begin(), sizes.end(), values.shape(),
                                          [](py::ssize_t expected, py::ssize_t size) {
                                              return expected < 0 || expected == size;
                                          }))
        throw py::value_error(
            py::str("{} has shape {}; it must be ({}) = {}")
                .format(name, values.attr("shape"), axes, py::tuple(py::cast(sizes))));
}

const cf32* get_uplink(const precoder& self, const dense_array<cf32>& uplink)
{
    require_shape("uplink", uplink, "users, subcarriers, antennas",
                  {self.users(), self.subcarriers(), self.antennas()});
    return uplink.data();
}

py::array_t<cf32> precode(const precoder& self, const dense_array<cf32>& symbols)
{
    require_shape("symbols", symbols, "symbols, users, subcarriers",
                  {-1, self.users(), self.subcarriers()});
    py::array_t<cf32> result({symbols.shape(0), py::ssize_t{self.antennas()}, symbols.shape(2)});
    const auto count = static_cast<int>(symbols.shape(0));
    self.precode(rows_of(symbols.data(), count * self.users(), self.subcarriers()).data(),
                 rows_of(result.mutable_data(), count * self.antennas(), self.subcarriers()).data(),
                 count);
    return result;
}

py::array_t<cf32> get_weights(const precoder& self)
{
    py::array_t<cf32> result({self.subcarriers(), self.antennas(), self.users()});
    for (int subcarrier = 0; subcarrier < self.subcarriers(); ++subcarrier) {
        const matrix<cf32> weights = self.get_weights(subcarrier);
        std::copy_n(weights.data(), weights.size(), result.mutable_data(subcarrier));
    }
    return result;
}

template <typename T>
auto get_option(T link_options::*member)
{
    return [member](const link_format& self) { return self.options().*member; };
}

/// (symbols, fft_size), as GNU Radio's OFDM blocks take them.
matrix<cf32> get_pilot_vectors(const link_format& self, const std::string& slot, int user)
{
    const matrix<cf32> pilots = self.get_pilots(parse_direction(slot), user);
    matrix<cf32> vectors(pilots.rows(), self.fft_size());
    for (int symbol = 0; symbol < pilots.rows(); ++symbol)
        self.insert_carriers(pilots.row(symbol), vectors.row(symbol));
    return vectors;
}

py::tuple estimate_uplink(const link_format& link, const dense_array<cf32>& vectors)
{
    const int symbol_count = link.get_symbol_count(direction::uplink);
    require_shape("vectors", vectors, "antennas, pilot symbols, FFT size",
                  {link.antennas(), symbol_count, link.fft_size()});
    std::vector<matrix<cf32>> bursts(link.antennas(), {symbol_count, link.carrier_count()});
    for (int antenna = 0; antenna < link.antennas(); ++antenna)
        for (int symbol = 0; symbol < symbol_count; ++symbol)
            link.extract_carriers(vectors.data(antenna, symbol), bursts[antenna].row(symbol));
    const uplink_estimate result = uplink_estimator(link).estimate(bursts);
    return py::make_tuple(py::array_t<cf32>({link.users(), link.carrier_count(), link.antennas()},
                                            result.channel.data()),
                          to_array(result.error_var));
}

void bind_link_format(py::module_& module)
{
    const link_options defaults;
    py::class_<link_format>(module, "Link", "The OFDM numerology and TDD frame of a link to users.")
        .def(py::init([](const schedule& plan, int users, int fft_size, int cyclic_prefix,
                         const std::vector<int>& carriers, int pilot_symbols, int data_symbols,
                         double amplitude) {
                 return link_format(plan, {users, fft_size, cyclic_prefix, carriers, pilot_symbols,
                                           data_symbols, amplitude});
             }),
             "schedule"_a, "users"_a = defaults.users, py::kw_only(),
             "fft_size"_a = defaults.fft_size, "cyclic_prefix"_a = defaults.cyclic_prefix,
             "carriers"_a = py::list(), "pilot_symbols"_a = defaults.pilot_symbols,
             "data_symbols"_a = defaults.data_symbols, "amplitude"_a = defaults.amplitude)
        .def_property_readonly("schedule", &link_format::plan, py::return_value_policy::copy)
        .def_property_readonly("antennas", &link_format::antennas)
        .def_property_readonly("users", &link_format::users)
        .def_property_readonly("fft_size", &link_format::fft_size)
        .def_property_readonly("cyclic_prefix", get_option(&link_options::cyclic_prefix))
        .def_property_readonly("carriers", get_option(&link_options::carriers))
        .def_property_readonly("pilot_symbols", get_option(&link_options::pilot_symbols))
        .def_property_readonly("data_symbols", get_option(&link_options::data_symbols))
        .def_property_readonly("amplitude", get_option(&link_options::amplitude))
        .def_property_readonly(
            "frequencies", [](const link_format& self) { return to_array(self.get_frequencies()); })
        .def(
            "get_slot_start",
            [](const link_format& self, const std::string& slot) {
                return self.get_slot_start(parse_direction(slot));
            },
            "slot"_a, "In samples from the start of a round.")
        .def("get_pilots", &get_pilot_vectors, "slot"_a, "user"_a,
             "(symbols, fft_size): a user's 'uplink' burst, or its 'downlink' sync words.")
        .def(
            "get_test_symbols",
            [](const link_format& self, int user) { return to_array(self.get_test_symbols(user)); },
            "user"_a, "The QPSK data of one downlink burst.");
    module.def("estimate_uplink", &estimate_uplink, "link"_a, "vectors"_a,
               "From (antennas, pilot symbols, fft_size), the channel as (users, carriers, "
               "antennas) and the variance of its error per antenna.");
}

} // namespace

void bind_link(py::module_& module)
{
    bind_link_format(module);
    const precoder_options defaults;
    py::class_<precoder>(module, "Precoder", "Linear multi-user precoding from uplink estimates.")
        .def(py::init([](int antennas, int users, const std::vector<double>& frequencies,
                         const std::string& method, double snr_db,
                         const dense_array<double>& max_rms, int threads) {
                 return precoder(
                     antennas, users, frequencies,
                     {method, snr_db, {max_rms.data(), max_rms.data() + max_rms.size()}, threads});
             }),
             "antennas"_a, "users"_a, "frequencies"_a, "method"_a = defaults.method, py::kw_only(),
             "snr_db"_a = defaults.snr_db, "max_rms"_a = defaults.max_rms[0], "threads"_a = 0)
        .def_property_readonly("antennas", &precoder::antennas)
        .def_property_readonly("users", &precoder::users)
        .def_property_readonly("subcarriers", &precoder::subcarriers)
        .def("set_calibration", &precoder::set_calibration, "calibration"_a,
             "setup"_a = radio_setup(), "Returns how many subcarriers it did not measure.")
        .def("clear_calibration", &precoder::clear_calibration)
        .def(
            "update",
            [](precoder& self, const dense_array<cf32>& uplink) {
                self.update(get_uplink(self, uplink));
            },
            "uplink"_a, "Computes the weights from (users, subcarriers, antennas), as received.")
        .def("precode", &precode, "symbols"_a,
             "From (symbols, users, subcarriers) to (symbols, antennas, subcarriers).")
        .def("get_weights", &get_weights, "(subcarriers, antennas, users)")
        .def(
            "predict_interference",
            [](const precoder& self, const dense_array<cf32>& uplink,
               const std::vector<double>& error_var) {
                const auto terms = self.predict_interference(get_uplink(self, uplink), error_var);
                return py::dict("calibration"_a = to_array(terms.calibration),
                                "uplink"_a = to_array(terms.uplink),
                                "residual"_a = to_array(terms.residual));
            },
            "uplink"_a, "error_var"_a = py::list(),
            "Per cause and user, the expected interference over signal power.");
}
