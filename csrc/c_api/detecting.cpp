#include "acclimate/model_file.h"
#include "c_api/shared.h"

using namespace acclimate;
using namespace acclimate::c_api;

struct acclimate_scanner {
  Scanner scanner;
};

acclimate_status acclimate_load_file(const char* path, acclimate_model** model,
                                     acclimate_error* error) {
  return guarded(error, [&] {
    require_all(path, model);
    *model = new_model(load_detector(path));
  });
}

acclimate_status acclimate_load_memory(const void* bytes, size_t size, acclimate_model** model,
                                       acclimate_error* error) {
  return guarded(error, [&] {
    require_all(bytes, model);
    *model = new_model(decode_detector({static_cast<const char*>(bytes), size}));
  });
}

acclimate_status acclimate_save(const acclimate_model* model, const char* path,
                                acclimate_error* error) {
  return guarded(error, [&] {
    require_all(model, path);
    save(*model->detector, path);
  });
}

size_t acclimate_class_count(const acclimate_model* model) {
  return model ? model->detector->classes.size() : 0;
}

const char* acclimate_class_name(const acclimate_model* model, size_t label) {
  if (label >= acclimate_class_count(model)) return nullptr;
  return model->detector->classes[label].name.c_str();
}

int acclimate_is_kit(const acclimate_model* model) { return model && model->detector->is_kit; }

int acclimate_get_pixel_range(const acclimate_model* model, double* low, double* high) {
  if (!model || !model->detector->pixel_range) return 0;
  if (low) *low = model->detector->pixel_range->low;
  if (high) *high = model->detector->pixel_range->high;
  return 1;
}

void acclimate_model_free(acclimate_model* model) { delete model; }

acclimate_status acclimate_scanner_new(acclimate_scanner** scanner, acclimate_error* error) {
  return guarded(error, [&] {
    require_all(scanner);
    *scanner = new acclimate_scanner;
  });
}

acclimate_status acclimate_detect(acclimate_scanner* scanner, const acclimate_model* model,
                                  const acclimate_image* image,
                                  const acclimate_detection** detections, size_t* count,
                                  acclimate_error* error) {
  static_assert(sizeof(Detection) == sizeof(acclimate_detection) &&
                offsetof(Detection, score) == offsetof(acclimate_detection, score) &&
                offsetof(Detection, label) == offsetof(acclimate_detection, label));
  return guarded(error, [&] {
    require_all(scanner, model, image, detections, count);
    Job job;
    const auto& found = scanner->scanner.detect(*model->detector, to_image(*image), job);
    *detections = reinterpret_cast<const acclimate_detection*>(found.data());
    *count = found.size();
  });
}

void acclimate_scanner_free(acclimate_scanner* scanner) { delete scanner; }
