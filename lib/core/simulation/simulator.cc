// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/tddcal/core/simulator.h>

#include "refuse.h"
#include "streams.h"

#include <algorithm>
#include <cmath>

namespace gr::tddcal::core
{
namespace
{

void require_range(const char* name, double value, double least, double most)
{
    if (!(value >= least && value <= most))
        refuse("{} is {}; it must be from {} to {}", name, value, least, most);
}

const simulator_options& checked(const simulator_options& options)
{
    require_range("sample_rate", options.sample_rate, 1e-3, 1e12);
    require_range("pilot_power", options.pilot_power, 1e-20, 1e20);
    require_range("processing_gain", options.processing_gain, 1e-6, 1e12);
    require_range("level_db", options.level_db, -200, 200);
    require_range("gain_spread", options.gain_spread, 0, 0.99);
    require_range("skew", options.skew, 0, 4096);
    require_range("echo_delay", options.echo_delay, 0, 4096);
    require_range("echoes", options.echoes, 0, 64);
    // Echoes that together match the direct path could cancel it, and f would be infinite.
    require_range("echo_level", options.echo_level, 0, 0.99 / std::max(options.echoes, 1));
    return options;
}

double power_ratio(double db) { return std::pow(10, db / 10); }

} // namespace

struct simulator::state {
    state(coupling links_, const simulator_options& options_)
        : links(std::move(links_)), options(checked(options_)), radios(links.antennas()),
          noise({options.seed, draw::links})
    {
        for (int antenna = 0; antenna < links.antennas(); ++antenna) {
            tx.emplace_back(options, 2 * antenna);
            rx.emplace_back(options, 2 * antenna + 1);
        }
        set_level();
        samples = std::make_unique<streams>(links.antennas(), options,
                                            std::sqrt(link_power * options.pilot_power));
    }

    /// Scales every chain alike, which leaves f as it is.
    void set_level()
    {
        constexpr int points = 64;
        const int antennas = links.antennas();
        std::vector<double> heard(antennas), sent(antennas);
        for (int point = 0; point < points; ++point) {
            const double hz = 0.8 * options.sample_rate * ((point + 0.5) / points - 0.5);
            const matrix<cf64> c = links.at(hz);
            for (int j = 0; j < antennas; ++j)
                sent[j] = std::norm(tx[j].at(hz));
            for (int i = 0; i < antennas; ++i) {
                const double gain = std::norm(rx[i].at(hz)) / points;
                for (int j = 0; j < antennas; ++j)
                    heard[i] += gain * std::norm(c(i, j)) * sent[j];
            }
        }
        const double loudest = *std::max_element(heard.begin(), heard.end());
        if (loudest == 0)
            refuse("the coupling has no link between any two antennas");
        const double scale = power_ratio(options.level_db) / loudest;
        for (int i = 0; i < antennas; ++i) {
            link_power += scale * heard[i] / (antennas * (antennas - 1));
            tx[i].scale(std::pow(scale, 0.25));
            rx[i].scale(std::pow(scale, 0.25));
        }
    }

    double noise_var() const { return link_power / power_ratio(options.snr_db); }

    void impair()
    {
        for (auto& radio : radios)
            radio.rx.noise_rms =
                std::sqrt(noise_var() * options.pilot_power * options.processing_gain);
        samples->impair(radios);
    }

    matrix<cf64> response(const std::vector<double>& frequencies, bool transmit) const
    {
        matrix<cf64> result(static_cast<int>(frequencies.size()), links.antennas());
        for (int i = 0; i < result.cols(); ++i) {
            const cf64 change = transmit ? radios[i].tx.gain * samples->tx[i].oscillator()
                                         : radios[i].rx.gain * samples->rx[i].oscillator();
            for (int row = 0; row < result.rows(); ++row)
                result(row, i) = change * (transmit ? tx : rx)[i].at(frequencies[row]);
        }
        return result;
    }

    void interfere(observation& round);

