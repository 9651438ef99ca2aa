#pragma once

#include "detector/bootstrap.h"

namespace acclimate {

/// Throws if a constant is out of range, or if `source` is a kit that the method cannot use.
void check(const Detector& source, const Adaptation& adaptation);

/// `limits` has one entry for each class.
LearntDetector adapt_detector(const Detector& source, const Footage& target,
                              const Adaptation& adaptation, const std::vector<Limits>& limits,
                              uint64_t seed, Job& job);

}  // namespace acclimate
