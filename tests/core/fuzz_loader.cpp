// Gives each input a right size and checksum, so that the fuzzer reaches what lies behind them.

#include <cstdlib>
#include <cstring>
#include <optional>

#include "acclimate/error.h"
#include "acclimate/model_file.h"
#include "heap.h"
#include "model_file/checksum.h"

using namespace acclimate;

namespace {

constexpr size_t kSizeField = 16, kEnvelope = 28;
constexpr size_t kBytesPerByte = 128, kSlack = 4096;
constexpr int kRunEvery = 16;

void run(const Classifier& classifier, Job& job) {
  const std::vector<double> row(classifier.offsets.size(), 1);
  std::vector<double> posteriors(classifier.forest.classes);
  predict(classifier, {nullptr, row.data(), 1, row.size()}, posteriors.data(), job);
}

void run(Detector& detector, Job& job) {
  if (encode(decode_detector(encode(detector))) != encode(detector)) std::abort();
  if (detector.is_kit) return;
  // Scaled so that a tiny image has one window.
  for (ClassModel& model : detector.classes) model.min_height = 4;
  const uint8_t pixels[4 * 16] = {200, 0, 90, 255};
  static Scanner scanner;
  scanner.detect(detector, {pixels, 16, 4, 16, PixelFormat::kGrey}, job);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string bytes(reinterpret_cast<const char*>(data), size);
  if (size >= kEnvelope) {
    const uint64_t payload = size - kEnvelope;
    std::memcpy(&bytes[kSizeField], &payload, sizeof payload);
    const uint32_t sum = checksum(std::string_view(bytes).substr(0, size - sizeof sum));
    std::memcpy(&bytes[size - sizeof sum], &sum, sizeof sum);
  }
  const ptrdiff_t before = heap.mark();
  std::optional<Model> model;
  try {
    model = decode(bytes);
  } catch (const Error&) {
  }
  if (static_cast<size_t>(heap.peak - before) > kBytesPerByte * size + kSlack) std::abort();
  Job job;
  // Running a model takes far longer than loading it, so only some are run.
  if (model && bytes.back() % kRunEvery == 0)
    std::visit([&](auto& loaded) { run(loaded, job); }, *model);
  return 0;
}
