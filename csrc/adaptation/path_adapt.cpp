// Path-Adapt: retrain the experts on the target, then move all of a tree's thresholds at once,
//
//   minimise    1/2 |tau - tau_retrained|^2 + C sum_p sum_k slack_pk
//   subject to  y_k (sum_{j in p} W_pj (psi_j . phi_j(v_k) + tau_j) + b_p) >= 1 - slack_pk
//
// so that the source's SVM (W_p, b_p) of each path p separates the target samples too.

#include "adaptation/adaptation.h"
#include "experts/svm.h"
#include "experts/threshold.h"
#include "forest/paths.h"
#include "qp/working_set.h"

namespace acclimate {
namespace {

Tree retrain_experts(const Tree& source, const Learning& target, Random& random) {
  const Samples& samples = target.samples;
  return build_tree(target, {&source}, [&](const Subset& reaching, const Node* guide) {
    Node node;
    node.sides = guide->sides;
    node.path_svm = guide->path_svm;
    const Subset drawn =
        draw_from_both_sides(samples, reaching, node.sides, target.growth.svm_samples, random);
    if (drawn.empty()) return std::optional<Node>();
    node.expert = fit_expert(guide->expert.selector, samples, drawn, node.sides,
                             target.growth.svm_cost, target.job);
    const bool separates = choose_threshold(node.expert, samples, reaching) > 0;
    return separates ? std::optional(std::move(node)) : std::nullopt;
  });
}

/// The unknowns are the changes of threshold, one for each node, so the prior is 0.
void move_thresholds(Tree& tree, const Learning& target, float cost, Random& random) {
  const Samples& samples = target.samples;
  const Subset all = samples.all();
  const std::vector<Path> paths = prefixes(tree);
  std::vector<size_t> unknown_of(tree.size());
  for (size_t p = 0; p < paths.size(); ++p) unknown_of[paths[p].back()] = p;

  HingeProblem qp(paths.size(), paths.size(), false);
  for (uint32_t p = 0; p < paths.size(); ++p) {
    const Node& last = tree[paths[p].back()];
    if (!tree[last.left].is_leaf() && !tree[last.right].is_leaf()) continue;
    const Subset drawn =
        draw_from_both_sides(samples, all, last.sides, target.growth.svm_samples, random);
    std::vector<float> verdicts(drawn.size(), last.path_svm.back());
    for (size_t j = 0; j < paths[p].size(); ++j) {
      const Expert& expert = tree[paths[p][j]].expert;
      const std::vector<float> projections = project(expert, samples, drawn);
      for (size_t k = 0; k < drawn.size(); ++k) {
        verdicts[k] += last.path_svm[j] * (projections[k] + expert.threshold);
      }
      qp.row(p)[unknown_of[paths[p][j]]] = last.path_svm[j];
    }
    for (const auto& hinge : balanced_hinges(samples, drawn, last.sides, cost)) {
      qp.hinges.push_back({p, hinge.sign, 1 - hinge.sign * verdicts[hinge.row], hinge.cost});
    }
  }

  const HingeSolution changes = solve_qp(qp, target.job, target.qp);
  for (size_t p = 0; p < paths.size(); ++p) {
    tree[paths[p].back()].expert.threshold += changes.weights[p];
  }
}

}  // namespace

Tree path_adapt(const Tree& source, const Learning& target, const Adaptation& constants,
                Random random) {
  Tree tree = retrain_experts(source, target, random);
  move_thresholds(tree, target, constants.path_cost, random);
  // Routing the samples again prunes the tree and gives it new leaves.
  return build_tree(target, {&tree}, [](const Subset&, const Node* guide) { return *guide; });
}

}  // namespace acclimate
