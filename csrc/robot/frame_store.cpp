#include "robot/frame_store.h"

#include <algorithm>

#include "acclimate/error.h"
#include "runtime/packing.h"

namespace acclimate {
namespace {

/// The median of the pixels to the left and above, and of the plane through them and their corner.
int predicted(const uint8_t* row, const uint8_t* above, size_t x) {
  if (x == 0) return above[0];
  const int left = row[x - 1], up = above[x];
  return std::clamp(left + up - above[x - 1], std::min(left, up), std::max(left, up));
}

std::vector<uint8_t> packed(const Image& image) {
  Octaves octaves;
  octaves.assign(image);
  std::vector<uint8_t> bytes(FrameStore::most_bytes(image.width, image.height));
  const std::vector<uint8_t> zeros(image.width);
  std::vector<int8_t> errors(image.width);
  size_t size = 0;
  for (size_t c = 0; c < Octaves::kChannels; ++c) {
    const Plane& plane = octaves.plane(c, Octaves::first_octave(c));
    for (size_t y = 0; y < plane.height; ++y) {
      const uint8_t *row = plane.row(y), *above = y ? plane.row(y - 1) : zeros.data();
      for (size_t x = 0; x < plane.width; ++x) {
        errors[x] = static_cast<int8_t>(row[x] - predicted(row, above, x));
      }
      size += pack(errors.data(), plane.width, &bytes[size]);
    }
  }
  bytes.resize(size);
  return bytes;
}

void unpack_frame(const uint8_t* bytes, size_t size, size_t width, size_t height, Octaves& out) {
  const std::vector<uint8_t> zeros(width);
  std::vector<int8_t> errors(width);
  size_t used = 0;
  out.assign(width, height, [&](Plane& plane) {
    for (size_t y = 0; y < plane.height; ++y) {
      used += unpack(bytes + used, size - used, errors.data(), plane.width).value();
      uint8_t* row = plane.row(y);
      const uint8_t* above = y ? plane.row(y - 1) : zeros.data();
      for (size_t x = 0; x < plane.width; ++x) {
        row[x] = static_cast<uint8_t>(predicted(row, above, x) + errors[x]);
      }
    }
  });
}

template <class Vector>
void make_room(Vector& items, size_t more) {
  if (items.size() + more > items.capacity()) items.reserve(items.size() * 3 / 2 + more);
}

}  // namespace

size_t FrameStore::most_bytes(size_t width, size_t height) {
  return height * most_packed(width) + (height + 1) * most_packed((width + 1) / 2);
}

// Writing to the memory now finds out at the start whether the system really has it.
FrameStore::FrameStore(size_t capacity, size_t classes, uint64_t seed)
    : capacity_(capacity), random_(seed), bytes_(capacity), group_sizes_(classes + 1) {
  bytes_.clear();
}

void FrameStore::add(const Image& image, std::vector<Annotation> annotations) {
  require(capacity_ == 0 || annotations.size() < capacity_ / kItemShare,
          "the frame has more boxes than the memory budget can hold");
  const std::vector<uint8_t> frame = packed(image);
  make_room(entries_, 1);
  make_room(annotations_, 1);
  if (capacity_ == 0) make_room(bytes_, frame.size());

  // Nothing can fail from here on.
  entries_.push_back({bytes_.size(), frame.size(), image.width, image.height, group_of(annotations),
                      random_.next()});
  annotations_.push_back(std::move(annotations));
  ++group_sizes_[entries_.back().group];
  while (is_over_capacity()) {
    const size_t index = least_missed();
    const bool is_new = index + 1 == size();
    drop(index);
    if (is_new) return;
  }
  bytes_.insert(bytes_.end(), frame.begin(), frame.end());
}

Footage FrameStore::footage() const {
  return {annotations_, [this](size_t index, Octaves& out, Job& job) {
            const Entry& entry = entries_[index];
            job.timed(Part::kPyramid, [&] {
              unpack_frame(&bytes_[entry.start], entry.size, entry.width, entry.height, out);
            });
          }};
}

/// The frame's class that leads the fewest frames so far.
uint32_t FrameStore::group_of(const std::vector<Annotation>& annotations) const {
  std::pair<size_t, uint32_t> rarest{SIZE_MAX, static_cast<uint32_t>(group_sizes_.size() - 1)};
  for (const auto& [box, label, ignored] : annotations) {
    if (!ignored) rarest = std::min(rarest, {group_sizes_[label], label});
  }
  return rarest.second;
}

bool FrameStore::is_over_capacity() const {
  if (capacity_ == 0) return false;
  size_t items = size();
  for (const auto& annotations : annotations_) items += annotations.size();
  return entries_.back().start + entries_.back().size > capacity_ || items > capacity_ / kItemShare;
}

/// The highest lot of the largest group. Frames with no object count three times over.
size_t FrameStore::least_missed() const {
  std::pair<size_t, uint64_t> worst{0, 0};
  size_t chosen = 0;
  for (size_t i = 0; i < size(); ++i) {
    const uint32_t group = entries_[i].group;
    const size_t weight = group + 1 == group_sizes_.size() ? 3 : 1;
    const std::pair rank{weight * group_sizes_[group], entries_[i].lot};
    if (rank > worst) {
      worst = rank;
      chosen = i;
    }
  }
  return chosen;
}

// The last entry's bytes are not in place yet.
void FrameStore::drop(size_t index) {
  const Entry dropped = entries_[index];
  --group_sizes_[dropped.group];
  if (index + 1 < size()) {
    const auto first = bytes_.begin() + static_cast<ptrdiff_t>(dropped.start);
    bytes_.erase(first, first + static_cast<ptrdiff_t>(dropped.size));
  }
  for (size_t i = index + 1; i < size(); ++i) entries_[i].start -= dropped.size;
  entries_.erase(entries_.begin() + static_cast<ptrdiff_t>(index));
  annotations_.erase(annotations_.begin() + static_cast<ptrdiff_t>(index));
}

}  // namespace acclimate
