#pragma once

#include <string>

#include "acclimate/forest.h"
#include "acclimate/job.h"

namespace acclimate {

/// The caller's row-major table of numbers, which must be finite. One of the pointers is set.
struct Table {
  const float* floats = nullptr;
  const double* doubles = nullptr;
  size_t rows = 0, cols = 0;
};

struct LabelledTable {
  Table table;
  /// For each row: its class, counted from 0, and a weight that is not negative. A weight of
  /// 2 equals a repeated row. Weights whose mean is under 1 are scaled up to it.
  std::vector<uint32_t> labels;
  std::vector<double> weights;
};

/// A forest over rows of a table. Experts see (x - offset) * scale.
struct Classifier {
  Forest forest;
  std::vector<double> offsets, scales;
  /// Stored with the model and never read by the core.
  std::string metadata;
};

struct ClassifierTraining {
  Grid grid;
  uint32_t classes = 2, trees = 100;
  Growth growth;
  /// Try more than `growth.candidates` selectors in a table that is both wide and long.
  bool widen_search = false;
};

/// Writes the mean posterior of each row to `out`, which has room for rows x classes.
ACCLIMATE_API void predict(const Classifier& classifier, const Table& table, double* out, Job& job);

ACCLIMATE_API Classifier train_classifier(const LabelledTable& data,
                                          const ClassifierTraining& settings, uint64_t seed,
                                          Job& job);

ACCLIMATE_API Classifier adapt_classifier(const Classifier& source, const LabelledTable& target,
                                          const Adaptation& adaptation, uint64_t seed, Job& job);

}  // namespace acclimate
