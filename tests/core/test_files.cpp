#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <future>

#include "acclimate/c_api.h"
#include "acclimate/model_file.h"
#include "runtime/packing.h"
#include "runtime/random.h"
#include "scenes.h"
#include "testing.h"

using namespace acclimate;
namespace fs = std::filesystem;

namespace {

std::string contents(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

struct Folder {
  Folder() { fs::create_directory(path); }
  ~Folder() { fs::remove_all(path); }

  ptrdiff_t file_count() const { return std::distance(fs::directory_iterator(path), {}); }

  const std::string path = "models-" + std::to_string(getpid()), model = path + "/model";
};

/// Runs `work` in another process, which `meanwhile(pid)` may kill. Returns how it ended.
template <class Work, class Meanwhile>
int in_child(const Work& work, const Meanwhile& meanwhile) {
  const pid_t child = fork();
  if (child == 0) _exit(work());
  meanwhile(child);
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

}  // namespace

TEST(any_bytes_unpack_as_they_were_packed) {
  Random random(0);
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<int8_t> values(random.below(100)), back(values.size());
    const uint32_t spread = 1u << random.below(9);
    for (int8_t& value : values) {
      value =
          static_cast<int8_t>(random.below(40) ? random.below(spread) - spread / 2 : random.next());
    }
    std::vector<uint8_t> codes(most_packed(values.size()));
    const size_t size = pack(values.data(), values.size(), codes.data());
    CHECK(size <= codes.size());
    CHECK(unpack(codes.data(), size, back.data(), back.size()) == size && back == values);
    CHECK(size == 0 || !unpack(codes.data(), size - 1, back.data(), back.size()));
  }
}

// These files were written on x86-64. Other processors and later versions must agree with them.
TEST(stored_files_of_format_1_give_their_first_results) {
  const std::string folder = STORED "/format-1/";
  const Scene scene(7, false);
  std::ifstream expected(folder + "detections.txt");
  for (const auto& [box, score, label] :
       detections(load_detector(folder + "rings.forest"), scene.image())) {
    for (const float value : {box.left, box.top, box.right, box.bottom, score}) {
      float stored = NAN;
      CHECK(expected >> stored && std::abs(value - stored) < 1e-3f);
    }
  }
  CHECK((expected >> std::ws).eof());
  CHECK(encode(make_kit(load_detector(folder + "rings.forest"))) ==
        encode(load_detector(folder + "rings.kit")));

  const auto classifier = std::get<Classifier>(decode(contents(folder + "table.forest")));
  std::ifstream table(folder + "table.txt");
  std::vector<double> row(classifier.offsets.size()), posteriors(classifier.forest.classes);
  Job job;
  do {
    for (double& value : row) table >> value;
    predict(classifier, {nullptr, row.data(), 1, row.size()}, posteriors.data(), job);
    for (const double posterior : posteriors) {
      double stored = NAN;
      CHECK(table >> stored && std::abs(posterior - stored) < 1e-6);
    }
  } while (!(table >> std::ws).eof());
}

TEST(stored_files_of_format_2_hold_the_format_1_models_and_a_pixel_range) {
  for (const std::string name : {"rings.forest", "rings.kit"}) {
    const std::string path = STORED "/format-2/" + name;
    Detector detector = load_detector(path);
    CHECK(detector.pixel_range && detector.pixel_range->low == 29000 &&
          detector.pixel_range->high == 31040);
    CHECK(encode(detector) == contents(path));
    detector.pixel_range.reset();
    CHECK(encode(detector) == contents(STORED "/format-1/" + name));
  }
}

TEST(c_api_returns_the_pixel_range_only_if_the_model_stores_one) {
  acclimate_model *without_range, *with_range;
  CHECK(acclimate_load_file(STORED "/format-1/rings.kit", &without_range, nullptr) == ACCLIMATE_OK);
  CHECK(acclimate_load_file(STORED "/format-2/rings.kit", &with_range, nullptr) == ACCLIMATE_OK);
  double low = -1, high = -1;
  CHECK(!acclimate_get_pixel_range(nullptr, &low, &high));
  CHECK(!acclimate_get_pixel_range(without_range, &low, &high) && low == -1 && high == -1);
  CHECK(acclimate_get_pixel_range(with_range, nullptr, nullptr));
  CHECK(acclimate_get_pixel_range(with_range, &low, &high) && low == 29000 && high == 31040);
  acclimate_model_free(without_range);
  acclimate_model_free(with_range);
}

TEST(adapter_preserves_the_pixel_range) {
  const Detector kit = load_detector(STORED "/format-2/rings.kit");
  Adapter adapter(kit, {{Method::kPath}});
  for (const Scene& scene : draw_scenes(2, true)) adapter.add(scene.image(), scene.boxes);
  Job job;
  const auto range = adapter.adapt(job).detector.pixel_range;
  CHECK(range && range->low == 29000 && range->high == 31040);
}

TEST(a_save_killed_at_any_moment_leaves_a_whole_model) {
  const Detector models[] = {day_detector(), make_kit(day_detector())};
  const Folder folder;
  save(models[0], folder.model);
  for (useconds_t delay = 0; delay < 20000; delay += 333) {
    const auto save_for_ever = [&] {
      for (size_t i = 0;; ++i) save(models[i % 2], folder.model);
      return 0;
    };
    const int status = in_child(save_for_ever, [&](pid_t child) {
      usleep(delay);
      kill(child, SIGKILL);
    });
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    const std::string bytes = contents(folder.model);
    CHECK(bytes == encode(models[0]) || bytes == encode(models[1]));
  }
  save(models[0], folder.model);
  CHECK(folder.file_count() == 1);
}

TEST(a_full_disk_is_an_error_that_keeps_the_old_model) {
  const Detector kit = make_kit(day_detector());
  const Folder folder;
  save(kit, folder.model);
  const auto save_too_much = [&] {
    const rlimit small{100, 100};
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &small);
    return refuses("cannot write", [&] { save(day_detector(), folder.model); }) ? 0 : 1;
  };
  CHECK(in_child(save_too_much, [](pid_t) {}) == 0);
  CHECK(contents(folder.model) == encode(kit) && folder.file_count() == 1);
}

TEST(threads_save_to_one_path_in_turn) {
  const Detector models[] = {day_detector(), make_kit(day_detector())};
  const Folder folder;
  const auto save_and_load = [&](int which) {
    for (int i = 0; i < 30; ++i) {
      save(models[which], folder.model);
      CHECK(load_detector(folder.model).classes[0].name == "ring");
    }
  };
  auto other = std::async(std::launch::async, save_and_load, 1);
  save_and_load(0);
  other.get();
}

TEST(a_bad_path_is_named) {
  const Folder folder;
  CHECK(refuses("/model: cannot open it: No such file", [&] { load_detector(folder.model); }));
  CHECK(refuses("not a plain file", [&] { load_detector(folder.path); }));
  CHECK(refuses("not a plain file", [&] { save(day_detector(), folder.path); }));
  CHECK(refuses("no detector", [] { load_detector(STORED "/format-1/table.forest"); }));
}
