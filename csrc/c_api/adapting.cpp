#include "c_api/shared.h"

using namespace acclimate;
using namespace acclimate::c_api;

struct acclimate_adapter {
  std::shared_ptr<const Detector> source;
  Adapter adapter;
};

acclimate_status acclimate_adapter_new(const acclimate_model* source,
                                       const acclimate_adapter_settings* settings,
                                       acclimate_adapter** adapter, acclimate_error* error) {
  return guarded(error, [&] {
    require_all(source, settings, adapter);
    const Detector& detector = *source->detector;
    const Method methods[] = {default_method(detector), Method::kNode, Method::kPath, Method::kTree,
                              Method::kBlend};
    require(static_cast<size_t>(settings->method) < std::size(methods), "the method is unknown");
    const AdapterSettings chosen{{methods[settings->method]},
                                 settings->seed,
                                 settings->memory_budget,
                                 settings->max_width,
                                 settings->max_height};
    *adapter = new acclimate_adapter{source->detector, {detector, chosen}};
  });
}

acclimate_status acclimate_add_frame(acclimate_adapter* adapter, const acclimate_image* image,
                                     const acclimate_annotation* annotations, size_t count,
                                     acclimate_error* error) {
  return guarded(error, [&] {
    require_all(adapter, image);
    if (count > 0) require_all(annotations);
    std::vector<Annotation> converted;
    converted.reserve(count);
    for (size_t i = 0; i < count; ++i) {
      const auto [box, label, ignored] = annotations[i];
      converted.push_back({{box.left, box.top, box.right, box.bottom}, label, ignored != 0});
    }
    adapter->adapter.add(to_image(*image), converted);
  });
}

acclimate_status acclimate_adapt(const acclimate_adapter* adapter, acclimate_model** adapted,
                                 acclimate_error* error) {
  return guarded(error, [&] {
    require_all(adapter, adapted);
    Job job;
    *adapted = new_model(adapter->adapter.adapt(job).detector);
  });
}

void acclimate_adapter_free(acclimate_adapter* adapter) { delete adapter; }
