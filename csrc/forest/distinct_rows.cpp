#include "forest/distinct_rows.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "forest/table.h"
#include "runtime/random.h"

namespace acclimate {
namespace {

/// Sums of weights stay within float32, and ratios beyond this change no split.
constexpr double kLightest = 1e-12, kHeaviestMean = 1e9;

/// Alike for a float and the same number as a double.
template <class Number>
uint64_t fingerprint(const Number* row, size_t cols) {
  uint64_t sum = 0;
  for (size_t c = 0; c < cols; ++c) {
    const double value = row[c] + 0.0;  // turns -0 into 0
    uint64_t bits;
    std::memcpy(&bits, &value, sizeof bits);
    sum += Random(bits + c).next();
  }
  return sum;
}

}  // namespace

DistinctRows distinct_rows(const LabelledTable& data) {
  const size_t cols = data.table.cols;
  DistinctRows distinct;
  std::vector<double> weights;
  with_values(data.table, [&](const auto* values) {
    std::vector<std::pair<uint64_t, uint32_t>> keyed;
    for (uint32_t row = 0; row < data.table.rows; ++row) {
      if (data.weights[row] == 0) continue;
      keyed.emplace_back(fingerprint(values + row * cols, cols) + data.labels[row], row);
    }
    std::sort(keyed.begin(), keyed.end());
    for (size_t i = 0; i < keyed.size(); ++i) {
      const auto [key, row] = keyed[i];
      const auto* start = values + row * cols;
      if (i == 0 || key != keyed[i - 1].first ||
          !std::equal(start, start + cols, values + keyed[i - 1].second * cols)) {
        distinct.rows.push_back(row);
        distinct.labels.push_back(data.labels[row]);
        weights.push_back(0);
      }
      weights.back() += data.weights[row];
    }
  });

  const double mean = std::accumulate(weights.begin(), weights.end(), 0.0) / weights.size();
  const double unit = mean / std::clamp(mean, 1.0, kHeaviestMean);
  for (const double weight : weights) {
    distinct.weights.push_back(static_cast<float>(std::max(weight / unit, kLightest)));
  }
  return distinct;
}

}  // namespace acclimate
