#pragma once

#include "experts/samples.h"
#include "features/cells.h"

namespace acclimate {

/// The cells of training windows, each labelled object or background.
class WindowSet {
 public:
  explicit WindowSet(const Window& window) : grid_(grid_of(window)) {}

  size_t size() const { return labels_.size(); }
  size_t window_bytes() const { return grid_.size(); }
  uint8_t* window(size_t index) { return bytes_.data() + index * window_bytes(); }
  Features features() const {
    return {bytes_.data(), nullptr, grid_, grid_.size(), grid_.row_size()};
  }

  void reserve(size_t count) { bytes_.reserve(count * window_bytes()); }

  /// Keeps the memory.
  void clear() {
    bytes_.clear();
    labels_.clear();
  }

  /// Makes room for `count` more windows and returns the index of the first.
  size_t extend(size_t count, bool objects) {
    labels_.insert(labels_.end(), count, objects);
    bytes_.resize(size() * window_bytes());
    return size() - count;
  }

  /// Both classes weigh the same in all, so that a score means the same at any ratio of them.
  Samples samples() const {
    size_t counts[2] = {};
    for (const uint32_t label : labels_) ++counts[label];
    Samples samples{features(), labels_, {}, 2};
    for (const uint32_t label : labels_) samples.weights.push_back(0.5f * size() / counts[label]);
    return samples;
  }

 private:
  Grid grid_;
  Aligned<uint8_t> bytes_;
  std::vector<uint32_t> labels_;
};

}  // namespace acclimate
