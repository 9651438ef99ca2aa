// Node-Adapt: from the root down, each expert keeps its selector and moves by the adaptive SVM
//
//   minimise    1/2 |psi - C1 psi_source|^2 + C2 sum_k slack_k
//   subject to  y_k (psi . phi(v_k) + b) >= 1 - slack_k,   slack >= 0
//
// on the target samples that reach it. Its threshold is then chosen by information gain.

#include "adaptation/adaptation.h"
#include "experts/svm.h"
#include "experts/threshold.h"
#include "qp/working_set.h"

namespace acclimate {

std::optional<Node> adapt_split(const Node& source, const Learning& target, const Subset& reaching,
                                const Adaptation& constants, const Solver& solve, Random& random) {
  const Samples& samples = target.samples;
  const Expert& old = source.expert;
  Node node = source;
  const Subset drawn =
      draw_from_both_sides(samples, reaching, node.sides, target.growth.svm_samples, random);
  if (!drawn.empty()) {
    HingeProblem qp = svm_problem(old.selector, samples, drawn, node.sides, constants.node_cost);
    for (size_t j = 0; j < qp.size; ++j) {
      qp.prior[j] = constants.source_weight * old.scale * old.weights[j];
    }
    const HingeSolution solution = solve(qp);
    node.expert = make_expert(old.selector, samples.features, solution.weights.data());
  }
  const bool separates = choose_threshold(node.expert, samples, reaching) > 0;
  return separates ? std::optional(std::move(node)) : std::nullopt;
}

Tree node_adapt(const Tree& source, const Learning& target, const Adaptation& constants,
                Random random) {
  const Solver by_osqp = [&](const HingeProblem& qp) {
    return solve_qp(qp, target.job, target.qp);
  };
  return build_tree(target, {&source}, [&](const Subset& reaching, const Node* guide) {
    return adapt_split(*guide, target, reaching, constants, by_osqp, random);
  });
}

}  // namespace acclimate
