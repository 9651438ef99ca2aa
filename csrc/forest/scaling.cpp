#include "forest/scaling.h"

#include <algorithm>
#include <cmath>

#include "acclimate/error.h"
#include "forest/table.h"

namespace acclimate {
namespace {

constexpr size_t kProbeRows = 128, kTailRows = 32;  // one row in kTailRows is in each tail
/// In spans of the values between the tails.
constexpr double kWild = 4;

struct Moments {
  std::vector<double> means, variances;
};

template <class Number>
Moments tame_moments(const Number* values, size_t cols, const std::vector<uint32_t>& rows) {
  std::vector<double> least(cols, -HUGE_VAL), most(cols, HUGE_VAL);
  std::vector<double> probe(std::min(kProbeRows, rows.size()));
  const size_t tail = probe.size() / kTailRows;
  for (size_t c = 0; c < cols; ++c) {
    for (size_t i = 0; i < probe.size(); ++i) {
      probe[i] = values[rows[i] * cols + c];
      require(std::isfinite(probe[i]), "X contains NaN or infinity");
    }
    std::sort(probe.begin(), probe.end());
    const double low = probe[tail], high = probe[probe.size() - 1 - tail];
    if (low == high) continue;  // the rare values of a sparse column are all that it says
    least[c] = low - kWild * (high - low);
    most[c] = high + kWild * (high - low);
  }

  const auto average = [&](const auto& term) {
    std::vector<double> sums(cols);
    for (const size_t row : rows) {
      for (size_t c = 0; c < cols; ++c) {
        sums[c] += term(c, std::min(std::max<double>(values[row * cols + c], least[c]), most[c]));
      }
    }
    for (double& sum : sums) sum /= rows.size();
    return sums;
  };
  const std::vector<double> means = average([](size_t, double value) { return value; });
  return {means, average([&](size_t c, double value) { return std::pow(value - means[c], 2); })};
}

}  // namespace

void fit_scaling(Classifier& classifier, const Table& table, const std::vector<uint32_t>& rows) {
  const auto [means, variances] = with_values(
      table, [&](const auto* values) { return tame_moments(values, table.cols, rows); });
  const Grid& grid = classifier.forest.grid;
  const size_t groups = grid.spatial ? grid.channels : table.cols, members = table.cols / groups;
  classifier.offsets = means;
  classifier.scales.resize(table.cols);
  for (size_t group = 0; group < groups; ++group) {
    double variance = 0, magnitude = 0;
    for (size_t c = group; c < table.cols; c += groups) {
      variance += variances[c] / members;
      magnitude = std::max(magnitude, std::abs(means[c]));
    }
    require(std::isfinite(variance), "X contains NaN, infinity or values too large to square");
    const bool varies = std::sqrt(variance) > 1e-13 * magnitude;
    const double spread = varies ? std::sqrt(variance) : std::max(magnitude, 1.0);
    for (size_t c = group; c < table.cols; c += groups) classifier.scales[c] = 1 / spread;
  }
}

}  // namespace acclimate
