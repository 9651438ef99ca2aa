// For each of a box's four numbers t, with x the centred cells of a window:
//
//   minimise   1/2 |w - w_source|^2 + C/2 sum_k (w . x_k + b - t_k)^2
//
// by coordinate descent on the dual.

#include "detector/refinement.h"

#include "experts/svm.h"

namespace acclimate {
namespace {

/// C, for windows of a mean squared norm of 1.
constexpr float kCost = 0.3f;
constexpr size_t kEpochs = 3;

}  // namespace

std::vector<Expert> fit_refiners(const WindowSet& windows,
                                 const std::vector<Correction>& corrections,
                                 const std::vector<Expert>& source, Random random, Job& job) {
  const simd::LinearKernels& kernels = simd::linear();
  const Samples samples = windows.samples();
  const Features& features = samples.features;
  const Selector whole{0, 0, features.grid.rows, features.grid.cols, {}};
  const size_t size = features.grid.size(), count = windows.size();
  Subset order = samples.all();

  Aligned<float> row(size), centre(size);
  Correction means{};
  double spread = 0;
  for (const uint32_t k : order) {
    gather(whole, features, k, row.data());
    kernels.add_scaled(centre.data(), row.data(), 1.f / count, size);
    spread += kernels.dot(row.data(), row.data(), size) / count;
    for (size_t n = 0; n < means.size(); ++n) means[n] += corrections[k][n] / count;
  }
  spread -= kernels.dot(centre.data(), centre.data(), size);
  const auto ridge = static_cast<float>(std::max(spread, 1.0) / kCost);

  std::vector<Aligned<float>> weights(means.size(), Aligned<float>(size));
  for (size_t n = 0; n < source.size(); ++n) {
    for (size_t j = 0; j < size; ++j) weights[n][j] = source[n].scale * source[n].weights[j];
  }
  std::vector<Correction> duals(count);
  for (size_t epoch = 0; epoch < kEpochs; ++epoch) {
    job.poll();
    random.keep(order, count);
    for (const uint32_t k : order) {
      gather(whole, features, k, row.data());
      kernels.add_scaled(row.data(), centre.data(), -1, size);
      const float curvature = kernels.dot(row.data(), row.data(), size) + ridge;
      for (size_t n = 0; n < means.size(); ++n) {
        const float said = kernels.dot(weights[n].data(), row.data(), size) + means[n];
        const float step = (corrections[k][n] - said - ridge * duals[k][n]) / curvature;
        duals[k][n] += step;
        kernels.add_scaled(weights[n].data(), row.data(), step, size);
      }
    }
  }

  std::vector<Expert> refiners;
  for (size_t n = 0; n < means.size(); ++n) {
    Expert& refiner = refiners.emplace_back(make_expert(whole, features, weights[n].data()));
    const std::vector<float> said = project(refiner, samples, order);
    refiner.threshold = means[n] - std::accumulate(said.begin(), said.end(), 0.f) / count;
  }
  return refiners;
}

}  // namespace acclimate
