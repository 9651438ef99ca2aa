#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <new>

#include "acclimate/adapter.h"
#include "acclimate/c_api.h"

struct acclimate_model {
  std::shared_ptr<const acclimate::Detector> detector;
};

namespace acclimate::c_api {

inline acclimate_status failed(acclimate_status status, const char* message, acclimate_error* error,
                               size_t bytes_needed = 0) {
  if (error == nullptr) return status;
  // The end of a long message is kept, as the cause follows the path.
  const size_t length = std::strlen(message), kept = std::min(length, sizeof error->message - 1);
  std::memcpy(error->message, message + length - kept, kept + 1);
  error->bytes_needed = bytes_needed;
  return status;
}

/// Runs `work`, and turns whatever it throws into a status.
template <class Work>
acclimate_status guarded(acclimate_error* error, const Work& work) noexcept {
  try {
    work();
    return ACCLIMATE_OK;
  } catch (const BudgetTooSmall& refusal) {
    return failed(ACCLIMATE_BUDGET_TOO_SMALL, refusal.what(), error, refusal.needed);
  } catch (const std::bad_alloc&) {
    return failed(ACCLIMATE_OUT_OF_MEMORY, "out of memory", error);
  } catch (const std::exception& failure) {
    return failed(ACCLIMATE_ERROR, failure.what(), error);
  }
}

template <class... Pointers>
void require_all(const Pointers*... pointers) {
  require(((pointers != nullptr) && ...), "an argument is NULL");
}

inline acclimate_model* new_model(Detector detector) {
  return new acclimate_model{std::make_shared<const Detector>(std::move(detector))};
}

inline Image to_image(const acclimate_image& image) {
  return {image.pixels, image.width, image.height, image.stride,
          static_cast<PixelFormat>(image.format)};
}

}  // namespace acclimate::c_api
