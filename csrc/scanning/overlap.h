#pragma once

#include <algorithm>

#include "acclimate/detector.h"

namespace acclimate {

inline float shared_area(const Box& a, const Box& b) {
  const float width = std::min(a.right, b.right) - std::max(a.left, b.left);
  const float height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  return std::max(width, 0.f) * std::max(height, 0.f);
}

inline float intersection_over_union(const Box& a, const Box& b) {
  const float shared = shared_area(a, b);
  return shared / (a.area() + b.area() - shared);
}

inline float share_of_smaller(const Box& a, const Box& b) {
  return shared_area(a, b) / std::min(a.area(), b.area());
}

}  // namespace acclimate
