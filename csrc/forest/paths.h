#pragma once

#include "forest/building.h"
#include "runtime/random.h"

namespace acclimate {

/// Node indices from the root down to a split node.
using Path = std::vector<uint32_t>;

/// The path to every split node, in the tree's order.
std::vector<Path> prefixes(const Tree& tree);

/// Fits the path SVM of each split node that has none. Any prefix may become a whole path when
/// Path-Adapt prunes.
void fit_path_svms(Tree& tree, const Learning& learning, Random& random);

}  // namespace acclimate
