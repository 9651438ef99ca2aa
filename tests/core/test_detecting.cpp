#include <future>

#include "acclimate/c_api.h"
#include "acclimate/model_file.h"
#include "heap.h"
#include "scenes.h"
#include "testing.h"

using namespace acclimate;

TEST(a_trained_detector_finds_unseen_objects) { CHECK(recall(day_detector(), false) >= 0.9); }

TEST(every_pixel_format_and_stride_gives_the_same_detections) {
  Scene scene(50, false);
  constexpr ptrdiff_t kWidth = Scene::kWidth, kHeight = Scene::kHeight, kStride = 3 * kWidth + 5;
  std::vector<uint8_t> bottom_first_bgr(kStride * kHeight), grey(kStride * kHeight);
  const auto in_colour = detections(day_detector(), scene.image());
  for (ptrdiff_t y = 0; y < kHeight; ++y) {
    for (ptrdiff_t x = 0; x < kWidth; ++x) {
      uint8_t* pixel = &scene.pixels[3 * (y * kWidth + x)];
      std::reverse_copy(pixel, pixel + 3, &bottom_first_bgr[(kHeight - 1 - y) * kStride + 3 * x]);
      grey[y * kStride + x] = pixel[0] = pixel[2] = pixel[1];
    }
  }
  const uint8_t* top = &bottom_first_bgr[(kHeight - 1) * kStride];
  CHECK(are_same(in_colour,
                 detections(day_detector(), {top, kWidth, kHeight, -kStride, PixelFormat::kBgr})));
  CHECK(are_same(
      detections(day_detector(), scene.image()),
      detections(day_detector(), {grey.data(), kWidth, kHeight, kStride, PixelFormat::kGrey})));
}

TEST(a_bad_image_is_refused) {
  const uint8_t pixels[12] = {};
  CHECK(refuses("empty", [] { detections(day_detector(), {}); }));
  CHECK(refuses("stride", [&] { detections(day_detector(), {pixels, 2, 2, 5}); }));
  CHECK(refuses("format", [&] { detections(day_detector(), {pixels, 2, 2, 6, PixelFormat{3}}); }));
  CHECK(refuses("a kit", [&] { detections(make_kit(day_detector()), {pixels, 2, 2, 6}); }));
}

TEST(min_height_adds_smaller_detections_up_to_the_enlargement_limit) {
  const ClassModel& model = day_detector().classes[0];
  CHECK(get_min_height(model, 0) == model.min_height);
  CHECK(get_min_height(model, 1000) == model.min_height);
  CHECK(get_min_height(model, 0.01f) == model.window.object_height / kMaxEnlargement);

  const Scene scene(50, false);
  constexpr size_t kWidth = Scene::kWidth / 2, kHeight = Scene::kHeight / 2;
  std::vector<uint8_t> halved(kWidth * kHeight);
  for (size_t i = 0; i < halved.size(); ++i) {
    halved[i] = scene.pixels[3 * 2 * (i / kWidth * Scene::kWidth + i % kWidth) + 1];
  }
  const auto count_small_detections = [&](float min_height) {
    Job job;
    Scanner scanner;
    const auto& results =
        scanner.detect(day_detector(), {halved.data(), kWidth, kHeight, kWidth, PixelFormat::kGrey},
                       job, min_height);
    return std::count_if(results.begin(), results.end(), [&](const Detection& detection) {
      return detection.score > 0.5f && detection.box.height() < 0.7f * model.min_height;
    });
  };
  CHECK(count_small_detections(model.min_height / 2) > count_small_detections(0));
}

TEST(only_the_first_frame_of_a_size_allocates) {
  Detector eager = day_detector();
  eager.classes.push_back(eager.classes[0]);
  const std::string bytes = encode(eager);
  acclimate_model* model;
  acclimate_scanner* scanner;
  CHECK(acclimate_load_memory(bytes.data(), bytes.size(), &model, nullptr) == ACCLIMATE_OK);
  CHECK(acclimate_scanner_new(&scanner, nullptr) == ACCLIMATE_OK);
  const auto count_in = [&](const std::vector<uint8_t>& pixels) {
    const acclimate_image image{pixels.data(), Scene::kWidth, Scene::kHeight, 3 * Scene::kWidth,
                                ACCLIMATE_RGB};
    const acclimate_detection* found;
    size_t count = 0;
    CHECK(acclimate_detect(scanner, model, &image, &found, &count, nullptr) == ACCLIMATE_OK);
    return count;
  };
  const std::vector<Scene> scenes = draw_scenes(5, false, 100);
  const size_t in_blank = count_in(std::vector<uint8_t>(scenes[0].pixels.size(), 50));

  const ptrdiff_t before = heap.allocations;
  for (const Scene& scene : scenes) CHECK(count_in(scene.pixels) > in_blank);
  CHECK(heap.allocations == before);
  acclimate_scanner_free(scanner);
  acclimate_model_free(model);
}

TEST(threads_share_one_model_while_it_adapts) {
  const Detector& model = day_detector();
  const std::vector<Scene> scenes = draw_scenes(4, false, 100);
  std::vector<std::future<std::vector<Detection>>> results;
  for (const Scene& scene : scenes) {
    results.push_back(std::async(std::launch::async, [&] {
      Job job(2);
      return Scanner().detect(model, scene.image(), job);
    }));
  }
  Job job(2);
  adapt_detector(model, frames_of(scenes), {Method::kNode}, 0, job);
  for (size_t i = 0; i < scenes.size(); ++i) {
    CHECK(are_same(results[i].get(), detections(model, scenes[i].image())));
  }
}
