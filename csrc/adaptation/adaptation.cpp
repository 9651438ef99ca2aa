#include "adaptation/adaptation.h"

#include <algorithm>

#include "acclimate/error.h"

namespace acclimate {

TreeMaker adapting(const Forest& source, size_t trees, const Samples& target,
                   const Adaptation& adaptation, const Random& random) {
  check(adaptation);
  const std::vector<double> weights = target.class_weights(target.all());
  require(std::count_if(weights.begin(), weights.end(), [](double w) { return w > 0; }) >= 2,
          "the target samples are of one class only; adaptation needs at least two");

  if (adaptation.method == Method::kTree) return tree_adapt(source, trees, adaptation, random);
  if (adaptation.method == Method::kBlend)
    return blend_adapt(source, trees, target, adaptation, random);
  const auto adapt_tree = adaptation.method == Method::kNode ? node_adapt : path_adapt;
  return [=, &source](size_t t, const Learning& learning) {
    return adapt_tree(source.trees[t], learning, adaptation, random.stream(t));
  };
}

}  // namespace acclimate
