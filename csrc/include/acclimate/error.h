#pragma once

#include <stdexcept>
#include <string>

#include "acclimate/api.h"

namespace acclimate {

/// Bad input, a damaged model or a failed solve. The message names the cause.
class ACCLIMATE_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline void require(bool condition, const char* message) {
  if (!condition) throw Error(message);
}

}  // namespace acclimate
