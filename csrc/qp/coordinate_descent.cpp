#include "qp/coordinate_descent.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "runtime/random.h"

namespace acclimate {

HingeSolution coordinate_descent(const HingeProblem& problem, size_t epochs, float tolerance) {
  const simd::LinearKernels& kernels = simd::linear();
  const size_t count = problem.hinges.size();
  HingeSolution solution{problem.prior, 0, std::vector<double>(count)};
  float* weights = solution.weights.data();

  std::vector<double> norms(problem.row_count());
  for (size_t r = 0; r < norms.size(); ++r) {
    norms[r] = kernels.dot(problem.row(r), problem.row(r), problem.stride);
  }
  // The bias is the multiplier of sum(sign * dual) = 0, which an augmented Lagrangian enforces.
  const double mean_norm = std::accumulate(norms.begin(), norms.end(), 0.0) / norms.size();
  const double penalty = problem.has_bias ? 0.1 * mean_norm : 0;
  double multiplier = 0, imbalance = 0;

  Random random(count);
  std::vector<uint32_t> active;
  double previous_worst = 0;
  bool restart = true;
  for (size_t visits = 0; visits < epochs * count;) {
    if (restart) {
      active.resize(count);
      std::iota(active.begin(), active.end(), 0);
      previous_worst = std::numeric_limits<double>::infinity();
    }
    random.keep(active, active.size());
    visits += active.size();

    double worst = 0;
    size_t kept = 0;
    for (const uint32_t k : active) {
      const HingeProblem::Hinge& hinge = problem.hinges[k];
      const float* row = problem.row(hinge.row);
      double& dual = solution.duals[k];
      const double bias = multiplier + penalty * imbalance;
      const double shortfall =
          hinge.margin - hinge.sign * (kernels.dot(weights, row, problem.stride) + bias);
      const bool at_rest = shortfall > 0 ? dual == hinge.cost : dual == 0;
      if (!at_rest || std::abs(shortfall) <= previous_worst) active[kept++] = k;
      if (at_rest) continue;

      worst = std::max(worst, std::abs(shortfall));
      const double curvature = std::max(norms[hinge.row] + penalty, 1e-30);
      const double moved = std::clamp<double>(dual + shortfall / curvature, 0, hinge.cost);
      const double step = hinge.sign * (moved - dual);
      kernels.add_scaled(weights, row, static_cast<float>(step), problem.stride);
      imbalance += step;
      dual = moved;
    }
    active.resize(kept);
    multiplier += 0.5 * penalty * imbalance;

    const bool settled = std::max(worst, penalty * std::abs(imbalance)) <= tolerance;
    if (settled && restart) break;
    restart = settled || active.empty();
    previous_worst = worst;
  }
  solution.bias = static_cast<float>(multiplier + penalty * imbalance);
  return solution;
}

void descend_by_rows(const HingeProblem& problem, size_t epochs, HingeSolution& solution) {
  const simd::LinearKernels& kernels = simd::linear();
  // A hinge's kink is the value of row . weights at which it becomes active or inactive.
  std::vector<std::vector<std::pair<double, size_t>>> kinks(problem.row_count());
  for (size_t k = 0; k < problem.hinges.size(); ++k) {
    const HingeProblem::Hinge& hinge = problem.hinges[k];
    kinks[hinge.row].emplace_back(hinge.sign * hinge.margin, k);
  }
  for (auto& row_kinks : kinks) std::sort(row_kinks.begin(), row_kinks.end());

  float* weights = solution.weights.data();
  for (size_t visit = 0; visit < epochs * kinks.size(); ++visit) {
    const size_t r = visit % kinks.size();
    const float* row = problem.row(r);
    const double value = kernels.dot(weights, row, problem.stride);
    const double norm = std::max<double>(kernels.dot(row, row, problem.stride), 1e-30);
    // The change in sum(sign * dual), starting left of every kink and passing them in order.
    double step = 0;
    for (const auto& [kink, k] : kinks[r]) {
      const HingeProblem::Hinge& hinge = problem.hinges[k];
      step += (hinge.sign > 0 ? hinge.cost : 0) - hinge.sign * solution.duals[k];
    }
    for (const auto& [kink, k] : kinks[r]) {
      const HingeProblem::Hinge& hinge = problem.hinges[k];
      const double passed = std::clamp<double>(step - (kink - value) / norm, 0, hinge.cost);
      solution.duals[k] = hinge.sign > 0 ? hinge.cost - passed : passed;
      step -= passed;
    }
    kernels.add_scaled(weights, row, static_cast<float>(step), problem.stride);
  }
}

}  // namespace acclimate
