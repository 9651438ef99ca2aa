#include "qp/working_set.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <utility>

#include "acclimate/error.h"
#include "qp/box_qp.h"
#include "qp/coordinate_descent.h"

namespace acclimate {
namespace {

constexpr double kRelativeGap = 2e-4;
/// The gap, per unit of cost, that float32 margins cannot resolve.
constexpr double kRoundingGap = 1e-7;
constexpr size_t kFirstAdditions = 8, kMaxAdditions = 256;
/// A working set this much larger than two duals per row is degenerate.
constexpr size_t kMaxSurplus = 64;
constexpr size_t kRowEpochs = 20;

class WorkingSetSolver {
 public:
  WorkingSetSolver(const HingeProblem& problem, HingeSolution start)
      : problem_(problem),
        hinges_(problem.hinges),
        solution_(std::move(start)),
        shortfalls_(hinges_.size()) {
    refresh();
    rebalance();
  }

  HingeSolution take() { return std::move(solution_); }

  bool is_optimal() const {
    double objective = 0, gap = 0, costs = 0;
    for (size_t j = 0; j < problem_.size; ++j) {
      objective += 0.5 * std::pow(double{solution_.weights[j]} - problem_.prior[j], 2);
    }
    for (size_t k = 0; k < hinges_.size(); ++k) {
      objective += hinges_[k].cost * std::max(shortfalls_[k], 0.0);
      gap += gap_of(k);
      costs += hinges_[k].cost;
    }
    return gap <= kRelativeGap * objective + kRoundingGap * costs;
  }

  /// Takes in the duals off their bounds, the worst placed, and those nearest their margins.
  void widen(size_t additions, size_t most) {
    std::vector<uint32_t> rest;
    std::vector<bool> member(hinges_.size());
    for (const uint32_t k : working_) member[k] = true;
    for (uint32_t k = 0; k < hinges_.size(); ++k) {
      const bool free = solution_.duals[k] > 0 && solution_.duals[k] < hinges_[k].cost;
      if (!member[k]) (free ? working_ : rest).push_back(k);
    }
    admit(rest, additions, [&](uint32_t k) { return -gap_of(k); });
    admit(rest, additions, [&](uint32_t k) { return std::abs(shortfalls_[k]); });
    if (working_.size() <= most) return;
    admit(rest = std::exchange(working_, {}), most / 2, [&](uint32_t k) { return -gap_of(k); });
    admit(rest, most / 2, [&](uint32_t k) { return std::abs(shortfalls_[k]); });
  }

  /// Restarts a degenerate working set, on which OSQP would take minutes, from a better point.
  /// Returns whether it did.
  bool restart_if_degenerate() {
    if (problem_.has_bias || working_.size() <= 2 * problem_.row_count() + kMaxSurplus)
      return false;
    descend_by_rows(problem_, kRowEpochs, solution_);
    refresh();
    working_.clear();
    return true;
  }

  /// Solves the dual over the working set, with every other dual held where it is.
  void improve(double tolerance, int max_iterations) {
    const size_t size = working_.size();
    BoxQp qp;
    double unit = 0;  // x = unit * dual gives P a mean diagonal of 1
    for (size_t column = 0; column < size; ++column) {
      for (size_t row = 0; row <= column; ++row)
        qp.p.push_back(gram(working_[row], working_[column]));
      unit += qp.p.back() / size;
    }
    unit = std::max(unit, 1e-12);
    for (double& entry : qp.p) entry /= unit;
    // Rounding in float32 can leave a singular Gram matrix slightly indefinite.
    for (size_t i = 0; i < size; ++i) qp.p[i * (i + 3) / 2] += 1e-5;

    BoxQpPoint point;
    for (const uint32_t k : working_) {
      point.x.push_back(unit * solution_.duals[k]);
      point.multipliers.push_back(shortfalls_[k]);
      qp.q.push_back(-shortfalls_[k]);
      qp.upper.push_back(unit * hinges_[k].cost);
      if (!problem_.has_bias) continue;
      qp.signs.push_back(hinges_[k].sign);
      qp.balance += hinges_[k].sign * point.x.back();
    }
    if (problem_.has_bias) point.multipliers.push_back(0);
    // The gradient at the present point is minus the shortfall, so q = -shortfall - Px.
    for (size_t column = 0, entry = 0; column < size; ++column) {
      for (size_t row = 0; row <= column; ++row, ++entry) {
        qp.q[row] -= qp.p[entry] * point.x[column];
        if (row != column) qp.q[column] -= qp.p[entry] * point.x[row];
      }
    }

    run_osqp(qp, tolerance, max_iterations, point);
    for (size_t i = 0; i < size; ++i) {
      const uint32_t k = working_[i];
      solution_.duals[k] = std::clamp<double>(point.x[i] / unit, 0, hinges_[k].cost);
    }
    rebalance();
  }

 private:
  double gram(uint32_t a, uint32_t b) const {
    const float* rows[2] = {problem_.row(hinges_[a].row), problem_.row(hinges_[b].row)};
    return hinges_[a].sign * hinges_[b].sign *
           simd::linear().dot(rows[0], rows[1], problem_.stride);
  }

