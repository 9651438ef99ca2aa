#include "scanning/cascade.h"

namespace acclimate {
namespace {

/// The first trees see nearly every window, so they go band by band, while the cells are in the
/// cache. The few survivors meet the other trees together.
constexpr size_t kBandedTrees = 8, kBandWindows = 768;

}  // namespace

const std::vector<Hit>& CascadeScan::run(const ClassModel& model, const Region& level,
                                         const Cells& cells) {
  const Features features = cells.windows(model.window);
  const size_t trees = model.forest.trees.size(), banded = std::min(kBandedTrees, trees);
  const size_t last_row = level.rows - model.window.rows, last_col = level.cols - model.window.cols;
  // Room for every window to survive, so that no frame's content can cause an allocation.
  const size_t windows = level.rows * level.cols;
  router_.reserve(windows);
  with_room(sums_, windows).assign(windows, 0.f);
  with_room(survivors_, windows).clear();
  with_room(band_, kBandWindows + level.cols).clear();
  with_room(hits_, windows).clear();
  for (size_t row = 0; row <= last_row; ++row) {
    for (size_t col = 0; col <= last_col; ++col) {
      band_.push_back(static_cast<uint32_t>(row * level.cols + col));
    }
    if (band_.size() < kBandWindows && row < last_row) continue;
    advance(model, features, 0, banded, band_);
    survivors_.insert(survivors_.end(), band_.begin(), band_.end());
    band_.clear();
  }
  advance(model, features, banded, trees, survivors_);

  for (const uint32_t window : survivors_) hits_.push_back({window, sums_[window] / trees});
  return hits_;
}

void CascadeScan::advance(const ClassModel& model, const Features& features, size_t first_tree,
                          size_t end_tree, std::vector<uint32_t>& alive) {
  for (size_t t = first_tree; t < end_tree && !alive.empty(); ++t) {
    router_.route(model.forest.trees[t], features, alive,
                  [&](const Node& leaf, const uint32_t* windows, size_t count) {
                    const float posterior = leaf.posterior[1];
                    for (size_t i = 0; i < count; ++i) sums_[windows[i]] += posterior;
                  });
    size_t kept = 0;
    for (const uint32_t window : alive) {
      alive[kept] = window;
      kept += sums_[window] >= model.cascade[t];
    }
    alive.resize(kept);
  }
}

}  // namespace acclimate
