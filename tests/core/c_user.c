/* The whole C API, used from C. */

#include "acclimate/c_api.h"

/* Loads a model, adapts it to one frame, saves it, and counts what the saved one finds there. */
acclimate_status adapt_from_c(const void* bytes, size_t size,
                              const acclimate_adapter_settings* settings,
                              const acclimate_image* image, const acclimate_annotation* box,
                              const char* path, size_t* count, acclimate_error* error) {
  acclimate_model *source = NULL, *adapted = NULL, *saved = NULL;
  acclimate_adapter* adapter = NULL;
  acclimate_scanner* scanner = NULL;
  const acclimate_detection* found = NULL;

  acclimate_status status = acclimate_load_memory(bytes, size, &source, error);
  if (!status) status = acclimate_adapter_new(source, settings, &adapter, error);
  acclimate_model_free(source);
  if (!status) status = acclimate_add_frame(adapter, image, box, 1, error);
  if (!status) status = acclimate_adapt(adapter, &adapted, error);
  if (!status) status = acclimate_save(adapted, path, error);
  if (!status) status = acclimate_load_file(path, &saved, error);
  if (!status) status = acclimate_scanner_new(&scanner, error);
  if (!status) status = acclimate_detect(scanner, saved, image, &found, count, error);

  acclimate_scanner_free(scanner);
  acclimate_model_free(saved);
  acclimate_model_free(adapted);
  acclimate_adapter_free(adapter);
  return status;
}
