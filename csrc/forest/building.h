#pragma once

#include <functional>
#include <optional>

#include "acclimate/job.h"
#include "experts/samples.h"
#include "qp/working_set.h"

namespace acclimate {

/// What every method of learning a tree works with.
struct Learning {
  const Samples& samples;
  const Growth& growth;
  Job& job;
  QpLimits qp = {};
};

/// Learns the tree of that number, for a forest whose trees may each see other samples.
using TreeMaker = std::function<Tree(size_t number, const Learning&)>;

/// Makes `count` more trees of the forest.
void add_trees(Forest& forest, size_t count, const TreeMaker& make, const Learning& learning);

/// Makes a split node for the samples that reach it, or declines, which leaves a leaf.
/// `guide` is the split node in the same place in the guiding tree, if there is one.
using Splitter = std::function<std::optional<Node>(const Subset& reaching, const Node* guide)>;

/// A tree whose topology a new one takes, pruned where a rule says stop.
struct Guide {
  const Tree* tree = nullptr;
  /// Whether the new tree may grow past the guide's leaves.
  bool outgrown = false;
  /// The guide's posteriors count as this many samples, so it stays where few samples arrive.
  double trust = 0;
};

/// Builds a tree from the root down. It owns the stopping rules and the leaves' posteriors.
Tree build_tree(const Learning& learning, const Guide& guide, const Splitter& split);

}  // namespace acclimate
