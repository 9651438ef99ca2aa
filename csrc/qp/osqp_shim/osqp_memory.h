// OSQP uses some of its allocations unchecked. So these throw through its C code instead of
// returning null, and what it held by then is freed from outside.
#pragma once

#include <stddef.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

void* acclimate_osqp_allocate(size_t size);
void* acclimate_osqp_allocate_zeros(size_t count, size_t size);
void acclimate_osqp_free(void* block);
/// Frees every block that OSQP holds on this thread.
void acclimate_osqp_free_all(void);

#ifdef __cplusplus
}
#endif

#define c_malloc acclimate_osqp_allocate
#define c_calloc acclimate_osqp_allocate_zeros
#define c_free acclimate_osqp_free
