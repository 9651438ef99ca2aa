#include <algorithm>

#include "bindings/bindings.h"

namespace acclimate::bindings {
namespace {

/// A table of `table_rows`, where row index[i, j] has gained weights[i, j] times rows[i].
Array<float> scatter_rows(const Array<float>& rows, const Array<int64_t>& index,
                          const Array<float>& weights, py::ssize_t table_rows) {
  require(rows.ndim() == 2 && index.ndim() == 2 && index.shape(0) == rows.shape(0) &&
              weights.size() == index.size(),
          "each row needs as many weights as places");
  const py::ssize_t width = rows.shape(1), taps = index.shape(1), count = index.size();
  Array<float> table({table_rows, width});
  float* sums = table.mutable_data();
  std::fill_n(sums, table.size(), 0.0f);
  for (py::ssize_t tap = 0; tap < count; ++tap) {
    const int64_t place = index.data()[tap];
    require(place >= 0 && place < table_rows, "a place lies outside the table");
    const float weight = weights.data()[tap];
    const float* __restrict from = rows.data() + tap / taps * width;
    float* __restrict to = sums + place * width;
    for (py::ssize_t column = 0; column < width; ++column) to[column] += weight * from[column];
  }
  return table;
}

}  // namespace

void bind_scatter(py::module_& module) { module.def("scatter_rows", scatter_rows); }

}  // namespace acclimate::bindings
