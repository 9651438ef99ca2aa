#include "heap.h"

#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <new>

Heap heap;

namespace {

ptrdiff_t size_of(void* block) {
  return block ? static_cast<ptrdiff_t>(malloc_usable_size(block) + sizeof(size_t)) : 0;
}

void* allocate(size_t size, size_t alignment = 16) {
  void* block = nullptr;
  if (--heap.countdown == 0 || posix_memalign(&block, alignment, size) != 0) throw std::bad_alloc();
  ++heap.allocations;
  heap.peak = std::max(heap.peak.load(), heap.live += size_of(block));
  return block;
}

void release(void* block) {
  heap.live -= size_of(block);
  std::free(block);
}

}  // namespace

void* operator new(size_t size) { return allocate(size); }
void* operator new(size_t size, std::align_val_t to) {
  return allocate(size, static_cast<size_t>(to));
}
void* operator new(size_t size, const std::nothrow_t&) noexcept try {
  return allocate(size);
} catch (const std::bad_alloc&) {
  return nullptr;
}
void operator delete(void* block) noexcept { release(block); }
void operator delete(void* block, size_t) noexcept { release(block); }
void operator delete(void* block, std::align_val_t) noexcept { release(block); }
void operator delete(void* block, size_t, std::align_val_t) noexcept { release(block); }
