#pragma once

#include "forest/building.h"
#include "runtime/random.h"

namespace acclimate {

/// The best of K experts on random selectors, by information gain, if any separates `reaching`.
std::optional<Node> grow_split(const Learning& learning, const Subset& reaching, Random& random);

/// Grows one tree of local experts, with its path SVMs.
Tree grow_tree(const Learning& learning, Random random);

TreeMaker growing(const Random& random);

}  // namespace acclimate
