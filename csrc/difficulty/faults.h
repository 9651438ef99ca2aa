#pragma once

#include <string>

#include "acclimate/error.h"

namespace acclimate {

constexpr const char* kBadEnds = "offsets must start at 0 and end at the number of boxes";
constexpr const char* kBadOrder = "offsets must not decrease";

[[noreturn]] inline void refuse_box(size_t index) {
  throw Error("box " + std::to_string(index) +
              " is inverted or not finite, or its score is NaN; boxes are xyxy");
}

}  // namespace acclimate
