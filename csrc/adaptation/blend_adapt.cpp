// Blend-Adapt: the source's own score on the target samples decides the share of trees that stay
// as they are. A third of the others are replaced, as in Tree-Adapt. The rest move as in
// Node-Adapt, but grow on where the target needs it, and keep the source's subtrees and posteriors
// as a prior where few samples arrive.

#include <algorithm>
#include <cmath>

#include "adaptation/adaptation.h"
#include "experts/svm.h"
#include "forest/growing.h"
#include "forest/paths.h"
#include "forest/routing.h"

namespace acclimate {
namespace {

constexpr double kReplaced = 1.0 / 3, kMostKept = 0.5;
/// The merits at which no tree is kept, and at which the most are.
constexpr double kUseless = 0.25, kGood = 0.5;
/// A source leaf counts as this many target samples.
constexpr double kTrust = 2;
constexpr size_t kJudgedSamples = 4000;
/// Its multiples spread evenly over 0 to 1, so that a cascade's first trees are of every kind.
constexpr double kGoldenRatio = 0.6180339887;

/// The source's mean posterior for the true class: 0 at chance, and 1 if it is always sure and
/// right.
double merit(const Forest& source, size_t trees, const Samples& samples, Random random) {
  Subset judged = samples.all();
  random.keep(judged, kJudgedSamples);
  const std::vector<double> class_weights = samples.class_weights(judged);
  double right = 0;
  Router router;
  for (size_t t = 0; t < trees; ++t) {
    router.route(source.trees[t], samples.features, judged,
                 [&](const Node& leaf, const uint32_t* in, size_t n) {
                   for (size_t i = 0; i < n; ++i) {
                     const uint32_t label = samples.labels[in[i]];
                     right += leaf.posterior[label] * samples.weights[in[i]] / class_weights[label];
                   }
                 });
  }
  const auto present = source.classes - std::count(class_weights.begin(), class_weights.end(), 0.0);
  const double chance = 1.0 / source.classes;
  return std::max(0.0, (right / present / trees - chance) / (1 - chance));
}

Tree move_and_grow(const Tree& source, const Learning& target, const Adaptation& constants,
                   Random random) {
  const Guide guide{&source, /*outgrown=*/true, kTrust};
  const Solver roughly = [&](const HingeProblem& qp) {
    return target.job.timed(Part::kExperts, [&] { return solve_roughly(qp); });
  };
  Tree tree = build_tree(target, guide, [&](const Subset& reaching, const Node* old) {
    return old ? adapt_split(*old, target, reaching, constants, roughly, random)
               : grow_split(target, reaching, random);
  });
  fit_path_svms(tree, target, random);
  return tree;
}

}  // namespace

TreeMaker blend_adapt(const Forest& source, size_t trees, const Samples& target,
                      const Adaptation& constants, const Random& random) {
  const double quality = (merit(source, trees, target, random) - kUseless) / (kGood - kUseless);
  const double kept = kMostKept * std::clamp(quality, 0.0, 1.0);
  return [=, &source](size_t t, const Learning& learning) {
    const double place = std::fmod(kGoldenRatio * static_cast<double>(t), 1);
    if (place >= 1 - kept) return source.trees[t];
    return place >= (1 - kept) * (1 - kReplaced)
               ? grow_tree(learning, random.stream(t))
               : move_and_grow(source.trees[t], learning, constants, random.stream(t));
  };
}

}  // namespace acclimate
