#include "experts/svm.h"

#include <algorithm>
#include <cmath>

#include "qp/coordinate_descent.h"

namespace acclimate {
namespace {

// An expert is one vote among many, and its threshold is chosen afterwards: a rough fit will do.
constexpr size_t kExpertEpochs = 6;
constexpr float kExpertTolerance = 0.1f;

}  // namespace

Subset draw_from_both_sides(const Samples& samples, const Subset& subset, const Sides& sides,
                            size_t limit, Random& random) {
  Subset negatives, positives;
  for (const uint32_t i : subset) {
    if (const int side = sides[samples.labels[i]]) (side > 0 ? positives : negatives).push_back(i);
  }
  if (negatives.empty() || positives.empty()) return {};
  random.keep(negatives, limit / 2);
  random.keep(positives, limit / 2);
  negatives.insert(negatives.end(), positives.begin(), positives.end());
  return negatives;
}

std::vector<HingeProblem::Hinge> balanced_hinges(const Samples& samples, const Subset& subset,
                                                 const Sides& sides, float cost) {
  double side_weights[2] = {};
  for (const uint32_t i : subset) side_weights[sides[samples.labels[i]] > 0] += samples.weights[i];
  std::vector<HingeProblem::Hinge> hinges;
  for (const uint32_t i : subset) {
    const float sign = sides[samples.labels[i]];
    const double share = samples.weights[i] / (2 * side_weights[sign > 0]);
    hinges.push_back({static_cast<uint32_t>(hinges.size()), sign, 1,
                      static_cast<float>(cost * share * subset.size())});
  }
  return hinges;
}

Aligned<float> standardise(HingeProblem& problem) {
  const simd::LinearKernels& kernels = simd::linear();
  double costs = 0, spread = 0;
  for (const auto& hinge : problem.hinges) costs += hinge.cost;

  Aligned<float> centre(problem.stride);
  for (const auto& hinge : problem.hinges) {
    const auto share = static_cast<float>(hinge.cost / costs);
    kernels.add_scaled(centre.data(), problem.row(hinge.row), share, problem.stride);
  }
  for (const auto& hinge : problem.hinges) {
    float* row = problem.row(hinge.row);
    kernels.add_scaled(row, centre.data(), -1, problem.stride);
    spread += kernels.dot(row, row, problem.stride) * (hinge.cost / costs);
  }
  // Below this the rows are all alike, and what is left of them is rounding.
  const double noise = 1e-8 * kernels.dot(centre.data(), centre.data(), problem.stride) + 1e-12;
  if (spread <= noise) {
    std::fill(problem.rows.begin(), problem.rows.end(), 0.f);
    spread = 1;
  }
  for (auto& hinge : problem.hinges) hinge.cost = static_cast<float>(hinge.cost / spread);
  return centre;
}

HingeProblem svm_problem(const Selector& selector, const Samples& samples, const Subset& subset,
                         const Sides& sides, float cost) {
  HingeProblem problem(subset.size(), selector.size(samples.features.grid), true);
  for (size_t r = 0; r < subset.size(); ++r) {
    if (r + 2 < subset.size()) prefetch(selector, samples.features, subset[r + 2]);
    gather(selector, samples.features, subset[r], problem.row(r));
  }
  problem.hinges = balanced_hinges(samples, subset, sides, cost);
  standardise(problem);
  return problem;
}

Expert make_expert(Selector selector, const Features& features, const float* weights) {
  const size_t size = selector.size(features.grid);
  float largest = 1e-30f;
  for (size_t j = 0; j < size; ++j) largest = std::max(largest, std::abs(weights[j]));
  Expert expert{std::move(selector), std::vector<int8_t>(size), largest / 127, 0};
  for (size_t j = 0; j < size; ++j) {
    expert.weights[j] = static_cast<int8_t>(std::lrint(weights[j] / expert.scale));
  }
  if (features.shorts != nullptr) spread_over_chunks(expert, features.grid);
  return expert;
}

HingeSolution solve_roughly(const HingeProblem& problem) {
  return coordinate_descent(problem, kExpertEpochs, kExpertTolerance);
}

Expert fit_expert(Selector selector, const Samples& samples, const Subset& drawn,
                  const Sides& sides, float cost, Job& job) {
  return job.timed(Part::kExperts, [&] {
    const HingeSolution solution =
        solve_roughly(svm_problem(selector, samples, drawn, sides, cost));
    return make_expert(std::move(selector), samples.features, solution.weights.data());
  });
}

}  // namespace acclimate
