// Tree-Adapt: a random share of the trees is replaced by trees grown on the target samples.

#include <algorithm>
#include <cmath>

#include "adaptation/adaptation.h"
#include "forest/growing.h"

namespace acclimate {

TreeMaker tree_adapt(const Forest& source, size_t trees, const Adaptation& constants,
                     Random random) {
  const size_t replaced = std::max<size_t>(1, std::lround(double{constants.tree_share} * trees));
  const TreeMaker grow = growing(random);
  std::vector<uint32_t> kept = numbers_below(trees);
  random.keep(kept, trees - replaced);

  // New and old trees take turns, so that a cascade's first few speak for the whole forest.
  const auto new_before = [=](uint64_t t) { return t == 0 ? 0 : (t - 1) * replaced / trees + 1; };
  return [=, &source](size_t t, const Learning& target) {
    const auto grown = static_cast<size_t>(new_before(t));
    return new_before(t + 1) > grown ? grow(grown, target) : source.trees[kept[t - grown]];
  };
}

}  // namespace acclimate
