#include "acclimate/classifier.h"

#include "acclimate/model_file.h"
#include "bindings/bindings.h"

namespace acclimate::bindings {
namespace {

Table to_table(const py::array& rows) {
  require(rows.ndim() == 2, "X must have two dimensions");
  Table table{nullptr, nullptr, static_cast<size_t>(rows.shape(0)),
              static_cast<size_t>(rows.shape(1))};
  if (Array<float>::check_(rows)) {
    table.floats = static_cast<const float*>(rows.data());
  } else {
    require(Array<double>::check_(rows), "X must be C-ordered float32 or float64");
    table.doubles = static_cast<const double*>(rows.data());
  }
  return table;
}

Classifier train(const py::array& rows, const Array<uint32_t>& labels, const Array<double>& weights,
                 const ClassifierTraining& settings, uint64_t seed, size_t threads) {
  const LabelledTable data{to_table(rows), to_vector(labels), to_vector(weights)};
  return run_job(threads, py::none(),
                 [&](Job& job) { return train_classifier(data, settings, seed, job); });
}

Classifier adapt(const Classifier& source, const py::array& rows, const Array<uint32_t>& labels,
                 const Array<double>& weights, const Adaptation& adaptation, uint64_t seed,
                 size_t threads) {
  const LabelledTable data{to_table(rows), to_vector(labels), to_vector(weights)};
  return run_job(threads, py::none(),
                 [&](Job& job) { return adapt_classifier(source, data, adaptation, seed, job); });
}

Array<double> probabilities(const Classifier& classifier, const py::array& rows, size_t threads) {
  const Table table = to_table(rows);
  Array<double> result({table.rows, size_t{classifier.forest.classes}});
  double* out = result.mutable_data();
  run_job(threads, py::none(), [&](Job& job) {
    predict(classifier, table, out, job);
    return out;
  });
  return result;
}

}  // namespace

void bind_classifier(py::module_& module) {
  py::class_<Grid>(module, "Grid").def(py::init<uint32_t, uint32_t, uint32_t, bool>());
  py::class_<ClassifierTraining>(module, "ClassifierTraining")
      .def(py::init<Grid, uint32_t, uint32_t, Growth, bool>());
  py::class_<Classifier>(module, "Classifier")
      .def_static("train", train)
      .def("adapt", adapt)
      .def("probabilities", probabilities)
      .def_readwrite("metadata", &Classifier::metadata)
      .def_property_readonly("classes", [](const Classifier& c) { return c.forest.classes; })
      .def_property_readonly("columns", [](const Classifier& c) { return c.offsets.size(); })
      .def("encode", [](const Classifier& classifier) { return py::bytes(encode(classifier)); })
      .def(py::pickle([](const Classifier& classifier) { return py::bytes(encode(classifier)); },
                      [](const py::bytes& bytes) {
                        return std::get<Classifier>(decode(std::string_view(bytes)));
                      }));
}

}  // namespace acclimate::bindings
