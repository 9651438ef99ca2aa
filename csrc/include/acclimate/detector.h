#pragma once

#include <memory>
#include <optional>
#include <string>

#include "acclimate/forest.h"
#include "acclimate/job.h"

namespace acclimate {

constexpr size_t kMaxImageSide = 32768;
/// Limits on lowering a class's min_height: the enlargement of the image, and its pixels then.
constexpr float kMaxEnlargement = 8;
constexpr size_t kMaxEnlargedPixels = size_t{1} << 28;

enum class PixelFormat { kRgb, kBgr, kGrey };

/// The caller's 8-bit pixels, from the top-left one.
struct Image {
  const uint8_t* pixels = nullptr;
  size_t width = 0, height = 0;
  /// The bytes from one row to the next. It is negative if rows are stored bottom first.
  ptrdiff_t stride = 0;
  PixelFormat format = PixelFormat::kRgb;
};

/// In 0-based, continuous pixels.
struct Box {
  float left = 0, top = 0, right = 0, bottom = 0;

  float width() const { return right - left; }
  float height() const { return bottom - top; }
  float area() const { return width() * height(); }
};

struct Detection {
  Box box;
  float score = 0;
  uint32_t label = 0;
};

/// A grid of square cells, with the object in its middle. Sizes are in pixels of a pyramid level.
struct Window {
  uint32_t cell_size = 8, rows = 16, cols = 8;
  float object_width = 41, object_height = 100;
};

/// Finds one class.
struct ClassModel {
  std::string name;
  Window window;
  /// The height in the image of the smallest object that is looked for.
  float min_height = 100;
  /// Its class 1 is the object, and class 0 the background.
  Forest forest;
  /// The soft cascade: a window is dropped after tree t if its posteriors sum to less than this.
  std::vector<float> cascade;
  /// None, or four linear maps from a window's cells to its object's box: the shift across and
  /// down, in widths and heights, and the logarithms of the change in width and height.
  std::vector<Expert> refiners = {};
};

/// The values of a high-bit-depth image that map linearly to 0 and 255. low < high.
struct PixelRange {
  double low = 0, high = 255;
};

struct Detector {
  std::vector<ClassModel> classes;
  /// A kit has no experts' weights, leaves or cascade. It cannot detect until it is adapted.
  bool is_kit = false;
  /// If set, the caller converts high-bit-depth frames to an Image with this range. The library
  /// only stores it, and passes it on to kits and adapted detectors.
  std::optional<PixelRange> pixel_range = {};
};

/// The height of the smallest object that a scan for objects from `requested_height` looks for.
/// It is at most model.min_height, which is also the result for a `requested_height` of 0.
ACCLIMATE_API float get_min_height(const ClassModel& model, float requested_height);

/// Only what Path-Adapt reads.
ACCLIMATE_API Detector make_kit(Detector detector);

/// Path-Adapt for a kit, which allows no other, and else Blend-Adapt.
inline Method default_method(const Detector& detector) {
  return detector.is_kit ? Method::kPath : Method::kBlend;
}

/// The working memory of detection, kept between frames. A Detector serves many threads, each
/// with a Scanner of its own.
class ACCLIMATE_API Scanner {
 public:
  Scanner();
  ~Scanner();

  /// Detections by falling score, clipped to the image. They last until the next call.
  /// With a job of one thread, only the first frame of a size allocates, for each detector.
  /// A `min_height` above 0 adds enlarged pyramid levels, down to get_min_height of each class.
  const std::vector<Detection>& detect(const Detector& detector, const Image& image, Job& job,
                                       float min_height = 0);

 private:
  struct Memory;
  std::unique_ptr<Memory> memory_;
};

}  // namespace acclimate
