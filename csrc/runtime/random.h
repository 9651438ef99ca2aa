#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace acclimate {

/// SplitMix64. The standard distributions differ between libraries, so one seed would not give
/// one model.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  /// An independent generator for one task, whatever order the tasks run in.
  Random stream(uint64_t index) const { return Random(mix(mix(state_) + kStep * (index + 1))); }

  uint64_t next() { return mix(state_ += kStep); }
  uint32_t below(size_t bound) { return static_cast<uint32_t>(((next() >> 32) * bound) >> 32); }
  uint32_t between(uint32_t low, uint32_t high) { return low + below(high - low + 1); }
  float uniform() { return static_cast<float>(next() >> 40) * 0x1p-24f; }
  float within(float radius) { return radius * (2 * uniform() - 1); }

  /// Leaves at most `count` of the items, in random order.
  template <class T>
  void keep(std::vector<T>& items, size_t count) {
    count = std::min(count, items.size());
    for (size_t i = 0; i < count; ++i) std::swap(items[i], items[i + below(items.size() - i)]);
    items.resize(count);
  }

 private:
  static constexpr uint64_t kStep = 0x9e3779b97f4a7c15;

  static uint64_t mix(uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  uint64_t state_;
};

}  // namespace acclimate
