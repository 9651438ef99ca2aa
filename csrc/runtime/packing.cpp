#include "runtime/packing.h"

#include <algorithm>

namespace acclimate {
namespace {

constexpr unsigned kShiftBits = 3, kShifts = 1 << kShiftBits;

/// 0, -1, 1, -2 and so on become 0, 1, 2, 3.
unsigned folded(int value) { return value < 0 ? -2 * value - 1 : 2 * value; }
int8_t unfolded(unsigned code) { return static_cast<int8_t>((code >> 1) ^ (0 - (code & 1))); }

unsigned best_shift(const int8_t* values, size_t count) {
  size_t bits[kShifts] = {};
  for (unsigned shift = 0; shift < kShifts; ++shift) {
    for (size_t i = 0; i < count; ++i) bits[shift] += shift + (folded(values[i]) >> shift);
  }
  return static_cast<unsigned>(std::min_element(bits, bits + kShifts) - bits);
}

struct BitWriter {
  uint8_t* next;
  uint32_t pending = 0;
  unsigned held = 0;

  /// Any number of bits, of which only the first 16 may be set.
  void put(uint32_t bits, unsigned count) {
    pending |= bits << held;
    for (held += count; held >= 8; held -= 8, pending >>= 8) *next++ = pending & 0xff;
  }
};

struct BitReader {
  const uint8_t* bytes;
  size_t size, position = 0;

  /// At least the next 57 bits, with zeros past the end.
  uint64_t peek() const {
    uint64_t bits = 0;
    const size_t first = position / 8;
    if (first + sizeof bits <= size) {
      __builtin_memcpy(&bits, bytes + first, sizeof bits);
    } else if (first < size) {
      __builtin_memcpy(&bits, bytes + first, size - first);
    }
    return bits >> position % 8;
  }
};

}  // namespace

size_t pack(const int8_t* values, size_t count, uint8_t* out) {
  BitWriter writer{out};
  for (size_t first = 0; first < count; first += kPackedBlock) {
    const size_t end = std::min(count, first + kPackedBlock);
    const unsigned shift = best_shift(values + first, end - first);
    writer.put(shift, kShiftBits);
    for (size_t i = first; i < end; ++i) {
      const unsigned code = folded(values[i]);
      writer.put(0, code >> shift);
      writer.put(1 | (code & ((1u << shift) - 1)) << 1, shift + 1);
    }
  }
  writer.put(0, 7);
  return static_cast<size_t>(writer.next - out);
}

std::optional<size_t> unpack(const uint8_t* packed, size_t size, int8_t* values, size_t count) {
  constexpr unsigned kLongRun = 32;
  BitReader reader{packed, size};
  for (size_t first = 0; first < count; first += kPackedBlock) {
    const auto shift = static_cast<unsigned>(reader.peek() % kShifts);
    reader.position += kShiftBits;
    for (size_t i = first; i < std::min(count, first + kPackedBlock); ++i) {
      unsigned high = 0;
      uint64_t bits = reader.peek();
      for (; static_cast<uint32_t>(bits) == 0; bits = reader.peek()) {
        if ((high += kLongRun) > UINT8_MAX) return std::nullopt;
        reader.position += kLongRun;
      }
      const auto zeros = static_cast<unsigned>(__builtin_ctzll(bits));
      const auto low = static_cast<unsigned>(bits >> (zeros + 1)) & ((1u << shift) - 1);
      const unsigned code = (high + zeros) << shift | low;
      if (code > UINT8_MAX) return std::nullopt;
      values[i] = unfolded(code);
      reader.position += zeros + 1 + shift;
    }
  }
  const size_t used = (reader.position + 7) / 8;
  return used <= size ? std::optional(used) : std::nullopt;
}

}  // namespace acclimate
