#include "simd/vectors.h"

namespace acclimate::simd {
namespace {

/// A neighbour sets its bit when it is brighter by this much, so that noise reads as flat.
constexpr float kPatternTolerance = 2;
/// HOG clips each normalised bin here.
constexpr float kClip = 0.2f;

float smaller(float a, float b) { return a < b ? a : b; }

template <size_t kRed, size_t kGreen, size_t kBlue, size_t kSize>
void split_colours(const uint8_t* __restrict pixels, size_t count, uint8_t* const planes[3]) {
  uint8_t* __restrict luma = planes[0];
  uint8_t* __restrict redness = planes[1];
  uint8_t* __restrict blueness = planes[2];
  for (size_t i = 0; i < count; ++i) {
    const uint8_t* pixel = pixels + kSize * i;
    const int red = pixel[kRed], green = pixel[kGreen], blue = pixel[kBlue];
    // The square root evens out gradients between shadow and sun.
    const auto linear = static_cast<float>(77 * red + 150 * green + 29 * blue);
    luma[i] = static_cast<uint8_t>(static_cast<int>(__builtin_sqrtf(linear)));
    redness[i] = static_cast<uint8_t>((red - green + 256) >> 1);
    blueness[i] = static_cast<uint8_t>((2 * blue - red - green + 512) >> 2);
  }
}

void halve(const uint8_t* upper, const uint8_t* lower, size_t count, uint8_t* __restrict out) {
  for (size_t i = 0; i < count; ++i) {
    const int sum = upper[2 * i] + upper[2 * i + 1] + lower[2 * i] + lower[2 * i + 1];
    out[i] = static_cast<uint8_t>((sum + 2) >> 2);
  }
}

void blend(const uint8_t* upper, const uint8_t* lower, float share, size_t count,
           float* __restrict out) {
  for (size_t i = 0; i < count; ++i) {
    out[i] = static_cast<float>(upper[i]) + share * static_cast<float>(lower[i] - upper[i]);
  }
}

/// The direction of (x, y) in sixteenths of a turn, from 0 to 16, within a quarter of a degree.
Floats direction(Floats x, Floats y) {
  const Floats run = x < 0 ? -x : x, rise = y < 0 ? -y : y;
  const Floats slope = (rise > run ? run : rise) / ((rise > run ? rise : run) + 1e-6f);
  Floats turn = slope * (2 + 0.695f * (1 - slope));
  turn = rise > run ? 4 - turn : turn;
  turn = x < 0 ? 8 - turn : turn;
  return y < 0 ? 16 - turn : turn;
}

void vote(const float* const rows[3], size_t count, const Votes& votes) {
  const float *above = rows[0], *middle = rows[1], *below = rows[2];
  const Votes out = votes;
  for (size_t i = 0; i < count; i += kWidth) {
    const auto at = [i](const float* row, size_t column) { return load<Floats>(row + i + column); };
    const Floats ring[8] = {at(middle, 2), at(below, 2), at(below, 1), at(below, 0),
                            at(middle, 0), at(above, 0), at(above, 1), at(above, 2)};
    const Floats dx = ring[0] - ring[4], dy = ring[2] - ring[6];
    const Floats magnitude = square_root(dx * dx + dy * dy), turn = direction(dx, dy);
    const Ints bin = __builtin_convertvector(turn, Ints);
    const Floats upper = magnitude * (turn - __builtin_convertvector(bin, Floats));
    store(out.orientation + i, bin & 15);
    store(out.lower + i, magnitude - upper);
    store(out.upper + i, upper);

    const Floats bar = at(middle, 1) + kPatternTolerance;
    Ints pattern = {};
    for (int bit = 0; bit < 8; ++bit) pattern = ring[bit] > bar ? pattern | (1 << bit) : pattern;
    store(out.pattern + i, pattern);
  }
}

/// The histogram bin of each local binary pattern. A uniform pattern is one arc of set bits; its
/// bin is its length (1 to 7) and the quadrant it points to. Bins 28 to 31 hold the empty pattern,
/// the full one, those of two arcs, and the rest.
struct PatternBins {
  uint8_t of[256] = {};

