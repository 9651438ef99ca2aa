#include "scanning/pyramid.h"

#include <algorithm>
#include <cmath>

#include "acclimate/error.h"

namespace acclimate {
namespace {

constexpr double kLevelsPerOctave = 8;
/// An object may reach out of the image by this many cells.
constexpr float kOverhang = 0.5f;
/// The least of an object's height and width that the image must have room for.
constexpr float kLeastHeight = 0.9f, kLeastWidth = 0.6f;
/// On a window unlike any object, refiners can say anything.
constexpr Correction kMostCorrection{0.4f, 0.25f, 0.8f, 0.3f};

}  // namespace

float get_min_height(const ClassModel& model, float requested_height) {
  if (!(requested_height > 0)) return model.min_height;
  return std::min(std::max(requested_height, model.window.object_height / kMaxEnlargement),
                  model.min_height);
}

void plan_pyramid(const ClassModel& model, const Octaves& image, std::vector<Region>& levels,
                  float min_height) {
  const Window& window = model.window;
  const auto cell = static_cast<float>(window.cell_size);
  levels.clear();
  const double height_ratio = get_min_height(model, min_height) / model.min_height;
  const auto first_level =
      static_cast<int>(std::lround(kLevelsPerOctave * std::log2(height_ratio)));
  for (int level = first_level;; ++level) {
    const float step = model.min_height / window.object_height *
                       static_cast<float>(std::exp2(level / kLevelsPerOctave));
    const float width = static_cast<float>(image.width()) / step;
    const float height = static_cast<float>(image.height()) / step;
    if (height < kLeastHeight * window.object_height || width < kLeastWidth * window.object_width) {
      return;
    }
    require(level >= 0 || width * height <= static_cast<float>(kMaxEnlargedPixels),
            "the minimum object size would enlarge the image past 268 million pixels; "
            "raise it, or crop the image");
    const auto cells = [&](float size, float object, uint32_t window_cells) {
      const float travel = std::ceil((size - object) / cell + 2 * kOverhang);
      return window_cells + static_cast<size_t>(std::fmax(travel, 0.f));
    };
    const size_t rows = cells(height, window.object_height, window.rows);
    const size_t cols = cells(width, window.object_width, window.cols);
    const float left = (width - static_cast<float>(cols) * cell) / 2 * step;
    const float top = (height - static_cast<float>(rows) * cell) / 2 * step;
    levels.push_back({{left, top, step, step}, window.cell_size, rows, cols});
  }
}

Box object_box(const Window& window, const Region& level, size_t index) {
  const float step = level.placement.step_y;
  const float half_cell = step * static_cast<float>(window.cell_size) / 2;
  const float x = level.placement.left + half_cell * (2 * (index % level.cols) + window.cols);
  const float y = level.placement.top + half_cell * (2 * (index / level.cols) + window.rows);
  const float half_width = step * window.object_width / 2;
  const float half_height = step * window.object_height / 2;
  return {x - half_width, y - half_height, x + half_width, y + half_height};
}

Box refined_box(const ClassModel& model, const Region& level, const Cells& cells, uint32_t index) {
  Correction by{};
  for (size_t n = 0; n < model.refiners.size(); ++n) {
    project(model.refiners[n], cells.windows(model.window), &index, 1, &by[n]);
    by[n] =
        std::clamp(by[n] + model.refiners[n].threshold, -kMostCorrection[n], kMostCorrection[n]);
  }
  const Box box = object_box(model.window, level, index);
  const float x = box.left + (0.5f + by[0]) * box.width();
  const float y = box.top + (0.5f + by[1]) * box.height();
  const float half_width = std::exp(by[2]) * box.width() / 2;
  const float half_height = std::exp(by[3]) * box.height() / 2;
  return {x - half_width, y - half_height, x + half_width, y + half_height};
}

}  // namespace acclimate
