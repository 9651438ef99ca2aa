#include "forest/building.h"

#include <algorithm>

namespace acclimate {
namespace {

constexpr double kPurity = 0.99;
/// Every leaf also holds this many samples' worth of the class prior.
constexpr double kSmoothing = 1;
/// With this many times the samples that it counts as, the rest of a guide is dropped.
constexpr double kOutweighed = 8;

class Builder {
 public:
  Builder(const Learning& learning, const Guide& guide, const Splitter& split)
      : learning_(learning), samples_(learning.samples), guide_(guide), split_(split) {}

  Tree build() {
    Subset all = samples_.all();
    smoothing_ = samples_.class_weights(all);
    const double mass = total(smoothing_);
    for (double& weight : smoothing_) weight *= kSmoothing / mass;
    // However few the samples are, the root may split them.
    min_samples_ = std::min<double>(learning_.growth.min_samples, mass);
    add(std::move(all), guide_.tree ? &guide_.tree->front() : nullptr, 0);
    tree_.shrink_to_fit();
    return std::move(tree_);
  }

 private:
  uint32_t add(Subset reaching, const Node* guide, uint32_t depth) {
    learning_.job.poll();
    const auto index = static_cast<uint32_t>(tree_.size());
    const std::vector<double> weights = samples_.class_weights(reaching);
    const Node* guiding_split = guide && !guide->is_leaf() ? guide : nullptr;
    const bool stop = depth >= learning_.growth.max_depth || total(weights) < min_samples_ ||
                      is_pure(weights) || (guide && guide->is_leaf() && !guide_.outgrown);
    std::optional<Node> node = stop ? std::nullopt : split_(reaching, guiding_split);

    Subset left, right;
    if (node) {
      const std::vector<float> projections = project(node->expert, samples_, reaching);
      for (size_t i = 0; i < reaching.size(); ++i) {
        (goes_right(node->expert, projections[i]) ? right : left).push_back(reaching[i]);
      }
    }
    if (left.empty() || right.empty()) {
      if (guide && total(weights) < kOutweighed * guide_.trust) return graft(*guide, weights);
      tree_.push_back(leaf(weights, smoothing_));
      return index;
    }

    reaching = {};
    tree_.push_back(std::move(*node));
    const uint32_t left_child =
        add(std::move(left), guiding_split ? &(*guide_.tree)[guide->left] : nullptr, depth + 1);
    const uint32_t right_child =
        add(std::move(right), guiding_split ? &(*guide_.tree)[guide->right] : nullptr, depth + 1);
    tree_[index].left = left_child;
    tree_[index].right = right_child;
    return index;
  }

  /// Copies the guide from `guide` down, with `weights` added to each of its leaves.
  uint32_t graft(const Node& guide, const std::vector<double>& weights) {
    const auto index = static_cast<uint32_t>(tree_.size());
    if (guide.is_leaf()) {
      std::vector<double> prior(guide.posterior.begin(), guide.posterior.end());
      for (double& weight : prior) weight *= guide_.trust;
      tree_.push_back(leaf(weights, prior));
    } else {
      tree_.push_back(guide);
      const uint32_t left_child = graft((*guide_.tree)[guide.left], weights);
      const uint32_t right_child = graft((*guide_.tree)[guide.right], weights);
      tree_[index].left = left_child;
      tree_[index].right = right_child;
    }
    return index;
  }

  /// Judged with the classes balanced, or a class under 1% of the data would never be split off.
  bool is_pure(std::vector<double> weights) const {
    for (size_t c = 0; c < weights.size(); ++c) {
      if (weights[c] > 0) weights[c] /= smoothing_[c];
    }
    return *std::max_element(weights.begin(), weights.end()) >= kPurity * total(weights);
  }

  static Node leaf(const std::vector<double>& weights, const std::vector<double>& prior) {
    const double mass = total(weights) + total(prior);
    Node node;
    for (size_t c = 0; c < weights.size(); ++c) {
      node.posterior.push_back(static_cast<float>((weights[c] + prior[c]) / mass));
    }
    return node;
  }

  const Learning& learning_;
  const Samples& samples_;
  Guide guide_;
  const Splitter& split_;
  std::vector<double> smoothing_;
  double min_samples_ = 0;
  Tree tree_;
};

}  // namespace

void add_trees(Forest& forest, size_t count, const TreeMaker& make, const Learning& learning) {
  const size_t first = forest.trees.size();
  forest.trees.resize(first + count);
  learning.job.for_each(
      count, [&](size_t t, size_t) { forest.trees[first + t] = make(first + t, learning); });
}

Tree build_tree(const Learning& learning, const Guide& guide, const Splitter& split) {
  return Builder(learning, guide, split).build();
}

}  // namespace acclimate
