#pragma once

#include "acclimate/classifier.h"
#include "acclimate/detector.h"

namespace acclimate {

/// Each throws unless the model can run and adapt without reading out of bounds or looping.
void validate(const Classifier& classifier);
void validate(const Detector& detector);

}  // namespace acclimate
