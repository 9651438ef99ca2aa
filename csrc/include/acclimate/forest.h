#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace acclimate {

constexpr uint32_t kMaxDepth = 32;
constexpr uint32_t kMaxTrees = 100000;

/// The row-major shape of a sample. With `spatial` off, only its size means anything.
struct Grid {
  uint32_t rows = 1, cols = 1, channels = 1;
  bool spatial = false;

  size_t row_size() const { return size_t{cols} * channels; }
  size_t size() const { return rows * row_size(); }
};

/// phi: a rectangle of a spatial grid with all its channels, or else a list of columns.
struct Selector {
  uint32_t top = 0, left = 0, rows = 0, cols = 0;
  std::vector<uint32_t> columns;

  size_t size(const Grid& grid) const {
    return grid.spatial ? size_t{rows} * cols * grid.channels : columns.size();
  }
};

/// Sends v right when psi . phi(v) + tau > 0, where psi = scale * weights and tau = threshold.
struct Expert {
  Selector selector;
  std::vector<int8_t> weights;
  float scale = 0, threshold = 0;

  /// For a table, derived from the above: the chunks of a row that the selector touches, and the
  /// weights spread over them.
  std::vector<uint32_t> chunk_starts = {};
  std::vector<int8_t> chunk_weights = {};
};

struct Node {
  /// Indices of later nodes of the tree. Both are 0 in a leaf.
  uint32_t left = 0, right = 0;

  Expert expert;
  /// The SVM label of each class: -1, +1, or 0 for one that never reached this node.
  std::vector<int8_t> sides;
  /// The path SVM: a weight for the score of each node from the root to this one, then its bias.
  std::vector<float> path_svm;

  /// In a leaf, one probability for each class.
  std::vector<float> posterior;

  bool is_leaf() const { return left == 0; }
};

/// Nodes in depth-first order, the root first.
using Tree = std::vector<Node>;

/// How trees are grown. A forest keeps these, so that adaptation grows and prunes alike.
struct Growth {
  uint32_t max_depth = 7;
  /// K: the selectors tried at each node.
  uint32_t candidates = 3;
  /// A node with fewer samples becomes a leaf.
  uint32_t min_samples = 4;
  /// Each SVM is fitted on at most this many of a node's samples.
  uint32_t svm_samples = 1024;
  /// The SVMs' C, for features scaled to a mean squared norm of 1.
  float svm_cost = 1;
  /// The largest share of the grid's sides that a selector spans.
  float patch_share = 0.5f;
};

/// A random forest of linear SVM experts.
struct Forest {
  Grid grid;
  uint32_t classes = 2;
  Growth growth;
  std::vector<Tree> trees;
};

enum class Method { kNode, kPath, kTree, kBlend };

/// The choice of method, and its constants. Blend-Adapt uses Node-Adapt's.
struct Adaptation {
  Method method = Method::kBlend;
  /// Node-Adapt's C1: how much of each source expert is the starting point.
  float source_weight = 1;
  /// Node-Adapt's C2, in the units of Growth::svm_cost.
  float node_cost = 2;
  /// Path-Adapt's C.
  float path_cost = 0.02f;
  /// Tree-Adapt's C: the share of trees that are replaced.
  float tree_share = 0.7f;
};

/// Each throws an Error that names the setting out of range.
void check(const Growth& growth);
void check_tree_count(size_t trees);
void check(const Adaptation& adaptation);

}  // namespace acclimate
