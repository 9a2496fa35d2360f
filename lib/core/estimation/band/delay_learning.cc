// SPDX-License-Identifier: GPL-3.0-or-later
#include "delay_learning.h"

#include "../parallel.h"
#include "../statistics.h"
#include "coarse_band.h"
#include "column_sums.h"
#include "delay_choice.h"

#include <algorithm>
#include <numeric>

namespace gr::tddcal::core
{
namespace
{

/// Per band. A false pole costs one or two dimensions, so at this rate the mean loss is negligible.
constexpr double pole_false_alarm_rate = 1e-2;

/// In widths of a pole. A row further off has under 1% of the energy of its atoms.
constexpr double spike_search_widths = 8;

/// What a delay must explain, in units of the noise: on average over the columns, or in one.
struct evidence_needed {
    double mean, peak;
    bool met_by(double mean_gain, double peak_gain) const
    {
        return mean_gain > mean || peak_gain > peak;
    }
};

class learner
{
public:
    learner(const delay_grid& grid, complex_columns<float> values, const std::vector<float>& weight,
            delay_family family, int most)
        : d_grid(grid), d_family(family), d_most(most), d_columns(values.cols()),
          d_fit(weight, family == delay_family::mirrored ? 1 : 2, std::move(values)),
          // Next to a known delay, another is worth having once it holds more signal than noise.
          d_nearby{2.2, std::log(d_columns) + 5}
    {
        set_search_level(std::min(d_columns, 2));
    }

    delay_model run(const std::vector<pole>& known_poles) &&
    {
        start();
        add_poles(known_poles);
        while (d_end != ending::full) {
            const delay_grid::spectrum spectrum = search();
            if (choose_poles(spectrum))
                continue;
            const std::vector<int> delays = candidates(spectrum, 0);
            if (delays.empty() || choose_among(delays, d_fit, d_grid.atoms(delays)).empty())
                break;
            d_fit.deflate();
        }
        std::vector<double> noise = d_fit.noise();
        const int spares = d_family == delay_family::mirrored ? add_spares() : 0;
        return {std::move(d_fit.basis), std::move(d_phasor),   std::move(d_fit.residual),
                std::move(noise),       d_end != ending::full, spares,
                std::move(d_poles)};
    }

private:
    using ending = atom_choice::ending;

    void start()
    {
        if (d_family == delay_family::logarithmic) {
            add_constant_and_ramp();
            std::vector<int> around_zero(40);
            std::iota(around_zero.begin(), around_zero.end(), -20);
            return choose_first(around_zero);
        }
        d_fit.deflate();
        if (d_family == delay_family::mirrored) {
            const delay_grid::spectrum spectrum = glance();
            choose_first(candidates(spectrum, centre_on(spectrum)));
        }
    }

    /// Most bands need only short delays, which the means of runs show at a fraction of the cost.
    /// The search of all rows that follows finds whatever that misses.
    void choose_first(const std::vector<int>& listed)
    {
        if (listed.empty())
            return;
        const int reach = std::max(std::abs(listed.front()), std::abs(listed.back()));
        if (const auto coarse = coarse_band::of(d_grid, d_fit.basis.weight(), reach)) {
            complex_columns<float> means;
            means.parts = coarse->means(d_fit.residual.parts);
            delay_fit small(coarse->weight(), d_fit.basis.parts(), std::move(means));
            const columns<float> known = coarse->means(d_fit.basis.vectors());
            for (int index = 0; index < d_fit.basis.size(); ++index)
                small.basis.add(known, index);
            small.deflate();
            // So few rows measure the noise roughly, and an excess by chance would hide delays.
            small.slack = 1 + 3 / std::sqrt(small.used_rows);
            for (const int atom : choose_among(listed, small, coarse->atoms(listed)))
                d_fit.basis.add(d_grid.atoms({listed[atom / per_delay()]}).parts,
                                atom % per_delay());
        } else {
            d_fit.deflate();
            choose_among(listed, d_fit, d_grid.atoms(listed));
        }
        d_fit.deflate();
    }

