#pragma once

#include "detector/window_set.h"

namespace acclimate {

/// Rounds an expert's weights to fewer levels, which pack into about 3 bits each. Its threshold
/// takes up what that changes in the mean score of `subset`.
void coarsen(Expert& expert, const Samples& samples, const Subset& subset);

/// The same for each split node, on the samples that reach it.
void coarsen(Tree& tree, const Samples& samples);

}  // namespace acclimate
