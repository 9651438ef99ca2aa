#include <unistd.h>

#include <cstring>

#include "acclimate/c_api.h"
#include "acclimate/model_file.h"
#include "heap.h"
#include "qp/working_set.h"
#include "robot/frame_store.h"
#include "scenes.h"
#include "testing.h"

using namespace acclimate;

extern "C" acclimate_status adapt_from_c(const void*, size_t, const acclimate_adapter_settings*,
                                         const acclimate_image*, const acclimate_annotation*,
                                         const char*, size_t*, acclimate_error*);

namespace {

AdapterSettings budgeted(Method method, size_t budget) {
  return {{method}, 0, budget, Scene::kWidth, Scene::kHeight};
}

size_t least_budget(const Detector& source, Method method) {
  try {
    Adapter(source, budgeted(method, 1));
  } catch (const BudgetTooSmall& refusal) {
    return refusal.needed;
  }
  return 0;
}

Detector adapted(const Detector& source, const AdapterSettings& settings,
                 const std::vector<Scene>& scenes) {
  Adapter adapter(source, settings);
  for (const Scene& scene : scenes) adapter.add(scene.image(), scene.boxes);
  Job job;
  return adapter.adapt(job).detector;
}

/// Makes allocation `number` from now fail. False if `work` made fewer, and so succeeded.
template <class Work>
bool fails_at(ptrdiff_t number, const Work& work) {
  heap.countdown = number;
  try {
    work();
  } catch (const std::bad_alloc&) {
  }
  return heap.countdown.exchange(-1) <= 0;
}

}  // namespace

TEST(a_stored_kit_and_added_frames_give_the_whole_models_path_adapt) {
  const std::vector<Scene> nights = draw_scenes(4, true);
  Job job(2);
  const Detector whole =
      adapt_detector(day_detector(), frames_of(nights), {Method::kPath}, 0, job).detector;
  const Detector kit = decode_detector(encode(make_kit(day_detector())));
  CHECK(encode(adapted(kit, {{Method::kPath}}, nights)) == encode(whole));
  CHECK(refuses("Path-Adapt only", [&] { Adapter(kit, {{Method::kNode}}); }));
  CHECK(refuses("no usable box", [&] { adapted(kit, {{Method::kPath}}, {}); }));
}

TEST(every_method_keeps_the_least_budget_and_learns) {
  const Detector& source = day_detector();
  CHECK(recall(source, true) < 0.5);
  const std::vector<Scene> few = draw_scenes(6, true), many = draw_scenes(150, true);
  for (const Method method : {Method::kNode, Method::kPath, Method::kTree, Method::kBlend}) {
    const size_t budget = least_budget(source, method);
    CHECK(refuses(std::to_string(budget).c_str(),
                  [&] { Adapter(source, budgeted(method, budget - 1)); }));
    const ptrdiff_t before = heap.mark();
    const Detector result =
        adapted(source, budgeted(method, budget), method == Method::kPath ? many : few);
    CHECK(static_cast<size_t>(heap.peak - before) <= budget);
    CHECK(recall(result, true) >= 0.8);
  }
}

TEST(a_bad_frame_is_refused_and_changes_nothing) {
  const Scene scene(0, true);
  AdapterSettings settings = budgeted(Method::kPath, 8 << 20);
  --settings.max_width;
  Adapter adapter(day_detector(), settings);
  CHECK(refuses("larger than", [&] { adapter.add(scene.image(), {}); }));
  CHECK(refuses("label", [&] { adapter.add(scene.image(), {{{0, 0, 9, 9}, 1}}); }));
  CHECK(refuses("inverted", [&] { adapter.add(scene.image(), {{{9, 0, 0, 9}}}); }));
  CHECK(adapter.frames_kept() == 0);
  CHECK(refuses("max_width", [] { Adapter(day_detector(), {{}, 0, 8 << 20}); }));
}

