#pragma once

#include "acclimate/forest.h"

namespace acclimate {

/// Feature grids in memory: windows of cells as bytes, which may overlap in one map, or the rows of
/// a table as shorts. Sample i starts at element i * sample_stride of whichever pointer is set.
struct Features {
  const uint8_t* bytes = nullptr;
  const int16_t* shorts = nullptr;
  Grid grid;
  size_t sample_stride = 0, row_stride = 0;
};

/// Makes an expert ready for the rows of a table.
void spread_over_chunks(Expert& expert, const Grid& grid);

/// Writes psi . phi(v) for each of the samples. The threshold is left out.
void project(const Expert& expert, const Features& features, const uint32_t* samples, size_t count,
             float* out);

inline bool goes_right(const Expert& expert, float projection) {
  return projection + expert.threshold > 0;
}

/// Asks for the memory of phi(v), which a later gather then finds in the cache.
void prefetch(const Selector& selector, const Features& features, uint32_t sample);

/// Copies phi(v) of one sample.
void gather(const Selector& selector, const Features& features, uint32_t sample, float* out);

}  // namespace acclimate
