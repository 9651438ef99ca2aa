// Watches every allocation that the test program and the library make, and fails some.
#pragma once

#include <atomic>
#include <cstddef>

struct Heap {
  std::atomic<ptrdiff_t> live{0}, peak{0}, allocations{0};
  /// The allocation that brings this to 0 fails.
  std::atomic<ptrdiff_t> countdown{-1};

  /// Starts a new peak, and returns the bytes that are live now.
  ptrdiff_t mark() { return peak = live.load(); }
};

extern Heap heap;
