#include "forest/table.h"

#include <cmath>

#include "acclimate/error.h"

namespace acclimate {

void check_columns(const Grid& grid, const Table& table) {
  if (table.cols == grid.size()) return;
  throw Error("X has " + std::to_string(table.cols) + " columns, but the forest takes " +
              std::to_string(grid.size()));
}

void check_finite(const Table& table, size_t row) {
  with_values(table, [&](const auto* values) {
    for (size_t i = row * table.cols; i < (row + 1) * table.cols; ++i) {
      if (!std::isfinite(values[i]))
        throw Error("X contains NaN or infinity, in row " + std::to_string(row));
    }
  });
}

void StandardRows::set(size_t index, const Table& table, size_t row) {
  const simd::LinearKernels& kernels = simd::linear();
  const simd::Scaling scaling{classifier_.offsets.data(), classifier_.scales.data(), table.cols};
  int16_t* out = values_.data() + index * stride_;
  const size_t start = row * table.cols;
  if (table.floats != nullptr ? !kernels.quantise_floats(table.floats + start, scaling, out)
                              : !kernels.quantise_doubles(table.doubles + start, scaling, out)) {
    check_finite(table, row);
  }
}

Features StandardRows::features() const {
  const Grid& grid = classifier_.forest.grid;
  return {nullptr, values_.data(), grid, stride_, grid.row_size()};
}

}  // namespace acclimate
