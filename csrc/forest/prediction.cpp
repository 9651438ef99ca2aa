#include <algorithm>
#include <numeric>

#include "forest/routing.h"
#include "forest/table.h"

namespace acclimate {
namespace {

/// Rows are predicted in blocks of about this many features, which stay in the cache.
constexpr size_t kBlockFeatures = 1 << 18;

}  // namespace

void predict(const Classifier& classifier, const Table& table, double* out, Job& job) {
  const Forest& forest = classifier.forest;
  check_columns(forest.grid, table);
  const size_t block = std::clamp<size_t>(kBlockFeatures / table.cols, 16, 1024);
  std::vector<StandardRows> buffers(job.threads(), StandardRows(classifier));

  job.for_each((table.rows + block - 1) / block, [&](size_t index, size_t worker) {
    const size_t first = index * block, count = std::min(block, table.rows - first);
    buffers[worker].resize(count);
    for (size_t i = 0; i < count; ++i) buffers[worker].set(i, table, first + i);
    const Features features = buffers[worker].features();
    std::vector<uint32_t> rows(count);
    std::iota(rows.begin(), rows.end(), 0);

    const size_t classes = forest.classes;
    double* sums = out + first * classes;
    std::fill_n(sums, count * classes, 0.0);
    Router router;
    for (const Tree& tree : forest.trees) {
      router.route(tree, features, rows, [&](const Node& leaf, const uint32_t* arrived, size_t n) {
        for (size_t i = 0; i < n; ++i) {
          for (size_t c = 0; c < classes; ++c) sums[arrived[i] * classes + c] += leaf.posterior[c];
        }
      });
    }
    for (double* row = sums; row < sums + count * classes; row += classes) {
      const double mass = std::accumulate(row, row + classes, 0.0);
      for (size_t c = 0; c < classes; ++c) row[c] /= mass;
    }
  });
}

}  // namespace acclimate