  constexpr PatternBins() {
    for (int code = 0; code < 256; ++code) {
      const int starts = code & ~((code << 1) | (code >> 7));
      const int arcs = __builtin_popcount(starts), length = __builtin_popcount(code);
      if (arcs == 1) {
        const int middle_in_half_bits = 2 * __builtin_ctz(starts) + length - 1;
        of[code] = static_cast<uint8_t>(4 * (length - 1) + (middle_in_half_bits + 2) / 4 % 4);
      } else {
        of[code] = arcs == 0 ? (code == 0 ? 28 : 29) : (arcs == 2 ? 30 : 31);
      }
    }
  }
};
constexpr PatternBins kPatternBins;

void add_corners(const float* __restrict sums, float* __restrict above, float* __restrict below) {
  for (size_t bin = 0; bin < kHistogramBins; ++bin) {
    above[bin] += sums[4 * bin];
    above[kHistogramBins + bin] += sums[4 * bin + 1];
    below[bin] += sums[4 * bin + 2];
    below[kHistogramBins + bin] += sums[4 * bin + 3];
  }
}

/// A block lies between the centres of four cells. One vector add shares a vote among all four.
void pool(const Votes& votes, size_t stride, size_t cell, size_t blocks, float* above,
          float* below) {
  Quad shares[kMaxCell * kMaxCell];
  for (size_t y = 0; y < cell; ++y) {
    for (size_t x = 0; x < cell; ++x) {
      const float down = (static_cast<float>(y) + 0.5f) / static_cast<float>(cell);
      const float right = (static_cast<float>(x) + 0.5f) / static_cast<float>(cell);
      shares[y * cell + x] =
          Quad{1 - right, right, 1 - right, right} * Quad{1 - down, 1 - down, down, down};
    }
  }

  // Neighbouring pixels often hit the same bin; taking turns among blocks hides that wait.
  constexpr size_t kGroup = 4;
  const Votes in = votes;
  for (size_t first = 0; first < blocks; first += kGroup) {
    alignas(64) Quad sums[kGroup][kHistogramBins] = {};
    for (size_t y = 0; y < cell; ++y) {
      for (size_t x = 0; x < cell; ++x) {
        const Quad share = shares[y * cell + x];
        for (size_t b = 0; b < kGroup; ++b) {
          const size_t i = y * stride + (first + b) * cell + x;
          const auto bin = static_cast<size_t>(in.orientation[i]);
          sums[b][bin] += in.lower[i] * share;
          sums[b][(bin + 1) % kOrientations] += in.upper[i] * share;
          sums[b][kOrientations + kPatternBins.of[in.pattern[i]]] += share;
        }
      }
    }
    for (size_t b = 0; b < kGroup; ++b) {
      const size_t offset = (first + b) * kHistogramBins;
      add_corners(reinterpret_cast<const float*>(sums[b]), above + offset, below + offset);
    }
  }
}

float total(Quad values) { return (values[0] + values[2]) + (values[1] + values[3]); }
Quad clipped(Quad values) { return values < kClip ? values : kClip; }

void energies(const float* histograms, size_t count, float* out) {
  for (size_t i = 0; i < count; ++i, histograms += kHistogramBins) {
    const Quad first = load<Quad>(histograms) + load<Quad>(histograms + 8);
    const Quad second = load<Quad>(histograms + 4) + load<Quad>(histograms + 12);
    out[i] = total(first * first + second * second);
  }
}

/// Channels: 16 signed and 8 unsigned orientations, 4 block energies, contrast, 3 colours, 32 LBP.
void describe(const CellRow& row, uint8_t* __restrict out) {
  for (size_t i = 0; i < row.count; ++i, out += kCellChannels) {
    const float* histogram = row.histograms + i * kHistogramBins;
    const float norms[4] = {row.norms_above[i], row.norms_above[i + 1], row.norms_below[i],
                            row.norms_below[i + 1]};
    Quad bins[6], normalised[6] = {};
    for (size_t q = 0; q < 4; ++q) bins[q] = load<Quad>(histogram + 4 * q);
    bins[4] = bins[0] + bins[2];
    bins[5] = bins[1] + bins[3];

    alignas(64) float channels[kCellChannels];
    for (size_t n = 0; n < 4; ++n) {
      Quad terms[6];
      for (size_t q = 0; q < 6; ++q) normalised[q] += terms[q] = clipped(bins[q] * norms[n]);
      channels[24 + n] = 80 * total(terms[4] + terms[5]);
    }
    for (size_t q = 0; q < 6; ++q) store(channels + 4 * q, normalised[q] * (127 / (4 * kClip)));
    channels[28] = 16 * __builtin_sqrtf(total(bins[4] + bins[5]) / row.area);
    channels[29] = row.colours[0][i] / 2;
    for (size_t c = 1; c < 3; ++c) {
      const float chroma = 3 * (row.colours[c][i] - 128) + 64;
      channels[29 + c] = chroma > 0 ? chroma : 0;
    }
    for (size_t bin = 0; bin < kPatterns; bin += kWidth) {
      const Floats counts = load<Floats>(histogram + kOrientations + bin);
      store(channels + 32 + bin, square_root(counts * (200 * 200 / row.area)));
    }
    for (size_t c = 0; c < kCellChannels; ++c) {
      out[c] = static_cast<uint8_t>(static_cast<int>(smaller(channels[c] + 0.5f, 127)));
    }
  }
}

}  // namespace

namespace ACCLIMATE_LEVEL {
extern const ImageKernels kImage = {
    {split_colours<0, 1, 2, 3>, split_colours<2, 1, 0, 3>, split_colours<0, 0, 0, 1>},
    halve,
    blend,
    vote,
    pool,
    energies,
    describe};
}

}  // namespace acclimate::simd
