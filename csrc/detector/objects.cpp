#include "detector/objects.h"

#include <algorithm>
#include <cmath>

namespace acclimate {
namespace {

constexpr float kLongSide = 100, kLeastSide = 16, kMostElongated = 6;
constexpr float kSmallestCell = 4, kLargestCell = 8;
/// Cells of surroundings across a window, both sides together.
constexpr float kContextCells = 3.5f;
constexpr float kMostEnlargement = 1.5f;
constexpr float kShiftCells = 0.5f, kScaleChange = 0.045f, kStretch = 0.12f;

template <class Measure>
float quantile(const std::vector<Object>& objects, double share, const Measure& measure) {
  std::vector<float> values;
  for (const Object& object : objects) values.push_back(measure(object.box));
  const auto chosen = values.begin() + static_cast<ptrdiff_t>(share * values.size());
  std::nth_element(values.begin(), chosen, values.end());
  return *chosen;
}

/// The height under which a tenth of the objects are.
float small_height(const std::vector<Object>& objects) {
  return quantile(objects, 0.1, [](const Box& box) { return box.height(); });
}

Region region_around(const Box& box, const Window& window, bool mirrored, float looseness,
                     Random& random) {
  Region region = region_of(window, {});
  const float step =
      box.height() / window.object_height * (1 + random.within(looseness * kScaleChange));
  const float cell = step * static_cast<float>(window.cell_size);
  const float x = (box.left + box.right) / 2 + cell * random.within(looseness * kShiftCells);
  const float y = (box.top + box.bottom) / 2 + cell * random.within(looseness * kShiftCells);
  const float across = (mirrored ? -1 : 1) * (1 + random.within(kStretch));
  region.placement = {x - across * cell * region.cols / 2, y - cell * region.rows / 2,
                      across * step, step};
  return region;
}

Correction correction(const Box& box, const Window& window, const Region& region) {
  const auto [left, top, step_x, step_y] = region.placement;
  const float half_cell = static_cast<float>(window.cell_size) / 2;
  const float x = ((box.left + box.right) / 2 - left) / step_x - half_cell * region.cols;
  const float y = ((box.top + box.bottom) / 2 - top) / step_y - half_cell * region.rows;
  return {x / window.object_width, y / window.object_height,
          std::log(box.width() / std::abs(step_x) / window.object_width),
          std::log(box.height() / step_y / window.object_height)};
}

}  // namespace

std::vector<Object> objects_of(const Footage& frames, uint32_t label) {
  std::vector<Object> objects;
  for (size_t frame = 0; frame < frames.annotations.size(); ++frame) {
    for (const Annotation& annotation : frames.annotations[frame]) {
      if (annotation.label == label && !annotation.ignored)
        objects.push_back({frame, annotation.box});
    }
  }
  return objects;
}

Window fit_window(const std::vector<Object>& objects) {
  const float aspect =
      std::clamp(quantile(objects, 0.5, [](const Box& box) { return box.width() / box.height(); }),
                 1 / kMostElongated, kMostElongated);
  // The area of a person's window bounds the cost of a squarer one.
  const float tallest = std::min(kLongSide / std::max(aspect, 1.f), std::sqrt(5000 / aspect));
  const float height = std::round(std::clamp(small_height(objects), kLeastSide, tallest));
  const float width = aspect * height;
  const float cell =
      std::clamp(std::round(std::sqrt(width * height) / 8), kSmallestCell, kLargestCell);
  const auto cells = [&](float side) {
    return static_cast<uint32_t>(std::lround(side / cell + kContextCells));
  };
  return {static_cast<uint32_t>(cell), cells(height), cells(width), width, height};
}

void fit_scale(ClassModel& model, const std::vector<Object>& objects) {
  Window& window = model.window;
  const float least = quantile(objects, 0.02, [](const Box& box) { return box.height(); });
  const Window natural = fit_window(objects);
  const float larger = std::min(least, natural.object_height);
  model.min_height = std::clamp(small_height(objects), window.object_height / 2,
                                std::max(model.min_height, larger));

  const auto old_cell = static_cast<float>(window.cell_size);
  const float wanted = std::round(old_cell * model.min_height / window.object_height);
  const float cell = std::max(std::min(wanted, kLargestCell), old_cell);
  window.cell_size = static_cast<uint32_t>(cell);
  window.object_height *= cell / old_cell;
  window.object_width =
      std::min(window.object_height * natural.object_width / natural.object_height,
               cell * static_cast<float>(window.cols));
}

BoxCount drop_small(std::vector<Object>& objects, float min_height) {
  const size_t before = objects.size();
  const auto is_small = [&](const Object& o) {
    return o.box.height() * kMostEnlargement < min_height;
  };
  objects.erase(std::remove_if(objects.begin(), objects.end(), is_small), objects.end());
  return {objects.size(), before - objects.size()};
}

Views views_of(const std::vector<Object>& objects, const Window& window, size_t count,
               float looseness, Random random) {
  std::vector<Object> order = objects;
  random.keep(order, order.size());
  Views views{std::vector<Cut>(count), std::vector<Correction>(count)};
  for (size_t copy = 0; copy < count; ++copy) {
    const size_t index = copy % order.size(), pass = copy / order.size();
    const auto& [frame, box] = order[index];
    Random jitter = random.stream(copy);
    const Region region = region_around(box, window, (index + pass) % 2, looseness, jitter);
    views.cuts[copy] = {static_cast<uint32_t>(frame), region.placement};
    views.corrections[copy] = correction(box, window, region);
  }
  return views;
}

}  // namespace acclimate
