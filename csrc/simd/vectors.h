#pragma once

#include "simd/kernels.h"

#if defined(__SSE2__)
#include <immintrin.h>
#endif

namespace acclimate::simd {
namespace {

#if defined(__AVX512F__)
constexpr size_t kBytes = 64;
#elif defined(__AVX2__)
constexpr size_t kBytes = 32;
#else
constexpr size_t kBytes = 16;
#endif
constexpr size_t kWidth = kBytes / sizeof(float);

using Floats = float __attribute__((vector_size(kBytes)));
using Ints = int32_t __attribute__((vector_size(kBytes)));
using Shorts = int16_t __attribute__((vector_size(kBytes)));
using Quad = float __attribute__((vector_size(16)));

template <class Vector>
inline Vector load(const void* from) {
  Vector vector;
  __builtin_memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class Vector>
inline void store(void* to, Vector vector) {
  __builtin_memcpy(to, &vector, sizeof vector);
}

inline Floats square_root(Floats values) {
  for (size_t i = 0; i < kWidth; ++i) values[i] = __builtin_sqrtf(values[i]);
  return values;
}

/// Adds the products of two pairs of 16-bit numbers to each sum.
inline Ints add_short_products(Ints sums, Shorts a, Shorts b) {
#if defined(__AVX512VNNI__)
  return (Ints)_mm512_dpwssd_epi32((__m512i)sums, (__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
  return sums + (Ints)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(__SSE2__)
  return sums + (Ints)_mm_madd_epi16((__m128i)a, (__m128i)b);
#else
  const auto even = [](Shorts pairs) { return (((Ints)pairs & 0xffff) ^ 0x8000) - 0x8000; };
  return sums + even(a) * even(b) + ((Ints)a >> 16) * ((Ints)b >> 16);
#endif
}

inline Shorts load_widened(const int8_t* from) {
#if defined(__AVX512BW__)
  return (Shorts)_mm512_cvtepi8_epi16(load<__m256i>(from));
#elif defined(__AVX2__)
  return (Shorts)_mm256_cvtepi8_epi16(load<__m128i>(from));
#else
  using Bytes = int8_t __attribute__((vector_size(kBytes / 2)));
  return __builtin_convertvector(load<Bytes>(from), Shorts);
#endif
}

/// Adds the products of four feature bytes (0 to 127) and four signed weights to each sum.
inline Ints add_byte_products(Ints sums, Shorts features, Shorts weights) {
#if defined(__AVX512VNNI__)
  return (Ints)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)features, (__m512i)weights);
#elif defined(__AVX2__)
  const __m256i pairs = _mm256_maddubs_epi16((__m256i)features, (__m256i)weights);
  return sums + (Ints)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
#else
  const Shorts even = ((weights & 0xff) ^ 0x80) - 0x80;
  const Ints pairs = (Ints)((features & 0xff) * even + (features >> 8) * (weights >> 8));
  return sums + (pairs >> 16) + (((pairs & 0xffff) ^ 0x8000) - 0x8000);
#endif
}

}  // namespace
}  // namespace acclimate::simd
