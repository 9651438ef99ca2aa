#include "experts/threshold.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace acclimate {
namespace {

/// Cuts are tried between the bins of a histogram, which keeps the search linear in the samples.
constexpr size_t kBins = 256;

struct Bin {
  float low = std::numeric_limits<float>::infinity(), high = -low;
};

/// Entropy times total weight.
double impurity(const std::vector<double>& class_weights) {
  const auto term = [](double weight) { return weight > 0 ? weight * std::log(weight) : 0; };
  double sum = term(total(class_weights));
  for (const double weight : class_weights) sum -= term(weight);
  return sum;
}

/// The span of the projections without their outliers, which would crowd the rest into one bin.
std::pair<double, double> central_span(const std::vector<float>& projections) {
  std::vector<float> probe;
  const size_t step = projections.size() / 512 + 1;
  for (size_t i = 0; i < projections.size(); i += step) probe.push_back(projections[i]);
  std::sort(probe.begin(), probe.end());
  const size_t tail = probe.size() / 50;
  const double low = probe[tail], high = probe[probe.size() - 1 - tail];
  if (low < high) return {low - (high - low) / 2, high + (high - low) / 2};
  const auto [least, most] = std::minmax_element(projections.begin(), projections.end());
  return {*least, *most};
}

}  // namespace

double choose_threshold(Expert& expert, const Samples& samples, const Subset& subset) {
  const std::vector<float> projections = project(expert, samples, subset);
  const auto [low, high] = central_span(projections);
  if (!(low < high)) return 0;

  std::vector<Bin> bins(kBins);
  std::vector<double> weights(kBins * samples.classes);
  const double bins_per_unit = kBins / (high - low);
  for (size_t i = 0; i < subset.size(); ++i) {
    const double position = (projections[i] - low) * bins_per_unit;
    const auto b = static_cast<size_t>(std::clamp(position, 0.0, kBins - 1.0));
    bins[b] = {std::min(bins[b].low, projections[i]), std::max(bins[b].high, projections[i])};
    weights[b * samples.classes + samples.labels[subset[i]]] += samples.weights[subset[i]];
  }

  std::vector<double> left(samples.classes), right = samples.class_weights(subset);
  const double before = impurity(right), mass = total(right);
  double best = 0;
  const Bin* previous = nullptr;
  for (size_t b = 0; b < kBins; ++b) {
    if (bins[b].low > bins[b].high) continue;
    const double gain = previous ? (before - impurity(left) - impurity(right)) / mass : 0;
    if (gain > best + 1e-9) {
      best = gain;
      expert.threshold = -(previous->high + bins[b].low) / 2;
    }
    for (size_t c = 0; c < samples.classes; ++c) {
      left[c] += weights[b * samples.classes + c];
      right[c] -= weights[b * samples.classes + c];
    }
    previous = &bins[b];
  }
  return best;
}

}  // namespace acclimate
