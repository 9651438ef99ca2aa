#pragma once

/// Marks what the shared library exports.
#define ACCLIMATE_API __attribute__((visibility("default")))
