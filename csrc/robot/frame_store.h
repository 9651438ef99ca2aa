#pragma once

#include "detector/footage.h"
#include "runtime/random.h"

namespace acclimate {

/// Labelled frames, packed without loss to about a fifth of their RGB bytes.
class FrameStore {
 public:
  /// It holds one frame or box for this many bytes of its capacity, at most.
  static constexpr size_t kItemShare = 2048;

  /// The most bytes that a frame of this size packs into.
  static size_t most_bytes(size_t width, size_t height);

  /// Takes `capacity` bytes at once. With 0, it grows as needed.
  FrameStore(size_t capacity, size_t classes, uint64_t seed);

  /// Drops random frames, perhaps this one, to stay within the capacity.
  void add(const Image& image, std::vector<Annotation> annotations);

  size_t size() const { return entries_.size(); }
  Footage footage() const;

 private:
  struct Entry {
    size_t start, size, width, height;
    /// Frames compete for room only within a group, so that common ones do not crowd out the rare.
    uint32_t group;
    /// The highest of a group goes first.
    uint64_t lot;
  };

  uint32_t group_of(const std::vector<Annotation>& annotations) const;
  bool is_over_capacity() const;
  size_t least_missed() const;
  void drop(size_t index);

  size_t capacity_;
  Random random_;
  std::vector<uint8_t> bytes_;
  std::vector<Entry> entries_;
  /// A group for each class, and a last one for frames with no object.
  std::vector<size_t> group_sizes_;
  std::vector<std::vector<Annotation>> annotations_;
};

}  // namespace acclimate
