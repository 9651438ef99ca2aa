#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "acclimate/error.h"
#include "runtime/packing.h"

// Writer and Reader have the same members, so one description of the layout serves both.

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Model files are little-endian, and so must the target be"
#endif

namespace acclimate {

inline void intact(bool condition, const char* fault) {
  if (!condition) throw Error(std::string("the model is damaged: ") + fault);
}

class Writer {
 public:
  template <class... Numbers>
  void fields(const Numbers&... values) {
    (bytes.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  }

  void flag(bool value) { fields(static_cast<uint8_t>(value)); }

  /// A count, then that many numbers.
  template <class Container>
  void numbers(const Container& values) {
    fields(static_cast<uint32_t>(values.size()));
    if (values.empty()) return;
    bytes.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof values[0]);
  }

  /// A count, then that many signed bytes as Rice codes.
  void packed(const std::vector<int8_t>& values) {
    fields(static_cast<uint32_t>(values.size()));
    std::vector<uint8_t> codes(most_packed(values.size()));
    const size_t size = pack(values.data(), values.size(), codes.data());
    bytes.append(reinterpret_cast<const char*>(codes.data()), size);
  }

  /// A count, then that many records.
  template <class Container, class Describe>
  void records(const Container& items, const Describe& describe) {
    fields(static_cast<uint32_t>(items.size()));
    for (const auto& item : items) describe(item);
  }

  std::string bytes;
};

/// Allocates only for bytes that it has seen, and lets no NaN or infinity in.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  bool finished() const { return rest_.empty(); }

  template <class... Numbers>
  void fields(Numbers&... values) {
    (copy(&values, 1), ...);
  }

  void flag(bool& value) { value = read<uint8_t>() != 0; }

  template <class Container>
  void numbers(Container& values) {
    const auto count = read<uint32_t>();
    intact(count <= rest_.size() / sizeof values[0], "a list runs past the end");
    values.resize(count);
    if (count > 0) copy(values.data(), count);
  }

  void packed(std::vector<int8_t>& values) {
    const auto count = read<uint32_t>();
    intact(count / 8 <= rest_.size(), "a list runs past the end");
    values.resize(count);
    const auto* codes = reinterpret_cast<const uint8_t*>(rest_.data());
    const std::optional<size_t> used = unpack(codes, rest_.size(), values.data(), count);
    intact(used.has_value(), "packed weights are not valid");
    rest_.remove_prefix(*used);
  }

  template <class Container, class Describe>
  void records(Container& items, const Describe& describe) {
    for (auto count = read<uint32_t>(); count > 0; --count) describe(items.emplace_back());
    items.shrink_to_fit();
  }

  template <class Number>
  Number read() {
    Number value;
    copy(&value, 1);
    return value;
  }

 private:
  template <class Number>
  void copy(Number* out, size_t count) {
    const size_t size = count * sizeof(Number);
    intact(size <= rest_.size(), "a field runs past the end");
    std::memcpy(out, rest_.data(), size);
    rest_.remove_prefix(size);
    if constexpr (std::is_floating_point_v<Number>) {
      for (size_t i = 0; i < count; ++i) intact(std::isfinite(out[i]), "a number is not finite");
    }
  }

  std::string_view rest_;
};

}  // namespace acclimate
