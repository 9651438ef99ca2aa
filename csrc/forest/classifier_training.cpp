#include <cmath>

#include "acclimate/error.h"
#include "adaptation/adaptation.h"
#include "forest/distinct_rows.h"
#include "forest/growing.h"
#include "forest/scaling.h"
#include "forest/table.h"

namespace acclimate {
namespace {

/// More tries find the telling columns of a wide table, but overfit a short one.
constexpr size_t kSideForEachCandidate = 256, kMostCandidates = 8;

void check(const LabelledTable& data, const Grid& grid, uint32_t classes) {
  check_columns(grid, data.table);
  const size_t rows = data.table.rows;
  require(data.table.cols > 0, "X has no columns");
  require(rows <= UINT32_MAX, "X has more than 4,294,967,295 rows");
  require(data.labels.size() == rows && data.weights.size() == rows,
          "there must be one label and one weight for each row");
  for (const uint32_t label : data.labels) require(label < classes, "a label is out of range");
  for (const double weight : data.weights) {
    require(weight >= 0, "sample weights must be finite and not negative");
  }
  require(std::isfinite(total(data.weights)), "sample weights must have a finite sum");
  require(total(data.weights) > 0, "every sample weight is zero");
  // The other rows are checked as they are read.
  for (size_t row = 0; row < rows; ++row) {
    if (data.weights[row] == 0) check_finite(data.table, row);
  }
}

/// Owns the standardised rows that `samples` points to.
struct TableSamples {
  TableSamples(const Classifier& classifier, const Table& table, const DistinctRows& distinct)
      : rows(classifier) {
    rows.resize(distinct.rows.size());
    for (size_t i = 0; i < distinct.rows.size(); ++i) rows.set(i, table, distinct.rows[i]);
    samples = {rows.features(), distinct.labels, distinct.weights, classifier.forest.classes};
  }

  StandardRows rows;
  Samples samples;
};

}  // namespace

Classifier train_classifier(const LabelledTable& data, const ClassifierTraining& settings,
                            uint64_t seed, Job& job) {
  check(data, settings.grid, settings.classes);
  check(settings.growth);
  check_tree_count(settings.trees);
  const DistinctRows distinct = distinct_rows(data);
  Growth growth = settings.growth;
  if (settings.widen_search) {
    const size_t affordable =
        std::min(distinct.rows.size(), data.table.cols) / kSideForEachCandidate;
    growth.candidates =
        std::max<uint32_t>(growth.candidates, std::min(affordable, kMostCandidates));
  }
  Classifier classifier;
  classifier.forest = {settings.grid, settings.classes, growth, {}};
  fit_scaling(classifier, data.table, distinct.rows);
  const TableSamples table(classifier, data.table, distinct);
  job.begin("Growing trees");
  add_trees(classifier.forest, settings.trees, growing(Random(seed)), {table.samples, growth, job});
  return classifier;
}

Classifier adapt_classifier(const Classifier& source, const LabelledTable& target,
                            const Adaptation& adaptation, uint64_t seed, Job& job) {
  const Forest& forest = source.forest;
  check(target, forest.grid, forest.classes);
  const TableSamples table(source, target.table, distinct_rows(target));
  job.begin("Adapting trees");
  // A stream of its own, or new trees would draw the same selectors as the source's did.
  const Random random = Random(seed).stream(kMaxTrees);
  const size_t trees = forest.trees.size();
  Forest adapted{forest.grid, forest.classes, forest.growth, {}};
  add_trees(adapted, trees, adapting(forest, trees, table.samples, adaptation, random),
            {table.samples, forest.growth, job});
  return {std::move(adapted), source.offsets, source.scales, source.metadata};
}

}  // namespace acclimate
