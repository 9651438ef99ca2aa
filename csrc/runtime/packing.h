#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

// Rice codes for signed bytes that are mostly near 0. docs/model-format.md has the bits.

namespace acclimate {

constexpr size_t kPackedBlock = 32;

/// The most bytes that `count` values take. None takes less than a bit.
constexpr size_t most_packed(size_t count) { return count + count / 8 + count / kPackedBlock + 2; }

/// Returns the number of bytes written.
size_t pack(const int8_t* values, size_t count, uint8_t* out);

/// Returns the number of bytes read, or nothing if `size` bytes do not hold `count` values.
std::optional<size_t> unpack(const uint8_t* packed, size_t size, int8_t* values, size_t count);

}  // namespace acclimate