    void add_poles(const std::vector<pole>& poles)
    {
        if (poles.empty())
            return;
        const int parts = d_fit.basis.parts();
        const columns<float> atoms = make_pole_atoms(d_grid, poles, d_fit.basis.weight(), parts);
        const atom_choice choice = choose_atoms(
            d_fit, atoms, d_most, [](const atom_choice&, int, double, double) { return true; });
        d_end = choice.end == ending::full ? ending::full : d_end;
        d_poles = poles;
        d_fit.deflate();
    }

    /// What the strongest single row near a pole explains, in the units of an atom's mean gain. A
    /// spur or a step in one row has no tail, and a pole would spread it over the neighbours.
    double compute_spike_gain(const pole& candidate) const
    {
        const std::vector<double> precision = d_fit.precisions();
        double gain = 0;
        for (int k = 0; k < d_grid.rows(); ++k) {
            if (std::abs(d_grid.position(k) - candidate.centre) >
                spike_search_widths * candidate.width)
                continue;
            double energy = 0;
            for (int col = 0; col < d_columns; ++col)
                energy += precision[col] * std::norm(d_fit.residual(k, col));
            gain = std::max(gain, d_fit.basis.weight()[k] * energy / d_columns);
        }
        return gain;
    }

    /// Adds the poles that are significant and explain more than any delay of `spectrum`, which is
    /// that of the current residual. Returns whether there were any.
    bool choose_poles(const delay_grid::spectrum& spectrum)
    {
        const std::vector<pole> poles = list_candidate_poles(d_grid, d_fit.basis.weight());
        if (poles.empty())
            return false;
        const double probability = pole_false_alarm_rate / static_cast<double>(2 * poles.size());
        const auto get_maximum = [](const std::vector<float>& values) -> double {
            return *std::max_element(values.begin(), values.end());
        };
        const evidence_needed threshold{chance_level(d_independent_columns, probability),
                                        std::log(d_columns / probability)};
        const auto has_centre = [&](const pole& candidate) {
            return std::any_of(d_poles.begin(), d_poles.end(),
                               [&](const pole& known) { return known.centre == candidate.centre; });
        };
        const auto is_significant = [&](const atom_choice& so_far, int atom, double mean,
                                        double peak) {
            const pole& candidate = poles[atom / 2];
            return (threshold.met_by(mean, peak) && mean > get_maximum(spectrum.mean) &&
                    mean > compute_spike_gain(candidate)) ||
                   (d_nearby.met_by(mean, peak) &&
                    std::any_of(so_far.atoms.begin(), so_far.atoms.end(), [&](int other) {
                        return poles[other / 2].centre == candidate.centre;
                    }));
        };
        const atom_choice choice = choose_atoms(
            d_fit, make_pole_atoms(d_grid, poles, d_fit.basis.weight(), d_fit.basis.parts()),
            d_most, is_significant);
        for (const int atom : choice.atoms)
            if (!has_centre(poles[atom / 2]))
                d_poles.push_back(poles[atom / 2]);
        d_end = choice.end == ending::settled ? d_end : choice.end;
        if (!choice.atoms.empty())
            d_fit.deflate();
        return !choice.atoms.empty();
    }

    /// Adds the best two atoms just beyond the longest delay, on no evidence, and returns how many.
    int add_spares()
    {
        if (d_chosen.empty())
            return 0;
        std::vector<int> beyond(static_cast<std::size_t>(d_grid.cell()));
        std::iota(beyond.begin(), beyond.end(),
                  1 + *std::max_element(d_chosen.begin(), d_chosen.end()));
        const atom_choice choice = choose_atoms(
            d_fit, d_grid.atoms(beyond).parts, std::min(d_fit.basis.size() + 2, d_most),
            [](const atom_choice&, int, double, double) { return true; });
        return static_cast<int>(choice.atoms.size());
    }

    /// In a real basis, a delay's cosine and its sine are two atoms.
    int per_delay() const { return 2 / d_fit.basis.parts(); }