    coupling links;
    simulator_options options;
    std::vector<chain> tx, rx;
    std::vector<radio_impairments> radios;
    double link_power = 0;
    noise_stream noise;
    std::unique_ptr<streams> samples;
    round_stamp stamp;
};

/// Adds the jammers and tones that live receivers hear.
void simulator::state::interfere(observation& round)
{
    const grouping& layout = round.layout;
    const auto& hz = round.frequencies;
    const auto add = [&](int row, int antenna, int slot, double power) {
        if (layout.hears(antenna, slot))
            round.y[(static_cast<std::size_t>(row) * layout.antennas() + antenna) * layout.slots() +
                    slot] += static_cast<float>(std::sqrt(power * link_power)) * noise.next();
    };
    for (int antenna = 0; antenna < layout.antennas(); ++antenna) {
        const impairments& receiver = radios[antenna].rx;
        for (int slot = 0; slot < layout.slots() && !receiver.dead; ++slot) {
            for (const auto& jammer : receiver.jammers)
                for (int row = 0; row < round.rows && !layout.hears(jammer.source, slot); ++row)
                    add(row, antenna, slot, jammer.amplitude * jammer.amplitude);
            for (const auto& tone : receiver.tones) {
                const auto nearest =
                    std::min_element(hz.begin(), hz.end(), [&](double a, double b) {
                        return std::abs(a - tone.frequency) < std::abs(b - tone.frequency);
                    });
                add(static_cast<int>(nearest - hz.begin()), antenna, slot,
                    tone.amplitude * tone.amplitude * round.rows);
            }
        }
    }
}

simulator::simulator(coupling links, const simulator_options& options)
    : d_state(std::make_unique<state>(std::move(links), options))
{
    set_snr(options.snr_db);
}

simulator::simulator(simulator&&) noexcept = default;
simulator& simulator::operator=(simulator&&) noexcept = default;
simulator::~simulator() = default;

int simulator::antennas() const { return d_state->links.antennas(); }
const simulator_options& simulator::options() const { return d_state->options; }
double simulator::link_power() const { return d_state->link_power; }
double simulator::noise_var() const { return d_state->noise_var(); }

matrix<cf64> simulator::tx_response(const std::vector<double>& frequencies) const
{
    return d_state->response(frequencies, true);
}

matrix<cf64> simulator::rx_response(const std::vector<double>& frequencies) const
{
    return d_state->response(frequencies, false);
}

matrix<cf64> simulator::true_f(const std::vector<double>& frequencies, int reference) const
{
    require_range("the reference antenna", reference, 0, antennas() - 1);
    matrix<cf64> f = tx_response(frequencies);
    const matrix<cf64> r = rx_response(frequencies);
    for (int row = 0; row < f.rows(); ++row) {
        const cf64 common = r(row, reference) / f(row, reference);
        for (int i = 0; i < f.cols(); ++i)
            f(row, i) = i == reference ? 1.0 : f(row, i) * common / r(row, i);
    }
    return f;
}

matrix<cf64> simulator::channel(double frequency, int reference) const
{
    require_range("the reference antenna", reference, 0, antennas() - 1);
    matrix<cf64> h = d_state->links.at(frequency);
    const matrix<cf64> r = rx_response({frequency});
    const cf64 common = tx_response({frequency})(0, reference) / r(0, reference);
    for (int i = 0; i < h.rows(); ++i)
        for (int j = 0; j < i; ++j)
            h(i, j) = h(j, i) = common * r(0, i) * h(i, j) * r(0, j);
    return h;
}

observation simulator::observe(const grouping& layout, const std::vector<double>& frequencies)
{
    if (layout.antennas() != antennas())
        refuse("the grouping has {} antennas, but the array has {}", layout.antennas(), antennas());
    require_range("the number of frequencies", static_cast<double>(frequencies.size()), 1,
                  max_fft_size);
    observation round(layout);
    round.rows = static_cast<int>(frequencies.size());
    round.frequencies = frequencies;
    if (noise_var() > 0)
        round.noise_var.assign(antennas(), noise_var());
    round.setup.sample_rate = options().sample_rate;
    round.stamp = d_state->stamp;
    ++d_state->stamp.index;
    round.y.resize(frequencies.size() * antennas() * layout.slots());

    const matrix<cf64> t = tx_response(frequencies);
    const matrix<cf64> r = rx_response(frequencies);
    std::vector<cf64> sent;
    for (int row = 0; row < round.rows; ++row) {
        const matrix<cf64> c = d_state->links.at(frequencies[row]);
        cf32* y = &round.y[static_cast<std::size_t>(row) * antennas() * layout.slots()];
        for (int slot = 0; slot < layout.slots(); ++slot) {
            sent.assign(antennas(), 0);
            const auto& group = layout.groups()[layout.group_in_slot(slot)];
            for (const int j : group) {
                const cf64 pilot =
                    d_state->radios[j].tx.dead ? 0 : t(row, j) * layout.pilot(j, slot);
                for (int i = 0; i < antennas(); ++i)
                    sent[i] += c(j, i) * pilot;
            }
            for (const int j : group)
                sent[j] = 0;
            for (int i = 0; i < antennas(); ++i)
                y[i * layout.slots() + slot] = d_state->radios[i].rx.dead ? 0 : r(row, i) * sent[i];
        }
    }
    d_state->noise.add(round.y.data(), round.y.size(), static_cast<float>(std::sqrt(noise_var())));
    d_state->interfere(round);
    return round;
}

void simulator::set_snr(double snr_db)
{
    require_range("snr_db", snr_db, -100, INFINITY);
    d_state->options.snr_db = snr_db;
    d_state->impair();
}

void simulator::set_faults(const std::vector<fault>& faults)
{
    d_state->radios = impairments_of(faults, antennas());
    d_state->impair();
}

void simulator::lose_samples(std::size_t count, int antenna)
{
    require_range("the antenna that loses samples", antenna, -1, antennas() - 1);
    d_state->samples->lose(count, antenna);
}

void simulator::set_coupling(coupling links)
{
    if (links.antennas() != antennas())
        refuse("the coupling has {} antennas, but the array has {}", links.antennas(), antennas());
    auto& air = d_state->samples->air;
    if (air && links.delay_span() > d_state->links.delay_span())
        refuse(
            "a stream cannot change to a coupling with longer echoes; start with the longer one");
    d_state->links = std::move(links);
    if (air)
        air->couple(d_state->links);
}

void simulator::wait(double seconds)
{
    require_range("the wait in seconds", seconds, 0, 1e12);
    d_state->stamp.seconds += seconds;
    for (int i = 0; i < antennas(); ++i) {
        d_state->samples->tx[i].wait(seconds, d_state->radios[i].tx.offset_hz);
        d_state->samples->rx[i].wait(seconds, d_state->radios[i].rx.offset_hz);
    }
}

void simulator::write(const cf32* const* tx, std::size_t count, const std::uint8_t* const* keyed)
{
    if (!d_state->samples->air) // its tables are large, and observe() needs none of them
        d_state->samples->air.emplace(d_state->links, d_state->tx, d_state->rx, options());
    d_state->samples->write(tx, count, keyed);
}

void simulator::flush() { d_state->samples->flush(); }
std::size_t simulator::available() const { return d_state->samples->available(); }

void simulator::read(cf32* const* rx, std::size_t count)
{
    if (count > available())
        refuse("{} samples were asked for, but {} are available", count, available());
    d_state->samples->read(rx, count);
}

} // namespace gr::tddcal::core
