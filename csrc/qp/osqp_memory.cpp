#include "qp/osqp_shim/osqp_memory.h"

#include <cstddef>
#include <cstring>
#include <new>

namespace {

struct alignas(std::max_align_t) Header {
  Header* older;
};

/// Null between solves. A solve holds under a hundred blocks.
thread_local Header* newest = nullptr;

}  // namespace

void* acclimate_osqp_allocate(size_t size) {
  newest = new (::operator new(sizeof(Header) + size)) Header{newest};
  return newest + 1;
}

void* acclimate_osqp_allocate_zeros(size_t count, size_t size) {
  return std::memset(acclimate_osqp_allocate(count * size), 0, count * size);
}

void acclimate_osqp_free(void* block) {
  if (block == nullptr) return;
  Header *header = static_cast<Header*>(block) - 1, **link = &newest;
  while (*link != header) link = &(*link)->older;
  *link = header->older;
  ::operator delete(header);
}

void acclimate_osqp_free_all() {
  while (newest != nullptr) acclimate_osqp_free(newest + 1);
}
