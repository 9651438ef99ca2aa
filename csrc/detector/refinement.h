#pragma once

#include "detector/objects.h"

namespace acclimate {

/// Fits ClassModel::refiners by ridge regression, drawn towards the `source` ones if there are any.
/// `corrections` holds what they should say for each window.
std::vector<Expert> fit_refiners(const WindowSet& windows,
                                 const std::vector<Correction>& corrections,
                                 const std::vector<Expert>& source, Random random, Job& job);

}  // namespace acclimate
