#pragma once

#include <cstddef>
#include <cstdint>

// Kernels are compiled once for each instruction set. They use no inline function or template of
// another header, as the linker could hand its AVX copy to a CPU without AVX.
//
// Every level gives the same bits: byte sums are exact, float sums always run in 16 lanes, and
// nothing is fused.

namespace acclimate::simd {

/// Float buffers that kernels read whole are padded to a multiple of this.
constexpr size_t kLanes = 16;

constexpr size_t kOrientations = 16;
constexpr size_t kPatterns = 32;
constexpr size_t kHistogramBins = kOrientations + kPatterns;
constexpr size_t kCellChannels = 64;
constexpr size_t kMaxCell = 16;

/// One rectangle in each of many samples. All strides count elements.
struct Patches {
  const uint32_t* samples;
  size_t count;
  size_t sample_stride, row_stride;
  size_t rows, run;
};

/// A table's rows are read in aligned chunks of this many 16-bit features.
constexpr size_t kChunk = 32;

/// The same chunks of each of many rows.
struct Chunks {
  const uint32_t* samples;
  size_t count, sample_stride;
  const uint32_t* starts;
  size_t chunks;
};

/// How each column of a table is standardised.
struct Scaling {
  const double *offsets, *scales;
  size_t count;
};

/// What each pixel of a row adds to its cells' histograms.
struct Votes {
  int32_t* orientation;  // the lower of the two bins that share the gradient
  float *lower, *upper;
  int32_t* pattern;  // the 8 comparisons of the local binary pattern
};

/// One row of cells, ready to be turned into bytes.
struct CellRow {
  const float* histograms;
  const float *norms_above, *norms_below;  // of the 2 x 2 blocks: one more than there are cells
  const float* colours[3];
  size_t count;
  float area;
};

struct LinearKernels {
  float (*dot)(const float* a, const float* b, size_t padded_size);
  void (*add_scaled)(float* sum, const float* term, float factor, size_t padded_size);
  /// `run` is a multiple of kCellChannels, and no feature is above 127.
  void (*dot_bytes)(const uint8_t* features, const Patches&, const int8_t* weights, float* out);
  void (*dot_shorts)(const int16_t* features, const Chunks&, const int8_t* weights, float* out);
  /// One row in 256ths of a standard deviation. Beyond 8 deviations each doubling adds 8 more,
  /// which keeps outliers in order and in range. False if a value is not finite.
  bool (*quantise_floats)(const float* row, const Scaling&, int16_t* out);
  bool (*quantise_doubles)(const double* row, const Scaling&, int16_t* out);
};

struct ImageKernels {
  /// For RGB, BGR and grey pixels.
  void (*split_colours[3])(const uint8_t* pixels, size_t count, uint8_t* const planes[3]);
  void (*halve)(const uint8_t* upper, const uint8_t* lower, size_t count, uint8_t* out);
  void (*blend)(const uint8_t* upper, const uint8_t* lower, float share, size_t count, float* out);
  /// Each of the three rows starts one pixel left of the first output.
  void (*vote)(const float* const rows[3], size_t padded_count, const Votes& out);
  /// Spreads `cell` rows of votes over the cells above and below. `blocks` is a multiple of 4.
  void (*pool)(const Votes& votes, size_t stride, size_t cell, size_t blocks, float* above,
               float* below);
  void (*energies)(const float* histograms, size_t count, float* out);
  void (*describe)(const CellRow& row, uint8_t* out);
};

struct BoxSums {
  double area, count;
};

/// Boxes `first` to `end` - 1. `ends` and `out` start at the image that owns the first.
template <class Number>
struct BoxSpan {
  const Number *boxes, *scores;
  Number threshold;
  size_t first, end;
  const int64_t* ends;
  double* out;
};

/// Each scores the images that end within the span, from the span's boxes alone. `head` gets the
/// sums of the first of those, and `tail` those of the boxes after the last. False on bad input.
struct BoxKernels {
  bool (*of_floats)(const BoxSpan<float>&, BoxSums& head, BoxSums& tail);
  bool (*of_doubles)(const BoxSpan<double>&, BoxSums& head, BoxSums& tail);
};

const BoxKernels& boxes();
const LinearKernels& linear();
const ImageKernels& image();

/// The level in use: the best that the CPU has, or the one that ACCLIMATE_SIMD names.
const char* level();
/// The names of the levels that this CPU can run, with null after the last.
const char* supported_level(size_t index);

}  // namespace acclimate::simd