    /// Returns the atoms that it has added to `fit`.
    std::vector<int> choose_among(const std::vector<int>& listed, delay_fit& fit,
                                  const complex_columns<float>& atoms)
    {
        const auto delay_of = [&](int atom) { return listed[atom / per_delay()]; };
        const auto is_worth_having = [&](const atom_choice& so_far, int atom, double mean,
                                         double peak) {
            const auto is_near = [&](int known) {
                return std::abs(delay_of(atom) - known) <= 1.5 * d_grid.cell();
            };
            return d_anywhere.met_by(mean, peak) ||
                   (d_nearby.met_by(mean, peak) &&
                    (std::any_of(d_chosen.begin(), d_chosen.end(), is_near) ||
                     std::any_of(so_far.atoms.begin(), so_far.atoms.end(),
                                 [&](int other) { return is_near(delay_of(other)); })));
        };
        atom_choice choice = choose_atoms(fit, atoms.parts, d_most, is_worth_having);
        std::transform(choice.atoms.begin(), choice.atoms.end(), std::back_inserter(d_chosen),
                       delay_of);
        d_end = choice.end;
        return std::move(choice.atoms);
    }

    /// Chance passes these at any of the band's delays in about 1% of bands.
    void set_search_level(double independent_columns)
    {
        d_independent_columns = independent_columns;
        const double probability = 3e-3 / d_grid.rows();
        d_anywhere = {chance_level(independent_columns, probability),
                      std::log(d_columns / probability)};
    }

    void add_constant_and_ramp()
    {
        columns<float> functions(d_grid.rows(), 4, 0);
        for (int k = 0; k < d_grid.rows(); ++k) {
            functions(k, 0) = 1;
            functions(k, 2) = static_cast<float>(d_grid.position(k) * (1 / d_grid.position(0)));
        }
        d_fit.basis.add(functions, 0);
        d_fit.basis.add(functions, 1);
        d_chosen.push_back(0);
    }

    delay_grid::spectrum search()
    {
        std::vector<double> scale = d_fit.precisions();
        for (double& value : scale)
            value /= d_fit.total_weight;
        auto spectrum = d_grid.periodogram(d_fit.residual, d_fit.basis.weight(), scale);

        // Columns whose noise is correlated average less. The spread of the floor shows how much.
        std::vector<double> floor;
        for (int delay = 0; delay < d_grid.size(); delay += 2 * (d_grid.size() / 1024 + 1))
            floor.push_back(spectrum.mean[delay]);
        const double spread = (quantile(floor, 0.75) - quantile(floor, 0.25)) /
                              (1.349 * quantile(floor, 0.5) + 1e-30);
        set_search_level(std::clamp(0.6 / (spread * spread + 1e-9),
                                    std::min<double>(d_columns, 1.5), 1.0 * d_columns));
        return spectrum;
    }

    /// Where the signal is strong, a few sums of the columns show where it is as well as all do.
    delay_grid::spectrum glance()
    {
        constexpr int few = 3;
        const std::vector<double> noise = d_fit.noise();
        const double power = std::accumulate(noise.begin(), noise.end(), 0.0);
        if (d_columns <= few || power < 10.0 * d_columns)
            return search();
        std::vector<int> all(d_columns);
        std::iota(all.begin(), all.end(), 0);
        return d_grid.periodogram(
            sum_in_turn(d_fit.residual, all, std::vector<float>(d_columns, 1), few),
            d_fit.basis.weight(), std::vector<double>(few, few / (power * d_fit.total_weight)));
    }

