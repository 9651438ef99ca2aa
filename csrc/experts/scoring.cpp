#include "experts/scoring.h"

#include <algorithm>

#include "simd/kernels.h"

namespace acclimate {
namespace {

size_t corner(const Selector& selector, const Grid& grid, size_t row_stride) {
  return selector.top * row_stride + size_t{selector.left} * grid.channels;
}

/// Calls visit(first, count) for each stretch of a sample that the selector takes, in order.
template <class Visit>
void for_each_run(const Selector& selector, const Grid& grid, size_t row_stride,
                  const Visit& visit) {
  for (const uint32_t column : selector.columns) visit(column, 1);
  for (size_t row = 0; row < selector.rows; ++row) {
    visit(corner(selector, grid, row_stride) + row * row_stride,
          size_t{selector.cols} * grid.channels);
  }
}

}  // namespace

void spread_over_chunks(Expert& expert, const Grid& grid) {
  const int8_t* weight = expert.weights.data();
  for_each_run(expert.selector, grid, grid.row_size(), [&](size_t first, size_t count) {
    for (size_t column = first; column < first + count; ++column) {
      const size_t lane = column % simd::kChunk;
      if (expert.chunk_starts.empty() || expert.chunk_starts.back() != column - lane) {
        expert.chunk_starts.push_back(static_cast<uint32_t>(column - lane));
        expert.chunk_weights.resize(expert.chunk_weights.size() + simd::kChunk);
      }
      *(expert.chunk_weights.end() - simd::kChunk + lane) = *weight++;
    }
  });
}

void project(const Expert& expert, const Features& features, const uint32_t* samples, size_t count,
             float* out) {
  const Selector& selector = expert.selector;
  if (features.bytes != nullptr) {
    const size_t run = size_t{selector.cols} * features.grid.channels;
    simd::linear().dot_bytes(
        features.bytes + corner(selector, features.grid, features.row_stride),
        {samples, count, features.sample_stride, features.row_stride, selector.rows, run},
        expert.weights.data(), out);
  } else {
    const std::vector<uint32_t>& starts = expert.chunk_starts;
    simd::linear().dot_shorts(
        features.shorts, {samples, count, features.sample_stride, starts.data(), starts.size()},
        expert.chunk_weights.data(), out);
  }
  for (size_t i = 0; i < count; ++i) out[i] *= expert.scale;
}

void prefetch(const Selector& selector, const Features& features, uint32_t sample) {
  const auto fetch_from = [&](const auto* values) {
    values += sample * features.sample_stride;
    const size_t line = 64 / sizeof *values, run = size_t{selector.cols} * features.grid.channels;
    for (size_t i = 0; i < selector.columns.size(); i += 8) {
      __builtin_prefetch(values + selector.columns[i]);
    }
    values += corner(selector, features.grid, features.row_stride);
    for (size_t row = 0; row < selector.rows; ++row) {
      for (size_t i = 0; i < run; i += line)
        __builtin_prefetch(values + row * features.row_stride + i);
    }
  };
  features.bytes != nullptr ? fetch_from(features.bytes) : fetch_from(features.shorts);
}

void gather(const Selector& selector, const Features& features, uint32_t sample, float* out) {
  const auto copy_from = [&](const auto* values) {
    values += sample * features.sample_stride;
    for_each_run(selector, features.grid, features.row_stride, [&](size_t first, size_t count) {
      out = std::copy_n(values + first, count, out);
    });
  };
  features.bytes != nullptr ? copy_from(features.bytes) : copy_from(features.shorts);
}

}  // namespace acclimate