  /// One hinge's share of the duality gap. Never negative.
  double gap_of(size_t k) const {
    return hinges_[k].cost * std::max(shortfalls_[k], 0.0) - solution_.duals[k] * shortfalls_[k];
  }

  /// Moves the `count` candidates with the lowest keys into the working set.
  template <class Key>
  void admit(std::vector<uint32_t>& candidates, size_t count, const Key& key) {
    const auto end = candidates.begin() + std::min(count, candidates.size());
    std::partial_sort(candidates.begin(), end, candidates.end(), [&](uint32_t a, uint32_t b) {
      return std::pair(key(a), a) < std::pair(key(b), b);
    });
    working_.insert(working_.end(), candidates.begin(), end);
    candidates.erase(candidates.begin(), end);
  }

  /// Makes sum(sign * dual) exactly 0, as the gap is only a proof then, and refreshes the rest.
  void rebalance() {
    double excess = 0;
    for (size_t k = 0; k < hinges_.size() && problem_.has_bias; ++k) {
      excess += hinges_[k].sign * solution_.duals[k];
    }
    std::vector<std::pair<double, uint32_t>> heavy;
    for (uint32_t k = 0; k < hinges_.size(); ++k) {
      if (hinges_[k].sign * excess > 0 && solution_.duals[k] > 0) {
        heavy.emplace_back(shortfalls_[k], k);
      }
    }
    std::sort(heavy.begin(), heavy.end());
    excess = std::abs(excess);
    for (const auto& [shortfall, k] : heavy) {
      const double cut = std::min(excess, solution_.duals[k]);
      solution_.duals[k] -= cut;
      excess -= cut;
    }
    refresh();
  }

  /// Derives the weights from the duals, then the best bias and every hinge's shortfall.
  void refresh() {
    std::vector<double> by_row(problem_.row_count());
    for (size_t k = 0; k < hinges_.size(); ++k) {
      by_row[hinges_[k].row] += hinges_[k].sign * solution_.duals[k];
    }
    std::vector<double> weights(problem_.prior.begin(), problem_.prior.end());
    for (size_t r = 0; r < by_row.size(); ++r) {
      if (by_row[r] == 0) continue;
      for (size_t j = 0; j < problem_.size; ++j) weights[j] += by_row[r] * problem_.row(r)[j];
    }
    solution_.weights.assign(weights.begin(), weights.end());

    for (size_t r = 0; r < by_row.size(); ++r) {
      by_row[r] = simd::linear().dot(solution_.weights.data(), problem_.row(r), problem_.stride);
    }
    for (size_t k = 0; k < hinges_.size(); ++k) {
      shortfalls_[k] = hinges_[k].margin - hinges_[k].sign * by_row[hinges_[k].row];
      require(std::isfinite(shortfalls_[k]), "a QP was not solved: its numbers are not finite");
    }
    if (!problem_.has_bias) return;
    const double bias = best_bias();
    for (size_t k = 0; k < hinges_.size(); ++k) shortfalls_[k] -= hinges_[k].sign * bias;
    solution_.bias = static_cast<float>(bias);
  }

  /// The loss is piecewise linear in the bias, and its slope rises by a cost at each kink.
  double best_bias() const {
    std::vector<std::pair<double, double>> kinks;
    double slope = 0;
    for (size_t k = 0; k < hinges_.size(); ++k) {
      kinks.emplace_back(hinges_[k].sign * shortfalls_[k], hinges_[k].cost);
      if (hinges_[k].sign > 0) slope -= hinges_[k].cost;
    }
    std::sort(kinks.begin(), kinks.end());
    for (const auto& [bias, cost] : kinks) {
      if ((slope += cost) >= 0) return bias;
    }
    return kinks.back().first;
  }

  const HingeProblem& problem_;
  const std::vector<HingeProblem::Hinge>& hinges_;
  HingeSolution solution_;
  std::vector<double> shortfalls_;
  std::vector<uint32_t> working_;
};

HingeSolution solve(const HingeProblem& problem, Job& job, const QpLimits& limits) {
  WorkingSetSolver solver(problem, coordinate_descent(problem, limits.warm_start_epochs, 0.01f));
  size_t additions = kFirstAdditions;
  double tolerance = 1e-4;
  for (size_t round = 0; round < limits.rounds; ++round) {
    job.poll();
    solver.widen(additions, limits.working_set);
    // The later rounds let the set grow, for a problem that needs a large one.
    if (round < limits.rounds / 2 && solver.restart_if_degenerate()) {
      additions = kFirstAdditions;
      solver.widen(additions, limits.working_set);
    }
    solver.improve(tolerance, limits.osqp_iterations);
    if (solver.is_optimal()) return solver.take();
    additions = std::min(2 * additions, kMaxAdditions);
    tolerance = std::max(tolerance / 4, 1e-9);
  }
  throw Error("a QP was not solved: OSQP did not reach the optimum in " +
              std::to_string(limits.rounds) + " rounds; try a lower node_cost or path_cost");
}

}  // namespace

HingeSolution solve_qp(const HingeProblem& problem, Job& job, const QpLimits& limits) {
  if (problem.hinges.empty()) return {problem.prior, 0, {}};
  return job.timed(Part::kQps, [&] { return solve(problem, job, limits); });
}

}  // namespace acclimate
