#pragma once

#include "acclimate/classifier.h"
#include "experts/scoring.h"
#include "runtime/aligned.h"
#include "simd/kernels.h"

namespace acclimate {

/// Calls use(values) with the table's floats or doubles.
template <class Use>
auto with_values(const Table& table, const Use& use) {
  return table.floats != nullptr ? use(table.floats) : use(table.doubles);
}

void check_columns(const Grid& grid, const Table& table);

void check_finite(const Table& table, size_t row);

/// Rows of a table as a classifier's experts see them.
class StandardRows {
 public:
  explicit StandardRows(const Classifier& classifier)
      : classifier_(classifier), stride_(round_up(classifier.offsets.size(), simd::kChunk)) {}

  void resize(size_t count) { values_.resize(count * stride_); }
  /// Makes sample `index` of row `row`. Throws if the row is not finite.
  void set(size_t index, const Table& table, size_t row);
  Features features() const;

 private:
  const Classifier& classifier_;
  size_t stride_;
  Aligned<int16_t> values_;
};

}  // namespace acclimate
