#pragma once

#include "acclimate/detector_training.h"
#include "features/octaves.h"

namespace acclimate {

/// Labelled frames as learning reads them.
struct Footage {
  const std::vector<std::vector<Annotation>>& annotations;
  /// Called from several threads at once.
  std::function<void(size_t index, Octaves& out, Job& job)> load;
};

/// Throws unless every box is sound and every label is below `classes`.
void check(const std::vector<Annotation>& annotations, size_t classes);

/// Checks the annotations. `frames` must outlive the result.
Footage footage_of(const Frames& frames, size_t classes);

}  // namespace acclimate
