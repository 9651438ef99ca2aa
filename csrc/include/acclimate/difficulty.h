#pragma once

#include <cstddef>
#include <cstdint>

#include "acclimate/job.h"

namespace acclimate {

/// The boxes of many images. Image i owns boxes offsets[i] to offsets[i + 1] - 1.
template <class Number>
struct BoxLists {
  /// box_count x 4, xyxy.
  const Number* boxes = nullptr;
  size_t box_count = 0;
  const int64_t* offsets = nullptr;
  size_t image_count = 0;
  /// If set, one for each box: only boxes that reach `threshold` count.
  const Number* scores = nullptr;
  Number threshold = 0;
};

/// Scores each image as n^2 / (the summed area of its n boxes): many small objects are hard.
/// An image with no boxes gets infinity. Defined for float and double.
template <class Number>
ACCLIMATE_API void difficulty(const BoxLists<Number>& lists, double* out, Job& job);

}  // namespace acclimate
