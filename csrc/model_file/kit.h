#pragma once

#include "acclimate/detector.h"
#include "model_file/archive.h"

namespace acclimate {

/// A kit's tree: its shape, selectors and path SVMs.
void describe_outline(Writer& writer, const Tree& tree);
void describe_outline(Reader& reader, Tree& tree);

}  // namespace acclimate
