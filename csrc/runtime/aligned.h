#pragma once

#include <cstddef>
#include <cstdlib>
#include <new>
#include <vector>

namespace acclimate {

/// Starts a buffer on a cache line, so that no vector load straddles two.
template <class T>
struct CacheLineAllocator {
  using value_type = T;
  static constexpr std::align_val_t kLine{64};

  CacheLineAllocator() = default;
  template <class U>
  CacheLineAllocator(const CacheLineAllocator<U>&) {}

  T* allocate(size_t count) { return static_cast<T*>(::operator new(count * sizeof(T), kLine)); }
  void deallocate(T* data, size_t) { ::operator delete(data, kLine); }
  bool operator==(const CacheLineAllocator&) const { return true; }
  bool operator!=(const CacheLineAllocator&) const { return false; }
};

template <class T>
using Aligned = std::vector<T, CacheLineAllocator<T>>;

/// Gives a buffer room for `count` items and no spare, losing its content if it has to grow.
template <class Vector>
Vector& with_room(Vector& buffer, size_t count) {
  if (count > buffer.capacity()) {
    buffer = Vector();
    buffer.reserve(count);
  }
  return buffer;
}

constexpr size_t round_up(size_t value, size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

}  // namespace acclimate
