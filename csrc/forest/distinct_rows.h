#pragma once

#include "acclimate/classifier.h"

namespace acclimate {

/// The different (row, label) pairs of a table, in an order that only their content decides.
/// So neither shuffling rows nor trading repeats for weights changes what is learnt.
struct DistinctRows {
  std::vector<uint32_t> rows, labels;
  /// Above 0, with a mean of at least 1.
  std::vector<float> weights;
};

DistinctRows distinct_rows(const LabelledTable& data);

}  // namespace acclimate
