#include "acclimate/error.h"
#include "acclimate/forest.h"

namespace acclimate {
namespace {

bool is_cost(float value) { return value >= 1e-6f && value <= 1e4f; }

}  // namespace

void check(const Growth& growth) {
  require(growth.max_depth >= 1 && growth.max_depth <= kMaxDepth, "max_depth must be 1 to 32");
  require(growth.candidates >= 1 && growth.candidates <= 1000, "n_candidates must be 1 to 1000");
  require(growth.min_samples >= 2, "min_samples_split must be at least 2");
  require(growth.svm_samples >= 2, "svm_samples must be at least 2");
  require(is_cost(growth.svm_cost), "svm_cost must be from 1e-6 to 1e4");
  require(growth.patch_share > 0 && growth.patch_share <= 1,
          "patch_share must be above 0 and at most 1");
}

void check_tree_count(size_t trees) {
  require(trees >= 1 && trees <= kMaxTrees, "the number of trees must be 1 to 100,000");
}

void check(const Adaptation& adaptation) {
  require(adaptation.source_weight >= 0 && adaptation.source_weight <= 100,
          "source_weight must be from 0 to 100");
  require(is_cost(adaptation.node_cost), "node_cost must be from 1e-6 to 1e4");
  require(is_cost(adaptation.path_cost), "path_cost must be from 1e-6 to 1e4");
  require(adaptation.tree_share > 0 && adaptation.tree_share <= 1,
          "tree_share must be above 0 and at most 1");
}

}  // namespace acclimate
