#include <cstdlib>
#include <string>
#include <vector>

#include "acclimate/error.h"
#include "simd/kernels.h"

namespace acclimate::simd {

#define ACCLIMATE_DECLARE_LEVEL(name) \
  namespace name {                    \
  extern const LinearKernels kLinear; \
  extern const ImageKernels kImage;   \
  extern const BoxKernels kBoxes;     \
  }
ACCLIMATE_DECLARE_LEVEL(baseline)
ACCLIMATE_DECLARE_LEVEL(avx2)
ACCLIMATE_DECLARE_LEVEL(avx512)

namespace {

struct Level {
  const char* name;
  const LinearKernels* linear;
  const ImageKernels* image;
  const BoxKernels* boxes;
};

/// From slowest to fastest. The baseline is SSE2 on x86-64 and NEON on 64-bit ARM.
std::vector<Level> supported_levels() {
  std::vector<Level> levels{{"baseline", &baseline::kLinear, &baseline::kImage, &baseline::kBoxes}};
#if defined(ACCLIMATE_X86_LEVELS)
  if (__builtin_cpu_supports("avx2"))
    levels.push_back({"avx2", &avx2::kLinear, &avx2::kImage, &avx2::kBoxes});
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vnni")) {
    levels.push_back({"avx512", &avx512::kLinear, &avx512::kImage, &avx512::kBoxes});
  }
#endif
  return levels;
}

Level choose_level() {
  const std::vector<Level> levels = supported_levels();
  const char* forced = std::getenv("ACCLIMATE_SIMD");
  if (forced == nullptr || *forced == '\0') return levels.back();
  std::string names;
  for (const Level& level : levels) {
    if (level.name == std::string(forced)) return level;
    names += std::string(names.empty() ? "" : ", ") + level.name;
  }
  throw Error("ACCLIMATE_SIMD is " + std::string(forced) + ", but this CPU offers " + names);
}

const Level& chosen() {
  static const Level level = choose_level();
  return level;
}

}  // namespace

const LinearKernels& linear() { return *chosen().linear; }
const ImageKernels& image() { return *chosen().image; }
const BoxKernels& boxes() { return *chosen().boxes; }
const char* level() { return chosen().name; }

const char* supported_level(size_t index) {
  const std::vector<Level> levels = supported_levels();
  return index < levels.size() ? levels[index].name : nullptr;
}

}  // namespace acclimate::simd
