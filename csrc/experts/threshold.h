#pragma once

#include "experts/samples.h"

namespace acclimate {

/// Sets tau to the cut of highest information gain over all classes, and returns that gain.
/// It is 0 where no cut separates anything.
double choose_threshold(Expert& expert, const Samples& samples, const Subset& subset);

}  // namespace acclimate
