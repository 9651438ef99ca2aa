#pragma once

#include <numeric>
#include <vector>

#include "experts/scoring.h"

namespace acclimate {

/// Indices into Samples.
using Subset = std::vector<uint32_t>;

inline std::vector<uint32_t> numbers_below(size_t count) {
  std::vector<uint32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

/// Labelled samples to learn from. A weight is the number of samples that one stands for.
struct Samples {
  Features features;
  std::vector<uint32_t> labels;
  std::vector<float> weights;
  uint32_t classes = 2;

  Subset all() const { return numbers_below(labels.size()); }

  std::vector<double> class_weights(const Subset& subset) const {
    std::vector<double> sums(classes);
    for (const uint32_t i : subset) sums[labels[i]] += weights[i];
    return sums;
  }
};

inline double total(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

inline std::vector<float> project(const Expert& expert, const Samples& samples,
                                  const Subset& subset) {
  std::vector<float> projections(subset.size());
  project(expert, samples.features, subset.data(), subset.size(), projections.data());
  return projections;
}

}  // namespace acclimate
