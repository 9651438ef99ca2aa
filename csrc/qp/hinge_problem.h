#pragma once

#include <cstdint>
#include <vector>

#include "runtime/aligned.h"
#include "simd/kernels.h"

namespace acclimate {

/// Every SVM and QP of the forest has this form:
///
///   minimise    1/2 |w - prior|^2 + sum_k cost_k * slack_k
///   subject to  sign_k * (w . rows[row_k] + b) >= margin_k - slack_k,   slack_k >= 0
///
/// where b is 0 unless `has_bias`.
struct HingeProblem {
  struct Hinge {
    uint32_t row;
    float sign, margin, cost;
  };

  HingeProblem(size_t row_count, size_t unknowns, bool with_bias)
      : size(unknowns),
        stride(round_up(unknowns, simd::kLanes)),
        rows(row_count * stride),
        prior(stride),
        has_bias(with_bias) {}

  float* row(size_t index) { return rows.data() + index * stride; }
  const float* row(size_t index) const { return rows.data() + index * stride; }
  size_t row_count() const { return rows.size() / stride; }

  size_t size, stride;
  Aligned<float> rows, prior;
  std::vector<Hinge> hinges;
  bool has_bias;
};

/// weights = prior + sum_k duals_k * sign_k * rows[row_k], with 0 <= duals_k <= cost_k.
struct HingeSolution {
  Aligned<float> weights;
  float bias = 0;
  std::vector<double> duals;
};

}  // namespace acclimate