    /// Moves the middle of the strong delays to zero, and returns where it was.
    int centre_on(const delay_grid::spectrum& spectrum)
    {
        const auto top = std::max_element(spectrum.mean.begin(), spectrum.mean.end());
        const int strongest = static_cast<int>(top - spectrum.mean.begin());
        int low = 0, high = 0;
        for (int offset = -8 * static_cast<int>(d_grid.cell()); offset <= 8 * d_grid.cell();
             ++offset)
            if (spectrum.mean[d_grid.index(strongest + offset)] > *top / 30) {
                low = std::min(low, offset);
                high = std::max(high, offset);
            }
        const int shift = d_grid.wrapped(strongest + (low + high) / 2);
        const complex_columns<float> waves = d_grid.atoms({shift});
        const auto wave = waves[0];
        d_phasor.resize(d_grid.rows());
        for (int k = 0; k < d_grid.rows(); ++k)
            d_phasor[k] = wave[k];
        each_column(d_grid.rows(), d_columns, [&](int col) {
            along(0, d_grid.rows(),
                  [wave, x = d_fit.residual[col]](int k) { x.set(k, x[k] * std::conj(wave[k])); });
        });
        return shift;
    }

    /// Whether some column's residual is more than noise.
    bool has_excess() const
    {
        const double spare = d_fit.used_rows - d_fit.basis.size();
        return quantile(d_fit.noise(), 1) > chance_level(spare, 1e-3 / d_columns);
    }

    /// Ranks the neighbours of the chosen delays first. The basis spans most of each, so the
    /// spectrum understates what it can explain.
    void favour_neighbours(std::vector<float>& merit) const
    {
        const std::vector<float> plain = merit;
        const auto reach = static_cast<int>(1.5 * d_grid.cell());
        for (const int known : d_chosen)
            for (int delay = known - reach; delay <= known + reach; ++delay)
                merit[d_grid.index(delay)] = 1 + plain[d_grid.index(delay)];
    }

    /// The delays that stand out most. There are none if the last choice ran its course and left
    /// only noise. The residual has moved by `shift` since the spectrum was taken.
    std::vector<int> candidates(const delay_grid::spectrum& spectrum, int shift) const
    {
        const bool mirrored = d_family == delay_family::mirrored;
        const auto per_mean = static_cast<float>(1 / d_anywhere.mean),
                   per_peak = static_cast<float>(1 / d_anywhere.peak);
        std::vector<float> merit(d_grid.size());
        std::transform(
            spectrum.mean.begin(), spectrum.mean.end(), spectrum.peak.begin(), merit.begin(),
            [=](float mean, float peak) { return std::max(mean * per_mean, peak * per_peak); });
        if (d_end == ending::settled &&
            std::count_if(merit.begin(), merit.end(), [](float m) { return m > 1; }) == 0) {
            if (d_chosen.empty() || !has_excess())
                return {};
            favour_neighbours(merit);
        }
        std::rotate(merit.begin(), merit.begin() + d_grid.index(shift), merit.end());
        for (int delay = 1; mirrored && delay < d_grid.size() / 2; ++delay)
            merit[delay] = std::max(merit[delay], merit[d_grid.size() - delay]);
        std::vector<int> delays(mirrored ? d_grid.size() / 2 : d_grid.size());
        std::iota(delays.begin(), delays.end(), 0);
        const auto end =
            delays.begin() + std::min<long>(static_cast<long>(delays.size()), mirrored ? 32 : 64);
        std::partial_sort(delays.begin(), end, delays.end(),
                          [&](int a, int b) { return merit[a] > merit[b]; });
        delays.erase(end, delays.end());
        for (int& delay : delays)
            delay = d_grid.wrapped(delay);
        std::sort(delays.begin(), delays.end(), [](int a, int b) {
            return std::pair(std::abs(a), a) < std::pair(std::abs(b), b);
        });
        return delays;
    }

    const delay_grid& d_grid;
    delay_family d_family;
    int d_most, d_columns;
    delay_fit d_fit;
    evidence_needed d_nearby, d_anywhere{};
    double d_independent_columns = 1;
    std::vector<cf32> d_phasor;
    std::vector<int> d_chosen;
    std::vector<pole> d_poles;
    ending d_end = ending::settled; // of the last choice
};

} // namespace

delay_model learn_delays(const delay_grid& grid, complex_columns<float> values,
                         const std::vector<float>& weight, delay_family family, int most_dimensions,
                         const std::vector<pole>& known_poles)
{
    return learner(grid, std::move(values), weight, family, most_dimensions).run(known_poles);
}

} // namespace gr::tddcal::core
