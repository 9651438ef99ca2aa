#pragma once

#include "experts/scoring.h"
#include "features/octaves.h"
#include "runtime/aligned.h"
#include "simd/kernels.h"

namespace acclimate {

inline Grid grid_of(const Window& window) {
  return {window.rows, window.cols, simd::kCellChannels, true};
}

/// A raster over an image, in whole cells.
struct Region {
  Placement placement;
  size_t cell_size = 8, rows = 0, cols = 0;
};

/// The HOG, LBP and colour cells of a region, which all its windows and experts share.
/// Only a few rows of anything but the finished bytes exist at a time.
class Cells {
 public:
  void compute(const Octaves& image, const Region& region);

  const uint8_t* data() const { return bytes_.data(); }

  /// Every window as a sample, numbered by its top-left cell.
  Features windows(const Window& window) const;
  void copy_window(const Window& window, size_t index, uint8_t* out) const;

 private:
  void prepare(const Octaves& image);
  void pool_block_row(size_t block_row);
  void normalise_between(size_t upper_row, size_t lower_row, std::vector<float>& norms) const;
  void describe_row(size_t row);
  float* histograms(size_t slot) { return histograms_[slot % 3].data(); }

  Region region_;
  size_t blocks_ = 0, stride_ = 0;
  Resampler luma_, colour_samplers_[Octaves::kChannels];
  Aligned<float> pixel_rows_[3], lower_, upper_, histograms_[3];
  Aligned<int32_t> orientations_, patterns_;
  std::vector<float> energies_[2], norms_above_, norms_below_, colours_[Octaves::kChannels];
  Aligned<uint8_t> bytes_;
};

}  // namespace acclimate
