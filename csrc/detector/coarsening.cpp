#include "detector/coarsening.h"

#include <algorithm>
#include <cmath>

namespace acclimate {
namespace {

/// In root mean squares of the weights. The rounding adds 2% to their energy.
constexpr double kStep = 0.5;

void coarsen_subtree(Tree& tree, Node& node, const Samples& samples, const Subset& reaching) {
  if (node.is_leaf()) return;
  const std::vector<float> projections = project(node.expert, samples, reaching);
  Subset sides[2];
  for (size_t i = 0; i < reaching.size(); ++i) {
    sides[goes_right(node.expert, projections[i])].push_back(reaching[i]);
  }
  coarsen(node.expert, samples, reaching);
  coarsen_subtree(tree, tree[node.left], samples, sides[0]);
  coarsen_subtree(tree, tree[node.right], samples, sides[1]);
}

}  // namespace

void coarsen(Expert& expert, const Samples& samples, const Subset& subset) {
  const auto mean_score = [&] {
    const std::vector<float> scores = project(expert, samples, subset);
    return std::accumulate(scores.begin(), scores.end(), 0.0) / scores.size();
  };
  const double before = mean_score();
  double energy = 0;
  for (const int weight : expert.weights) energy += weight * weight;
  const double step = std::max(1.0, kStep * std::sqrt(energy / expert.weights.size()));
  for (int8_t& weight : expert.weights) weight = static_cast<int8_t>(std::lrint(weight / step));
  expert.scale *= static_cast<float>(step);
  expert.threshold += static_cast<float>(before - mean_score());
}

void coarsen(Tree& tree, const Samples& samples) {
  coarsen_subtree(tree, tree.front(), samples, samples.all());
}

}  // namespace acclimate
