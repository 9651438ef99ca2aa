#include "simd/vectors.h"

namespace acclimate::simd {
namespace {

constexpr size_t kParts = kLanes / kWidth;

/// A float sum in 16 lanes, whatever the register width.
struct Sum {
  Floats parts[kParts] = {};

  void add_products(const float* a, const float* b) {
    for (size_t p = 0; p < kParts; ++p) {
      parts[p] += load<Floats>(a + p * kWidth) * load<Floats>(b + p * kWidth);
    }
  }

  float total() const {
    Quad quads[4];
    __builtin_memcpy(quads, parts, sizeof quads);
    const Quad sum = (quads[0] + quads[2]) + (quads[1] + quads[3]);
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
  }
};

float dot(const float* a, const float* b, size_t size) {
  Sum even, odd;
  size_t i = 0;
  for (; i + 2 * kLanes <= size; i += 2 * kLanes) {
    even.add_products(a + i, b + i);
    odd.add_products(a + i + kLanes, b + i + kLanes);
  }
  if (i < size) even.add_products(a + i, b + i);
  for (size_t p = 0; p < kParts; ++p) even.parts[p] += odd.parts[p];
  return even.total();
}

void add_scaled(float* sum, const float* term, float factor, size_t size) {
  for (size_t i = 0; i < size; i += kWidth) {
    store(sum + i, load<Floats>(sum + i) + factor * load<Floats>(term + i));
  }
}

int32_t total(Ints sums) {
  int32_t sum = 0;
  for (size_t i = 0; i < kWidth; ++i) sum += sums[i];
  return sum;
}

template <size_t kGroup>
void dot_group(const uint8_t* const (&samples)[kGroup], const Patches& patches,
               const int8_t* weights, float* out) {
  Ints sums[kGroup] = {};
  for (size_t row = 0; row < patches.rows; ++row) {
    const size_t start = row * patches.row_stride;
    for (size_t i = start; i < start + patches.run; i += kBytes, weights += kBytes) {
      const Shorts shared = load<Shorts>(weights);
      for (size_t s = 0; s < kGroup; ++s) {
        sums[s] = add_byte_products(sums[s], load<Shorts>(samples[s] + i), shared);
      }
    }
  }
  for (size_t s = 0; s < kGroup; ++s) out[s] = static_cast<float>(total(sums[s]));
}

template <size_t kGroup>
void dot_group(const int16_t* const (&samples)[kGroup], const Chunks& chunks, const int8_t* weights,
               float* out) {
  constexpr size_t kBeforeOverflow = 256, kShorts = 2 * kWidth;
  for (size_t s = 0; s < kGroup; ++s) out[s] = 0;
  for (size_t c = 0; c < chunks.chunks;) {
    Ints sums[kGroup][kParts] = {};
    const size_t end = c + kBeforeOverflow < chunks.chunks ? c + kBeforeOverflow : chunks.chunks;
    for (; c < end; ++c) {
      for (size_t p = 0; p < kParts; ++p, weights += kShorts) {
        const Shorts shared = load_widened(weights);
        const size_t i = chunks.starts[c] + p * kShorts;
        for (size_t s = 0; s < kGroup; ++s) {
          sums[s][p] = add_short_products(sums[s][p], load<Shorts>(samples[s] + i), shared);
        }
      }
    }
    for (size_t s = 0; s < kGroup; ++s) {
      Sum sum;
      for (size_t p = 0; p < kParts; ++p)
        sum.parts[p] = __builtin_convertvector(sums[s][p], Floats);
      out[s] += sum.total();
    }
  }
}

/// Several samples at a time share each load of the weights and hide each other's latency.
template <class Feature, class Layout, size_t kGroup = 4>
void dot_samples(const Feature* features, const Layout& patches, const int8_t* weights,
                 float* out) {
  const auto sample = [&](size_t i) {
    return features + patches.samples[i] * patches.sample_stride;
  };
  size_t i = 0;
  for (; i + kGroup <= patches.count; i += kGroup) {
    const Feature* group[kGroup];
    for (size_t s = 0; s < kGroup; ++s) group[s] = sample(i + s);
    dot_group(group, patches, weights, out + i);
  }
  for (; i < patches.count; ++i) dot_group<1>({sample(i)}, patches, weights, out + i);
}

template <class Number>
bool quantise(const Number* row, const Scaling& scaling, int16_t* __restrict out) {
  constexpr int32_t kKnee = 8 * 256, kKneeBits = 0x45000000;  // 2048 as a float
  const auto [offsets, scales, count] = scaling;
  int32_t unfit = 0;
  for (size_t c = 0; c < count; ++c) {
    unfit |= row[c] - row[c] != 0;
    const auto value = static_cast<float>((row[c] - offsets[c]) * scales[c] * 256);
    const float size = __builtin_fabsf(value);
    // A float's bits rise with its logarithm, by 2^23 for each doubling.
    const int32_t far = kKnee + ((load<int32_t>(&size) - kKneeBits) >> 12);
    const auto near = static_cast<int32_t>((size < kKnee ? size : kKnee) + 0.5f);
    const int32_t level = far > INT16_MAX ? INT16_MAX : far > kKnee ? far : near;
    out[c] = static_cast<int16_t>(value < 0 ? -level : level);
  }
  return !unfit;
}

}  // namespace

namespace ACCLIMATE_LEVEL {
extern const LinearKernels kLinear = {dot,
                                      add_scaled,
                                      dot_samples<uint8_t, Patches>,
                                      dot_samples<int16_t, Chunks>,
                                      quantise<float>,
                                      quantise<double>};
}

}  // namespace acclimate::simd
