#include "features/octaves.h"

#include <algorithm>
#include <cmath>

#include "acclimate/error.h"
#include "runtime/aligned.h"
#include "simd/kernels.h"

namespace acclimate {
namespace {

void halve(const uint8_t* upper, const uint8_t* lower, size_t width, uint8_t* out) {
  simd::image().halve(upper, lower, width / 2, out);
  if (const size_t last = width - 1; last % 2 == 0) {
    out[last / 2] = static_cast<uint8_t>((upper[last] + lower[last] + 1) / 2);
  }
}

/// The pixel at or before the centre of raster pixel `index`, and the share of the next one.
std::pair<size_t, float> locate(float origin, float step, size_t index, size_t size) {
  const float centre = origin + step * (static_cast<float>(index) + 0.5f) - 0.5f;
  const float inside = std::clamp(centre, 0.f, static_cast<float>(size - 1));
  const auto pixel = static_cast<uint32_t>(inside);
  return {pixel, inside - static_cast<float>(pixel)};
}

}  // namespace

void check(const Image& image) {
  require(image.pixels != nullptr && image.width > 0 && image.height > 0, "the image is empty");
  require(image.width <= kMaxImageSide && image.height <= kMaxImageSide,
          "the image is more than 32,768 pixels on a side");
  require(image.format >= PixelFormat::kRgb && image.format <= PixelFormat::kGrey,
          "the image's pixel format is unknown");
  const auto row =
      static_cast<ptrdiff_t>(image.width) * (image.format == PixelFormat::kGrey ? 1 : 3);
  require(image.stride >= row || image.stride <= -row,
          "the image's stride is less than the bytes in a row");
}

void Octaves::assign(const Image& image) {
  check(image);
  const size_t width = image.width;
  resize(width, image.height);
  with_room(chroma_rows_, 4 * width).resize(4 * width);
  const auto chroma = [&](size_t c, size_t y) {
    return &chroma_rows_[(2 * c - 2 + y % 2) * width];
  };
  const auto split = simd::image().split_colours[static_cast<size_t>(image.format)];
  for (size_t y = 0; y < image.height; ++y) {
    uint8_t* const rows[kChannels] = {planes_[0][0].row(y), chroma(1, y), chroma(2, y)};
    split(image.pixels + static_cast<ptrdiff_t>(y) * image.stride, width, rows);
    if (y % 2 == 0 && y + 1 < image.height) continue;
    for (size_t c = 1; c < kChannels; ++c)
      halve(chroma(c, 0), rows[c], width, planes_[c][1].row(y / 2));
  }
  descend();
}

void Octaves::resize(size_t width, size_t height) {
  for (size_t octave = 0; octave < kCount; ++octave) {
    for (size_t c = 0; c < kChannels; ++c) {
      if (octave < first_octave(c)) continue;
      Plane& plane = planes_[c][octave];
      with_room(plane.pixels, width * height).resize(width * height);
      plane.width = width;
      plane.height = height;
    }
    width = (width + 1) / 2;
    height = (height + 1) / 2;
  }
}

void Octaves::descend() {
  for (size_t c = 0; c < kChannels; ++c) {
    for (size_t octave = first_octave(c) + 1; octave < kCount; ++octave) {
      const Plane& whole = planes_[c][octave - 1];
      Plane& half = planes_[c][octave];
      for (size_t y = 0; y < half.height; ++y) {
        const uint8_t* lower = whole.row(std::min(2 * y + 1, whole.height - 1));
        halve(whole.row(2 * y), lower, whole.width, half.row(y));
      }
    }
  }
}

void Resampler::aim(const Octaves& image, size_t channel, const Placement& placement,
                    size_t width) {
  // The octave that leaves a step from 1 to 2, so that bilinear sampling skips no pixel.
  const int octave = std::clamp<int>(std::ilogb(placement.step_y * 1.001f),
                                     Octaves::first_octave(channel), Octaves::kCount - 1);
  const float shrink = std::ldexp(1.f, -octave);
  plane_ = &image.plane(channel, octave);
  top_ = placement.top * shrink;
  step_y_ = placement.step_y * shrink;

  columns_.resize(width);
  shares_.resize(width);
  for (size_t x = 0; x < width; ++x) {
    const auto [column, share] =
        locate(placement.left * shrink, placement.step_x * shrink, x, plane_->width);
    columns_[x] = static_cast<uint32_t>(column);
    shares_[x] = share;
  }
  const auto [first, last] = std::minmax(columns_.front(), columns_.back());
  first_column_ = first;
  column_count_ = std::min<size_t>(last + 2, plane_->width) - first;
  blended_.assign(plane_->width + 1, 0.f);
}

void Resampler::read_row(size_t y, float* out) {
  const auto [row, share] = locate(top_, step_y_, y, plane_->height);
  const uint8_t* upper = plane_->row(row) + first_column_;
  const uint8_t* lower = plane_->row(std::min(row + 1, plane_->height - 1)) + first_column_;
  simd::image().blend(upper, lower, share, column_count_, blended_.data() + first_column_);
  for (size_t x = 0; x < columns_.size(); ++x) {
    const float* pair = blended_.data() + columns_[x];
    out[x] = pair[0] + shares_[x] * (pair[1] - pair[0]);
  }
}

}  // namespace acclimate