TEST(a_full_store_keeps_whole_frames_early_and_late_and_the_rare_ones) {
  FrameStore store(300000, 2, 0);
  for (uint32_t i = 0; i < 400; ++i) {
    // An ignored box carries the frame's number.
    std::vector<Annotation> boxes{{{0, 0, 1, 1}, i, true}};
    if (i % 2 == 1) boxes.push_back({{0, 0, 9, 9}, i == 5});
    store.add(Scene(i, true).image(), boxes);
  }
  const Footage footage = store.footage();
  size_t early = 0, empty = 0, rare = 0;
  Job job;
  Octaves kept, original;
  for (size_t i = 0; i < store.size(); ++i) {
    const uint32_t number = footage.annotations[i][0].label;
    early += number < 200;
    empty += number % 2 == 0;
    rare += number == 5;
    footage.load(i, kept, job);
    original.assign(Scene(number, true).image());
    for (size_t c = 0; c < 3; ++c) CHECK(kept.plane(c, 1).pixels == original.plane(c, 1).pixels);
    CHECK(kept.plane(0, 0).pixels == original.plane(0, 0).pixels);
  }
  CHECK(store.size() > 30 && store.size() < 100);
  CHECK(early > store.size() / 4 && early < 3 * store.size() / 4);
  CHECK(empty > 0 && empty < store.size() / 3 && rare == 1);
}

TEST(a_failed_allocation_leaks_nothing_and_leaves_all_usable) {
  const Detector& source = day_detector();
  const std::string bytes = encode(source);
  const Scene scene(0, true);
  Adapter adapter(source, budgeted(Method::kPath, least_budget(source, Method::kPath)));
  for (ptrdiff_t n = 1; fails_at(n, [&] { adapter.add(scene.image(), scene.boxes); }); ++n) {
    CHECK(adapter.frames_kept() == 0);
  }
  Job job;
  const std::string expected = encode(adapter.adapt(job).detector);
  const ptrdiff_t live = heap.live;
  for (ptrdiff_t n = 1; fails_at(n, [&] { adapter.adapt(job); }); n += 1 + n) {
    CHECK(heap.live == live);
  }
  CHECK(encode(source) == bytes && encode(adapter.adapt(job).detector) == expected);
}

TEST(osqp_survives_each_failed_allocation) {
  HingeProblem problem(2, 1, true);
  problem.row(0)[0] = 1;
  problem.hinges = {{0, 1, 1, 5}, {1, -1, 1, 5}};
  Job job;
  const ptrdiff_t live = heap.live;
  ptrdiff_t n = 1;
  while (fails_at(n, [&] { solve_qp(problem, job); })) ++n;
  CHECK(n > 10);
  CHECK(heap.live == live);
}

TEST(c_adapts_and_reports_each_failure_as_a_status) {
  const std::string kit = encode(make_kit(day_detector()));
  const std::string path = "adapted-" + std::to_string(getpid());
  const Scene scene(0, true);
  const acclimate_image image{scene.pixels.data(), Scene::kWidth, Scene::kHeight, 3 * Scene::kWidth,
                              ACCLIMATE_RGB};
  const auto [left, top, right, bottom] = scene.boxes[0].box;
  const acclimate_annotation box{{left, top, right, bottom}, 0, 0};
  acclimate_adapter_settings settings{ACCLIMATE_DEFAULT_METHOD, 0, 1000, Scene::kWidth,
                                      Scene::kHeight};
  acclimate_error error;
  size_t count = 0;
  const auto run = [&](size_t size, const acclimate_image* frame) {
    return adapt_from_c(kit.data(), size, &settings, frame, &box, path.c_str(), &count, &error);
  };

  CHECK(run(kit.size() - 1, &image) == ACCLIMATE_ERROR && std::strstr(error.message, "truncated"));
  CHECK(run(kit.size(), &image) == ACCLIMATE_BUDGET_TOO_SMALL);
  settings.memory_budget = error.bytes_needed;
  CHECK(run(kit.size(), nullptr) == ACCLIMATE_ERROR && std::strstr(error.message, "NULL"));
  acclimate_status status = ACCLIMATE_OK;
  CHECK(fails_at(500, [&] { status = run(kit.size(), &image); }));
  CHECK(status == ACCLIMATE_OUT_OF_MEMORY && count == 0);
  CHECK(run(kit.size(), &image) == ACCLIMATE_OK && count > 0);
  CHECK(unlink(path.c_str()) == 0);
  settings.method = 9;
  CHECK(run(kit.size(), &image) == ACCLIMATE_ERROR && std::strstr(error.message, "method"));
}
