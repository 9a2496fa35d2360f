// SPDX-License-Identifier: GPL-3.0-or-later
// Included once per instruction set; the guard is toggled by Highway.
#if defined(TDDCAL_GROUP_EQUATIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TDDCAL_GROUP_EQUATIONS_INL_H
#undef TDDCAL_GROUP_EQUATIONS_INL_H
#else
#define TDDCAL_GROUP_EQUATIONS_INL_H
#endif

#include "cholesky-inl.h"
#include "hermitian_eigen-inl.h"
#include "model-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::tddcal::core::HWY_NAMESPACE
{

/// Reciprocity between groups A and B with any pilots. With X = diag(g) P, it says
/// X_A^T Y[A, slots of B] = (X_B^T Y[B, slots of A])^T, whatever h is. In the eigenvectors of
/// X^H X these equations have independent noise, so they carry the whole likelihood of g.
class group_equations : public model_state<double_lanes>
{
protected:
    using V = double_lanes;
    using C = cplx<V>;
    using group = network::group;

public:
    static constexpr bool has_groups = true;

    explicit group_equations(const row_job& job_)
        : model_state(job_, routes(job_)), d_column(column_starts(net)), d_widest(widest(net)),
          d_y(nodes, columns()), d_information(nodes), d_cells(job.y.entries()),
          d_measured(job.pooled ? nodes : 0, columns()), d_turned(nodes, columns()),
          d_turned_measured(job.pooled ? nodes : 0, columns()), d_fitted(nodes, columns()),
          d_sent(nodes, d_widest), d_gram(d_widest, d_widest), d_rotation(d_widest, d_widest),
          d_sent_power(columns()), d_slope(2 * d_widest)
    {
    }

    void load()
    {
        if (job.pooled)
            gather.pooled(d_cells.data());
        else
            gather.measured(d_cells.data());
        mix(d_y);
    }

    void load_measured()
    {
        gather.measured(d_cells.data());
        mix(d_measured);
    }

    void scale_samples(V factor)
    {
        for (std::size_t cell = 0; cell < d_y.size(); ++cell)
            d_y[cell] = d_y[cell] * factor;
    }

    template <bool /*Residual*/ = true>
    V likelihood()
    {
        fit();
        return compare(d_turned, V{});
    }

    V check(V counted)
    {
        fit(job.pooled != nullptr);
        if (!job.pooled)
            return compare(d_turned, counted);
        const V residual = compare(d_turned_measured, counted);
        this->turn_score_back();
        return residual;
    }

    /// Factors the Gauss-Newton curvature, and returns the lanes in which it is singular.
    mask_of<V> factor(bool has_prior, V /*beta*/)
    {
        fit();
        accumulate(d_fitted, true);
        V trace{}, energy{};
        for (int j = 0; j < nodes; ++j) {
            trace += d_information(j, j).re;
            energy += power[j] * power[j];
        }
        for (int i = 0; i < nodes; ++i) {
            const V pin = trace / (energy * nodes) * power[i]; // holds the common factor
            for (int j = 0; j <= i; ++j)
                d_information(i, j).re += pin * power[j];
            d_information(i, i).re += pin * power[i] * 1e-13 + (has_prior ? stiffness[i] / 2 : V{});
        }
        return d_information.factor();
    }

    void newton_step(bool /*with_prior*/) { d_information.solve(score.data()); }

    /// The length of the step in `score`, on a scale where 1 is the most that can be trusted.
    V step_length() const
    {
        V length{}, energy{};
        for (int j = 0; j < nodes; ++j) {
            length += norm(score[j]) * power[j];
            energy += power[j];
        }
        return 2 * root(length / energy);
    }

    /// Takes the step in `score`, along a straight line because the equations are linear in g.
    void move()
    {
        for (int j = 0; j < nodes; ++j)
            g[j] += g[j] * score[j];
        refresh_power();
    }

    void invert() { d_information.invert(); }
    C covariance(int i, int j) const { return d_information(i, j); }

protected:
    int columns() const { return d_column.back(); }

    /// Sets d_information to the matrix A of Rogalin's least squares, g^H A g.
    void least_squares_matrix(int only_pairs_of = -1)
    {
        for (const group& own : net.groups)
            for (int m = 0; m < own.size; ++m)
                for (int l = 0; l < own.pilots.cols(); ++l)
                    d_sent(own.first + m, l) = all_of<V>(own.pilots(m, l));
        accumulate(d_y, false, only_pairs_of);
    }

    std::vector<int> d_column; // of each group's first mixed slot, and the total
    int d_widest;              // group size
    lane_matrix<C> d_y;        // (node, mixed slot)
    cholesky<V, C> d_information;

private:
    /// One equation: slot `a` of group A against slot `b` of group B.
    struct equation {
        const group &A, &B;
        int a, b, column_a, column_b;
        double weight;
        std::size_t pair;
    };

    static std::vector<cell_route> routes(const row_job& job)
    {
        const network& net = *job.net;
        std::vector<cell_route> routes(job.y.entries());
        for (int a = 0; a < net.group_count(); ++a)
            for (int b = 0; b < net.group_count(); ++b)
                for (int m = 0; net.measured(a, b) && m < net.groups[a].size; ++m)
                    for (const int slot : net.groups[b].slots) {
                        const int node = net.groups[a].first + m;
                        const int entry = net.antenna[node] * job.y.slots + slot;
                        routes[entry] = {entry, net.gain[node]};
                    }
        return routes;
    }

    static std::vector<int> column_starts(const network& net)
    {
        std::vector<int> starts{0};
        for (const group& own : net.groups)
            starts.push_back(starts.back() + own.pilots.cols());
        return starts;
    }

    static int widest(const network& net)
    {
        int size = 0;
        for (const group& own : net.groups)
            size = std::max(size, own.size);
        return size;
    }

    void mix(lane_matrix<C>& y)
    {
        for (int node = 0; node < nodes; ++node) {
            const C* heard =
                d_cells.data() + static_cast<std::size_t>(net.antenna[node]) * job.y.slots;
            for (int b = 0; b < net.group_count(); ++b) {
                const group& sender = net.groups[b];
                for (int l = 0; l < sender.mix.cols(); ++l) {
                    C sum;
                    for (int s = 0; s < sender.mix.rows(); ++s)
                        sum += heard[sender.slots[s]] * all_of<V>(sender.mix(s, l));
                    y(node, d_column[b] + l) = sum;
                }
            }
        }
    }

    /// Visits the equations of every measured pair, or of one group with those before it.
    template <typename Visit>
    HWY_INLINE void each_equation(Visit visit, int only_pairs_of = -1)
    {
        for (int i = 0; i < net.group_count(); ++i)
            for (int j = 0; j < i && (only_pairs_of < 0 || i == only_pairs_of); ++j)
                for (int a = 0; net.measured(i, j) && a < net.groups[i].pilots.cols(); ++a)
                    for (int b = 0; b < net.groups[j].pilots.cols(); ++b)
                        visit(equation{net.groups[i], net.groups[j], a, b, d_column[i] + a,
                                       d_column[j] + b, net.weight(i, j), pair_index(i, j)});
    }

    /// Writes each node's term of an equation to d_slope, A's first, and returns their sum.
    HWY_INLINE C terms(const equation& e, const lane_matrix<C>& y)
    {
        C sum;
        for (int m = 0; m < e.A.size; ++m)
            sum += d_slope[m] = d_sent(e.A.first + m, e.a) * y(e.A.first + m, e.column_b);
        for (int m = 0; m < e.B.size; ++m)
            sum += d_slope[e.A.size + m] =
                -(d_sent(e.B.first + m, e.b) * y(e.B.first + m, e.column_a));
        return sum;
    }

    static HWY_INLINE int node_of(const equation& e, int term)
    {
        return term < e.A.size ? e.A.first + term : e.B.first + term - e.A.size;
    }

    HWY_INLINE V precision(const equation& e) const
    {
        return 1 / (d_sent_power[e.column_a] + d_sent_power[e.column_b] + tiny<V>());
    }

    /// Multiplies `rank` columns of `count` rows by d_rotation.
    void rotate(const C* from, C* to, std::size_t from_stride, std::size_t to_stride, int count,
                int rank)
    {
        for (int r = 0; r < count; ++r) {
            for (int l = 0; l < rank; ++l) {
                C sum;
                for (int k = 0; k < rank; ++k)
                    sum += from[r * from_stride + k] * d_rotation(k, l);
                d_slope[l] = sum;
            }
            for (int l = 0; l < rank; ++l)
                to[r * to_stride + l] = d_slope[l];
        }
    }

    /// Turns pilots and samples so that the equations are independent, then fits the samples.
    void fit(bool with_measured = false)
    {
        for (int i = 0; i < net.group_count(); ++i) {
            const group& own = net.groups[i];
            const int rank = own.pilots.cols(), at = d_column[i];
            for (int m = 0; m < own.size; ++m)
                for (int l = 0; l < rank; ++l)
                    d_sent(own.first + m, l) = g[own.first + m] * all_of<V>(own.pilots(m, l));
            for (int r = 0; r < rank; ++r)
                for (int c = 0; c < rank; ++c) {
                    C sum;
                    for (int m = own.first; m < own.first + own.size; ++m)
                        sum += conj(d_sent(m, r)) * d_sent(m, c);
                    d_gram(r, c) = sum;
                }
            diagonalise(d_gram.data(), d_rotation.data(), d_gram.stride(), rank);
            for (int l = 0; l < rank; ++l)
                d_sent_power[at + l] = d_gram(l, l).re;
            const std::size_t stride = d_y.stride();
            rotate(d_sent.row(own.first), d_sent.row(own.first), d_sent.stride(), d_sent.stride(),
                   own.size, rank);
            rotate(d_y.data() + at, d_turned.data() + at, stride, stride, nodes, rank);
            if (with_measured)
                rotate(d_measured.data() + at, d_turned_measured.data() + at, stride, stride, nodes,
                       rank);
        }
        d_fitted.copy(d_turned);
        each_equation([&](const equation& e) HWY_ATTR {
            const C error = terms(e, d_turned) * precision(e);
            for (int m = e.A.first; m < e.A.first + e.A.size; ++m)
                d_fitted(m, e.column_b) -= conj(d_sent(m, e.a)) * error;
            for (int m = e.B.first; m < e.B.first + e.B.size; ++m)
                d_fitted(m, e.column_a) += conj(d_sent(m, e.b)) * error;
        });
    }

    V compare(const lane_matrix<C>& y, V counted)
    {
        score.clear();
        V residual{};
        each_equation([&](const equation& e) HWY_ATTR {
            const C error = terms(e, y);
            const V weight = precision(e), left = norm(error) * weight;
            residual += left * e.weight;
            tally[e.pair] += counted > 0 ? left / (e.A.pilots.cols() * e.B.pilots.cols()) : V{};
            terms(e, d_fitted);
            const C pull = error * (weight * e.weight);
            for (int term = 0; term < e.A.size + e.B.size; ++term)
                score[node_of(e, term)] -= conj(d_slope[term]) * pull;
        });
        return residual;
    }

    /// Sums the outer products of the equations' terms into the lower triangle of d_information.
    /// With `only_pairs_of`, only the rows of that group hold anything of use.
    void accumulate(const lane_matrix<C>& y, bool whitened, int only_pairs_of = -1)
    {
        const group* only = only_pairs_of < 0 ? nullptr : &net.groups[only_pairs_of];
        for (int i = only ? only->first : 0; i < (only ? only->first + only->size : nodes); ++i)
            std::memset(static_cast<void*>(d_information.row(i)), 0, (i + 1) * sizeof(C));
        noise_product.clear();
        each_equation(
            [&](const equation& e) HWY_ATTR {
                terms(e, y);
                const V share = whitened ? precision(e) : all_of<V>(1), weight = share * e.weight;
                for (int term = 0; term < e.A.size + e.B.size; ++term) {
                    const int i = node_of(e, term);
                    const C own = conj(d_slope[term]) * weight;
                    for (int other = 0; other < e.A.size + e.B.size; ++other)
                        if (const int j = node_of(e, other); j <= i)
                            d_information(i, j) += own * d_slope[other];
                    const V sent = norm(d_sent(i, term < e.A.size ? e.a : e.b));
                    noise_product[i] += sent * weight * (1 - sent * share);
                }
            },
            only_pairs_of);
    }

    lane_array<C> d_cells; // as gathered, by entry
    lane_matrix<C> d_measured, d_turned, d_turned_measured, d_fitted;
    lane_matrix<C> d_sent; // X, (node, slot of its group)
    lane_matrix<C> d_gram, d_rotation;
    lane_array<V> d_sent_power; // eigenvalues of X^H X, per mixed slot
    lane_array<C> d_slope;
};

} // namespace gr::tddcal::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
