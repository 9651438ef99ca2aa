#include "forest/growing.h"

#include <algorithm>
#include <cmath>

#include "experts/svm.h"
#include "experts/threshold.h"
#include "forest/paths.h"

namespace acclimate {
namespace {

/// A selector of plain columns takes up to this many times the root of their number.
constexpr double kColumnsPerRoot = 12;
constexpr size_t kLeastChunks = 8;

/// From a third of `most` to `most`.
uint32_t draw_extent(double most, Random& random) {
  return random.between(static_cast<uint32_t>(std::ceil(most / 3)),
                        static_cast<uint32_t>(std::ceil(most)));
}

/// An expert costs as much as the chunks that it touches, so in a wide table they are few.
std::vector<uint32_t> draw_columns(size_t size, double share, Random& random) {
  const double most = std::min<double>(size, kColumnsPerRoot * std::sqrt(size));
  const size_t count = draw_extent(share * most, random);
  std::vector<uint32_t> chunks = numbers_below((size + simd::kChunk - 1) / simd::kChunk), columns;
  random.keep(chunks, std::max<size_t>(kLeastChunks, count / simd::kChunk + 1));
  for (const size_t chunk : chunks) {
    const size_t end = std::min(size, (chunk + 1) * simd::kChunk);
    for (size_t column = chunk * simd::kChunk; column < end; ++column) columns.push_back(column);
  }
  random.keep(columns, count);
  std::sort(columns.begin(), columns.end());
  return {columns.begin(), columns.end()};
}

Selector draw_selector(const Grid& grid, double share, Random& random) {
  Selector selector;
  if (grid.spatial) {
    selector.rows = draw_extent(share * grid.rows, random);
    selector.cols = draw_extent(share * grid.cols, random);
    selector.top = random.between(0, grid.rows - selector.rows);
    selector.left = random.between(0, grid.cols - selector.cols);
  } else {
    selector.columns = draw_columns(grid.size(), share, random);
  }
  return selector;
}

/// A two-way grouping of the classes present. Of two classes, the later is always the positive.
Sides draw_sides(const std::vector<double>& class_weights, Random& random) {
  std::vector<uint32_t> present;
  for (uint32_t c = 0; c < class_weights.size(); ++c) {
    if (class_weights[c] > 0) present.push_back(c);
  }
  if (present.size() > 2) random.keep(present, present.size());
  Sides sides(class_weights.size());
  for (size_t i = 0; i < present.size(); ++i) sides[present[i]] = i < present.size() / 2 ? -1 : 1;
  return sides;
}

}  // namespace

std::optional<Node> grow_split(const Learning& learning, const Subset& reaching, Random& random) {
  const Samples& samples = learning.samples;
  const Growth& growth = learning.growth;
  const std::vector<double> class_weights = samples.class_weights(reaching);
  std::optional<Node> best;
  double best_gain = 0;
  for (uint32_t k = 0; k < growth.candidates; ++k) {
    Node node;
    node.sides = draw_sides(class_weights, random);
    const Subset drawn =
        draw_from_both_sides(samples, reaching, node.sides, growth.svm_samples, random);
    const Selector selector = draw_selector(samples.features.grid, growth.patch_share, random);
    node.expert = fit_expert(selector, samples, drawn, node.sides, growth.svm_cost, learning.job);
    if (const double gain = choose_threshold(node.expert, samples, reaching); gain > best_gain) {
      best_gain = gain;
      best = std::move(node);
    }
  }
  return best;
}

Tree grow_tree(const Learning& learning, Random random) {
  Tree tree = build_tree(learning, {}, [&](const Subset& reaching, const Node*) {
    return grow_split(learning, reaching, random);
  });
  fit_path_svms(tree, learning, random);
  return tree;
}

TreeMaker growing(const Random& random) {
  return [random](size_t t, const Learning& learning) {
    return grow_tree(learning, random.stream(t));
  };
}

}  // namespace acclimate
