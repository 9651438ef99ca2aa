#pragma once

#include <vector>

#include "acclimate/detector.h"

namespace acclimate {

struct Plane {
  std::vector<uint8_t> pixels;
  size_t width = 0, height = 0;

  const uint8_t* row(size_t y) const { return pixels.data() + y * width; }
  uint8_t* row(size_t y) { return pixels.data() + y * width; }
};

/// Throws unless the image's size, stride and format are sound.
void check(const Image& image);

/// An image as luma and two chroma planes, each halved again and again. Chroma is read only once
/// for each cell, so it starts at half size.
class Octaves {
 public:
  static constexpr size_t kChannels = 3, kCount = 16;
  static constexpr size_t first_octave(size_t channel) { return channel == 0 ? 0 : 1; }

  void assign(const Image& image);

  /// Calls fill(plane) on each channel's largest plane, and derives the others.
  template <class Fill>
  void assign(size_t width, size_t height, const Fill& fill) {
    resize(width, height);
    for (size_t c = 0; c < kChannels; ++c) fill(planes_[c][first_octave(c)]);
    descend();
  }

  size_t width() const { return planes_[0][0].width; }
  size_t height() const { return planes_[0][0].height; }
  const Plane& plane(size_t channel, size_t octave) const { return planes_[channel][octave]; }

 private:
  void resize(size_t width, size_t height);
  void descend();

  Plane planes_[kChannels][kCount];
  std::vector<uint8_t> chroma_rows_;
};

/// Where a raster lies in the image: its top-left corner, and the image pixels that one of its own
/// spans. A negative `step_x` mirrors it.
struct Placement {
  float left = 0, top = 0, step_x = 1, step_y = 1;
};

/// Reads a raster out of one channel, a row at a time. Beyond the image, its edge repeats.
class Resampler {
 public:
  void aim(const Octaves& image, size_t channel, const Placement& placement, size_t width);
  void read_row(size_t y, float* out);

 private:
  const Plane* plane_ = nullptr;
  float top_ = 0, step_y_ = 1;
  size_t first_column_ = 0, column_count_ = 0;
  std::vector<uint32_t> columns_;
  std::vector<float> shares_, blended_;
};

}  // namespace acclimate
