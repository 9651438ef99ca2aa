#pragma once

#include <string>
#include <string_view>
#include <variant>

#include "acclimate/classifier.h"
#include "acclimate/detector.h"

// docs/model-format.md describes the bytes.

namespace acclimate {

using Model = std::variant<Classifier, Detector>;

ACCLIMATE_API std::string encode(const Classifier& classifier);
ACCLIMATE_API std::string encode(const Detector& detector);

/// Throws an Error unless the bytes are a whole, undamaged model that is safe to run.
ACCLIMATE_API Model decode(std::string_view bytes);

/// The same for a detector or a kit, and no other kind.
ACCLIMATE_API Detector decode_detector(std::string_view bytes);
ACCLIMATE_API Detector load_detector(const std::string& path);

/// Whenever the process or the power fails, `path` holds the old file or the new one, whole.
/// The bytes go to `path` + ".partial" first.
ACCLIMATE_API void save(const Detector& detector, const std::string& path);

}  // namespace acclimate
