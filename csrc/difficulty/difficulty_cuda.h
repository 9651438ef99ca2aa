#pragma once

#include "acclimate/difficulty.h"

namespace acclimate {

struct CudaLaunch {
  int device;
  void* stream;
  /// tiles::workspace_bytes of device memory.
  void* workspace;
  /// Whether to wait for the stream, and throw on bad input. Otherwise that gives NaN.
  bool check;
};

/// `difficulty` for lists and results in device memory. The boxes are aligned to 16 bytes.
template <class Number>
void difficulty_cuda(const BoxLists<Number>& lists, double* out, const CudaLaunch& launch);

}  // namespace acclimate
