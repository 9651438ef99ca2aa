#pragma once

#include "acclimate/classifier.h"

namespace acclimate {

/// Sets the offsets and scales that centre each column of `rows` and give it unit spread, leaving
/// wild values out of account. The cells of a grid share one scale for each channel, so that a
/// corner that is nearly always blank is not blown up. `rows` is in no meaningful order.
void fit_scaling(Classifier& classifier, const Table& table, const std::vector<uint32_t>& rows);

}  // namespace acclimate
