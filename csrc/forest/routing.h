#pragma once

#include <algorithm>
#include <vector>

#include "experts/scoring.h"
#include "runtime/aligned.h"

namespace acclimate {

/// Sends many samples down a tree together, so that each expert's weights are fetched once.
class Router {
 public:
  void reserve(size_t count) {
    with_room(order_, count);
    with_room(rightward_, count);
    with_room(projections_, count);
  }

  /// Calls arrive(leaf, samples, count) for each leaf that any of the samples reach.
  template <class Arrive>
  void route(const Tree& tree, const Features& features, const std::vector<uint32_t>& samples,
             const Arrive& arrive) {
    order_ = samples;
    rightward_.resize(samples.size());
    projections_.resize(samples.size());
    descend(tree, tree[0], features, order_.data(), order_.size(), arrive);
  }

 private:
  template <class Arrive>
  void descend(const Tree& tree, const Node& node, const Features& features, uint32_t* samples,
               size_t count, const Arrive& arrive) {
    if (count == 0) return;
    if (node.is_leaf()) return arrive(node, samples, count);

    project(node.expert, features, samples, count, projections_.data());
    size_t left = 0, right = 0;
    for (size_t i = 0; i < count; ++i) {
      // Written to both sides, as a branch here would be mispredicted.
      const bool rightward = goes_right(node.expert, projections_[i]);
      samples[left] = rightward_[right] = samples[i];
      left += !rightward;
      right += rightward;
    }
    std::copy_n(rightward_.data(), right, samples + left);
    descend(tree, tree[node.left], features, samples, left, arrive);
    descend(tree, tree[node.right], features, samples + left, right, arrive);
  }

  std::vector<uint32_t> order_, rightward_;
  std::vector<float> projections_;
};

}  // namespace acclimate
