#include "model_file/validation.h"

#include <algorithm>

#include "model_file/archive.h"
#include "simd/kernels.h"

namespace acclimate {
namespace {

constexpr uint32_t kMaxWindowCells = 32;
/// No trained number comes near this, and sums of products of such numbers stay finite.
constexpr float kHuge = 1e15f;

bool fits(uint32_t start, uint32_t length, uint32_t size) {
  return length >= 1 && length <= size && start <= size - length;
}

void validate_leaf(const Node& leaf, const Forest& forest) {
  intact(leaf.posterior.size() == forest.classes, "a leaf has the wrong number of classes");
  double sum = 0;
  for (const float probability : leaf.posterior) {
    intact(probability >= 0, "a probability is negative");
    sum += probability;
  }
  intact(std::abs(sum - 1) < 1e-3, "a leaf's probabilities do not sum to 1");
}

void validate(const Selector& selector, const Grid& grid) {
  if (grid.spatial) {
    intact(fits(selector.top, selector.rows, grid.rows) &&
               fits(selector.left, selector.cols, grid.cols) && selector.columns.empty(),
           "a selector leaves the grid");
  } else {
    const auto& columns = selector.columns;
    intact(selector.rows == 0 && !columns.empty() &&
               *std::max_element(columns.begin(), columns.end()) < grid.size(),
           "a selector names no column, or one that is not there");
  }
}

void validate(const Expert& expert, const Grid& grid) {
  validate(expert.selector, grid);
  intact(expert.weights.size() == expert.selector.size(grid),
         "an expert does not fit its selector");
  intact(std::abs(expert.scale) < kHuge, "an expert's weights are out of range");
}

void validate_split(const Node& node, const Forest& forest, uint32_t depth, bool is_kit) {
  is_kit ? validate(node.expert.selector, forest.grid) : validate(node.expert, forest.grid);
  intact(node.sides.size() == forest.classes, "a node has the wrong number of classes");
  for (const int8_t side : node.sides) intact(side >= -1 && side <= 1, "a class has no valid side");
  intact(node.path_svm.size() == depth + 2, "a path SVM does not fit its path");
}

/// Nodes must be in depth-first order, which rules out cycles and shared children.
/// Returns the index after the subtree.
size_t validate_subtree(const Tree& tree, size_t index, uint32_t depth, const Forest& forest,
                        bool is_kit) {
  intact(index < tree.size(), "a tree lacks a node");
  const Node& node = tree[index];
  if (node.is_leaf()) {
    if (!is_kit) validate_leaf(node, forest);
    return index + 1;
  }
  intact(depth < forest.growth.max_depth, "a tree is too deep");
  validate_split(node, forest, depth, is_kit);
  intact(node.left == index + 1 &&
             node.right == validate_subtree(tree, node.left, depth + 1, forest, is_kit),
         "a tree's nodes are out of order");
  return validate_subtree(tree, node.right, depth + 1, forest, is_kit);
}

void validate(const Forest& forest, bool is_kit) {
  check(forest.growth);
  intact(!forest.trees.empty() && forest.trees.size() <= kMaxTrees,
         "the tree count is out of range");
  for (const Tree& tree : forest.trees) {
    intact(validate_subtree(tree, 0, 0, forest, is_kit) == tree.size(), "a tree has stray nodes");
  }
}

void validate(const ClassModel& model, bool is_kit) {
  const Window& window = model.window;
  const Grid& grid = model.forest.grid;
  intact(window.cell_size >= 2 && window.cell_size <= simd::kMaxCell &&
             fits(0, window.rows, kMaxWindowCells) && fits(0, window.cols, kMaxWindowCells),
         "a window's size is out of range");
  intact(window.object_width >= 1 && window.object_width <= window.cols * window.cell_size &&
             window.object_height >= 1 && window.object_height <= window.rows * window.cell_size,
         "an object does not fit its window");
  intact(model.min_height >= window.object_height / 2 && model.min_height <= kMaxImageSide,
         "the smallest height is out of range");
  intact(grid.spatial && grid.rows == window.rows && grid.cols == window.cols &&
             grid.channels == simd::kCellChannels && model.forest.classes == 2,
         "a forest does not fit its window");
  intact(model.cascade.size() == (is_kit ? 0 : model.forest.trees.size()),
         "a cascade does not fit its forest");
  intact(model.refiners.empty() || model.refiners.size() == 4, "a box needs four refiners");
  for (const Expert& refiner : model.refiners) validate(refiner, grid);
  validate(model.forest, is_kit);
  for (const Tree& tree : model.forest.trees) {
    for (const Node& node : tree) {
      intact(node.is_leaf() || (node.sides[0] == -1 && node.sides[1] == 1),
             "a node does not part objects from background");
    }
  }
}

}  // namespace

void validate(const Classifier& classifier) {
  const Grid& grid = classifier.forest.grid;
  const double columns = static_cast<double>(grid.rows) * grid.cols * grid.channels;
  intact(
      columns >= 1 && columns == classifier.offsets.size() && columns == classifier.scales.size(),
      "the scaling does not fit the grid");
  for (const double scale : classifier.scales)
    intact(scale > 0, "a column's scale is not positive");
  validate(classifier.forest, false);
}

void validate(const Detector& detector) {
  intact(!detector.classes.empty(), "it has no classes");
  if (const auto& range = detector.pixel_range) {
    intact(range->low < range->high && std::isfinite(range->high - range->low),
           "its pixel range is empty or infinite");
  }
  for (const ClassModel& model : detector.classes) validate(model, detector.is_kit);
}

}  // namespace acclimate
