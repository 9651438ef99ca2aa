#pragma once

#include <cmath>

// Shared by the SIMD and CUDA kernels. Static, as each instruction set needs its own copy.
#if defined(__CUDACC__)
#define ACCLIMATE_SHARED static inline __host__ __device__
#else
#define ACCLIMATE_SHARED static inline
#endif

namespace acclimate {

/// The area of a box that counts, 0 for one that does not, and NaN for bad input. It has the
/// box's own precision, and only sums are always doubles.
template <class Number>
ACCLIMATE_SHARED Number counted_area(Number width, Number height, bool counts, bool score_is_nan) {
  const Number area = width * height;
  const bool sound = (width >= 0) & (height >= 0) & (area < INFINITY) & !score_is_nan;
  return sound ? (counts ? area : 0) : NAN;
}

/// NaN stays NaN.
ACCLIMATE_SHARED double difficulty_of(double count, double area) {
  return area == 0 ? HUGE_VAL : count * count / area;
}

}  // namespace acclimate
