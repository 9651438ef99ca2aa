#include "features/cells.h"

#include <algorithm>
#include <cmath>

namespace acclimate {
namespace {

/// Gradients weaker than about this many grey levels are not raised to full contrast.
constexpr float kNoiseLevel = 1;

}  // namespace

// Block row b lies between the centres of cell rows b - 1 and b, and adds to both. Cell row r has
// histogram slot r + 1, and the cells of a slot start at column 1.
void Cells::compute(const Octaves& image, const Region& region) {
  region_ = region;
  prepare(image);
  pool_block_row(0);
  for (size_t row = 0; row < region.rows; ++row) {
    pool_block_row(row + 1);
    simd::image().energies(histograms(row + 1) + simd::kHistogramBins, region.cols,
                           energies_[row % 2].data());
    std::swap(norms_above_, norms_below_);
    normalise_between(row == 0 ? 0 : row - 1, row, norms_below_);
    if (row > 0) describe_row(row - 1);
  }
  std::swap(norms_above_, norms_below_);
  normalise_between(region.rows - 1, region.rows - 1, norms_below_);
  describe_row(region.rows - 1);
}

void Cells::prepare(const Octaves& image) {
  const size_t cell = region_.cell_size, cols = region_.cols;
  blocks_ = round_up(cols + 1, 4);
  stride_ = round_up(blocks_ * cell, simd::kLanes);
  for (auto& row : pixel_rows_) row.assign(stride_ + 2, 0.f);
  for (auto* votes : {&lower_, &upper_}) votes->resize(cell * stride_);
  for (auto* votes : {&orientations_, &patterns_}) votes->resize(cell * stride_);
  for (auto& row : histograms_) row.assign((blocks_ + 1) * simd::kHistogramBins, 0.f);
  for (auto& row : energies_) row.resize(cols);
  for (auto* row : {&norms_above_, &norms_below_}) row->resize(cols + 1);
  const size_t byte_count = region_.rows * cols * simd::kCellChannels;
  with_room(bytes_, byte_count).resize(byte_count);

  const auto [left, top, step_x, step_y] = region_.placement;
  const auto size = static_cast<float>(cell);
  const float margin = size / 2 + 1;  // half a cell for the first block, a pixel for gradients
  luma_.aim(image, 0, {left - margin * step_x, top - margin * step_y, step_x, step_y},
            (cols + 1) * cell + 2);
  for (size_t y = 0; y < 2; ++y) luma_.read_row(y, pixel_rows_[y].data());
  for (size_t c = 0; c < Octaves::kChannels; ++c) {
    colour_samplers_[c].aim(image, c, {left, top, size * step_x, size * step_y}, cols);
    colours_[c].resize(cols);
  }
}

void Cells::pool_block_row(size_t block_row) {
  const simd::ImageKernels& kernels = simd::image();
  const auto votes_from = [&](size_t i) {
    return simd::Votes{&orientations_[i], &lower_[i], &upper_[i], &patterns_[i]};
  };
  for (size_t i = 0; i < region_.cell_size; ++i) {
    const size_t y = block_row * region_.cell_size + i;
    luma_.read_row(y + 2, pixel_rows_[(y + 2) % 3].data());
    const float* rows[3];
    for (size_t k = 0; k < 3; ++k) rows[k] = pixel_rows_[(y + k) % 3].data();
    kernels.vote(rows, stride_, votes_from(i * stride_));
  }
  std::fill_n(histograms(block_row + 1), histograms_[0].size(), 0.f);
  kernels.pool(votes_from(0), stride_, region_.cell_size, blocks_, histograms(block_row),
               histograms(block_row + 1));
}

void Cells::normalise_between(size_t upper_row, size_t lower_row, std::vector<float>& norms) const {
  const std::vector<float>&upper = energies_[upper_row % 2], &lower = energies_[lower_row % 2];
  const float noise = kNoiseLevel * static_cast<float>(region_.cell_size * region_.cell_size);
  const auto norm = [&](size_t a, size_t b) {
    return 1 / std::sqrt((upper[a] + lower[a]) + (upper[b] + lower[b]) + noise * noise);
  };
  const size_t last = region_.cols - 1;
  norms.front() = norm(0, 0);
  for (size_t x = 0; x < last; ++x) norms[x + 1] = norm(x, x + 1);
  norms.back() = norm(last, last);
}

void Cells::describe_row(size_t row) {
  for (size_t c = 0; c < Octaves::kChannels; ++c) {
    colour_samplers_[c].read_row(row, colours_[c].data());
  }
  const simd::CellRow cells{histograms(row + 1) + simd::kHistogramBins,
                            norms_above_.data(),
                            norms_below_.data(),
                            {colours_[0].data(), colours_[1].data(), colours_[2].data()},
                            region_.cols,
                            static_cast<float>(region_.cell_size * region_.cell_size)};
  simd::image().describe(cells, bytes_.data() + row * region_.cols * simd::kCellChannels);
}

Features Cells::windows(const Window& window) const {
  return {data(), nullptr, grid_of(window), simd::kCellChannels,
          region_.cols * simd::kCellChannels};
}

void Cells::copy_window(const Window& window, size_t index, uint8_t* out) const {
  for (size_t row = 0; row < window.rows; ++row, index += region_.cols) {
    out = std::copy_n(data() + index * simd::kCellChannels, window.cols * simd::kCellChannels, out);
  }
}

}  // namespace acclimate
