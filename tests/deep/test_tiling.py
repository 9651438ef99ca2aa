"""Input scales, tiles and limits, with a detector whose right answer is known exactly."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

import acclimate
from acclimate import AcclimateError, deep
from acclimate.data import Dataset, Sample
from acclimate.deep.augmentation import Augmentation
from acclimate.deep.collapse import select_probes
from acclimate.deep.config import Config, ModelConfig
from acclimate.deep.fitting import fit_config_to_source, fit_detector_to_target
from acclimate.deep.scaling import get_input_scale
from acclimate.deep.tiling import build_pyramid, get_max_tile_side


class SquareFinder(torch.nn.Linear):
    """Finds bright regions of 18 to 90 px, even cut ones, under torchvision's limit of 100."""

    def __init__(self):
        super().__init__(1, 1)
        self.detections_per_img, self.input_sizes = 100, []

    def __deepcopy__(self, memo):
        duplicate = SquareFinder()
        duplicate.input_sizes = self.input_sizes
        return duplicate

    def forward(self, images):
        outputs = []
        for image in images:
            self.input_sizes.append(tuple(image.shape[:0:-1]))
            regions = ndimage.find_objects(ndimage.label(image[0].numpy() > 0.5)[0])
            boxes = torch.tensor([[x.start, y.start, x.stop, y.stop] for y, x in regions]).view(
                -1, 4
            )
            long_sides = (boxes[:, 2:] - boxes[:, :2]).amax(dim=1)
            boxes = boxes[(long_sides >= 18) & (long_sides <= 90)][
                : self.detections_per_img
            ].float()
            ones = torch.ones(len(boxes))
            outputs.append({"boxes": boxes, "scores": 0.95 * ones, "labels": ones.long()})
        return outputs


def build_detector(**settings):
    return deep.DeepDetector(SquareFinder(), ("square",), Config(model=ModelConfig(**settings)))


def lay_out_squares(size, side, pitch):
    starts = [range(7, length - side, pitch) for length in size]
    return np.array([[x, y, x + side, y + side] for x in starts[0] for y in starts[1]], float)


def draw_squares(size, boxes, value=255):
    image = Image.new("L", size)
    for box in boxes.astype(int).tolist():
        image.paste(value, box)
    return image


def build_dataset(directory, size, box_lists, value=255):
    samples = []
    for index, boxes in enumerate(box_lists):
        path = directory / f"{size[0]}-{index:02}.png"
        draw_squares(size, boxes, value).save(path, compress_level=1)
        flags = np.zeros(len(boxes), bool)
        samples.append(Sample(path.name, path, *size, boxes, flags.astype(int), flags))
    return Dataset(samples, ("square",))


def assert_same_boxes(detections, expected, tolerance):
    assert len(detections) == len(expected)
    distances = np.abs(detections.boxes[:, None] - expected).max(axis=2)
    assert distances.min(axis=0).max() <= tolerance


@given(
    st.tuples(st.integers(1, 9000), st.integers(1, 9000)),
    st.sampled_from([0, 320, 640, 3840]),
    st.sampled_from([0, 0.3, 1, 2]),
)
def test_every_level_covers_the_frame_with_bounded_tiles(size, frame_side, scale):
    model = ModelConfig(frame_side=frame_side, scale=scale)
    pyramid = build_pyramid(torch.tensor(size, dtype=torch.float64), model)
    assert (pyramid.levels == 0).sum() == 1
    assert pyramid.sizes.max() <= get_max_tile_side(model) + 2
    assert (pyramid.scales[1:] / pyramid.scales[:-1] <= 2.501).all()
    for level in range(len(pyramid.scales)):
        regions = pyramid.regions[pyramid.levels == level]
        for axis in (0, 1):
            starts, ends = regions[:, axis].unique(), regions[:, axis + 2].unique()
            assert (starts[0], ends[-1]) == (0, size[axis])
            assert ((ends[:-1] - starts[1:]) * pyramid.scales[level] >= 120).all()


@pytest.mark.parametrize("frame_side", [0, 640])
@pytest.mark.parametrize("size", [(1920, 1080), (3840, 2160)])
def test_a_larger_frame_works_with_objects_of_either_size(size, frame_side):
    detector, factor = build_detector(frame_side=frame_side), size[0] // 640
    for side in (29, 29 * factor):
        boxes = lay_out_squares(size, side, 7 * side)
        assert_same_boxes(detector.detect(draw_squares(size, boxes)), boxes, 0.06 * side)


def test_a_training_size_frame_takes_one_pass_and_a_sharper_one_stops_early():
    detector = build_detector(frame_side=1280)
    detector.detect(draw_squares((1280, 720), lay_out_squares((1280, 720), 60, 300)))
    assert detector.network.input_sizes == [(640, 360)]
    detector = build_detector(frame_side=640)
    detector.detect(draw_squares((3840, 2160), lay_out_squares((3840, 2160), 300, 900)))
    assert sum(map(np.prod, detector.network.input_sizes)) < 0.3 * 3840 * 2160


def test_an_object_larger_than_the_overlap_comes_from_a_coarser_level():
    small = lay_out_squares((900, 1080), 29, 150)
    boxes = np.vstack([small, [1100, 400, 1360, 660]])
    detections = build_detector(scale=1).detect(draw_squares((1920, 1080), boxes))
    assert_same_boxes(detections, boxes, 3)


def test_a_crowd_is_not_cut_unless_the_limit_is_pinned():
    boxes = lay_out_squares((640, 640), 24, 37)
    image, detector = draw_squares((640, 640), boxes), build_detector()
    assert len(boxes) == 289
    assert_same_boxes(detector.detect(image), boxes, 0)
    assert len(detector.with_options(max_detections=150).detect(image)) == 150
    assert detector.network.detections_per_img == 100


def test_a_pinned_scale_enlarges_small_objects():
    boxes = lay_out_squares((320, 240), 10, 70)
    image = draw_squares((320, 240), boxes)
    assert not len(build_detector().detect(image))
    assert_same_boxes(build_detector().with_options(scale=2).detect(image), boxes, 0.5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"scale": -1}, "scale: .*not -1"),
        ({"max_detections": 10**6}, "max_detections"),
        ({"pixel_range": (9, 1)}, "low value 9"),
        ({"min_size": 20}, "no option min_size"),
    ],
)
def test_an_invalid_option_is_named(options, cause):
    with pytest.raises(AcclimateError, match=cause):
        build_detector().with_options(**options)


def test_frames_share_a_scale_only_if_they_agree(tmp_path):
    size, detector = (1920, 1080), build_detector(frame_side=640)
    small, large = lay_out_squares(size, 20, 400), lay_out_squares(size, 240, 500)
    mixed = build_dataset(tmp_path, size, [small] * 9 + [large] * 9)
    assert detector.prepare_for(mixed.samples[:9]).config.model.frame_scales == ((1920, 1),)
    assert detector.prepare_for(mixed.samples).config.model.frame_scales == ()
    assert acclimate.evaluate(acclimate.detect(detector, mixed), mixed).ap50 == 1


def test_frames_agree_if_neighbouring_levels_find_most_of_their_objects(tmp_path):
    size, detector = (1920, 1080), build_detector(frame_side=640)
    # Every level finds the 80 px squares, and only the finest finds the 20 px one.
    common = lay_out_squares(size, 80, 500)
    box_lists = [common, np.vstack([common[:2], [900, 900, 920, 920]])] * 5
    samples = build_dataset(tmp_path, size, box_lists).samples
    assert len(detector.prepare_for(samples).config.model.frame_scales) == 1


def test_training_settings_follow_the_objects_and_yield_to_the_config(tmp_path):
    def fit(size, side, pitch, **settings):
        dataset = build_dataset(tmp_path, size, [lay_out_squares(size, side, pitch)])
        return fit_config_to_source("cpu", dataset, {"model": settings}).model

    assert fit((640, 480), 12, 100) == ModelConfig(frame_side=640)
    assert fit((3840, 2160), 174, 900) == ModelConfig(frame_side=3840)
    fitted = fit((3840, 2160), 29, 400)
    assert 29 * get_input_scale(3840, 2160, fitted) == pytest.approx(24, abs=0.1)
    assert (fitted.tile_size, fitted.base_detections) == (640, 100)
    assert fit((3840, 2160), 29, 900, max_side=640) == ModelConfig(frame_side=3840)
    assert fit((640, 640), 24, 37).base_detections == 600


def test_training_crops_hold_both_small_and_large_objects_of_a_tiled_frame(tmp_path):
    boxes = np.array([[100.0, 100, 124, 124], [900, 300, 1500, 900]])
    samples = build_dataset(tmp_path, (1920, 1080), [boxes]).samples
    model = ModelConfig(max_side=1920, tile_size=640, frame_side=1920)
    augment, rng = Augmentation((256, 256), 1, 0, model, recolour=False), np.random.default_rng(0)
    widths = set()
    for _ in range(12):
        pixels, target = augment(samples, rng)
        for left, top, right, bottom in target["boxes"].round().long().tolist():
            assert pixels[:, top + 1 : bottom - 1, left + 1 : right - 1].min() > 0.9
            widths.add(right - left)
    assert 24 in widths
    assert max(widths) > 240


@pytest.mark.parametrize(("side", "expected_scale"), [(29, 1), (240, 1 / 3)])
def test_the_target_scale_is_found_where_the_detector_finds_nothing(tmp_path, side, expected_scale):
    source_boxes = lay_out_squares((640, 360), 29, 100)
    source = build_dataset(tmp_path, (640, 360), [source_boxes])
    target_boxes = lay_out_squares((1920, 1080), side, 100 * side // 29)
    target = build_dataset(tmp_path, (1920, 1080), [target_boxes], value=60)
    detector = build_detector()
    assert not len(detector.detect(target.samples[0].path))
    model = fit_detector_to_target(detector, source, target).config.model
    assert get_input_scale(1920, 1080, model) == pytest.approx(expected_scale)
    assert get_input_scale(640, 360, model) == 1
    pinned = fit_detector_to_target(detector, source, target, scale=0.5).config.model
    assert (get_input_scale(1920, 1080, pinned), get_input_scale(640, 360, pinned)) == (0.5, 1)


def test_the_collapse_check_takes_fewer_frames_if_they_are_tiled():
    frames = [Sample("a", None, 3840, 2160)] * 100
    assert len(select_probes(frames, ModelConfig(frame_side=3840))) == 48
    assert len(select_probes(frames, ModelConfig(scale=1))) == 8


def test_a_run_remembers_its_pixel_range(tmp_path):
    boxes = lay_out_squares((200, 100), 29, 100)
    dataset = build_dataset(tmp_path, (200, 100), [boxes])
    dataset = replace(dataset, samples=[replace(dataset.samples[0], pixel_range=(0, 4000))])
    config = fit_config_to_source("cpu", dataset)
    deep.DeepDetector(SquareFinder(), ("square",), config).save(tmp_path / "run")
    detector = deep.DeepDetector.load(tmp_path / "run", SquareFinder())
    frame = np.asarray(draw_squares((200, 100), boxes), np.uint16) * 4
    assert not len(detector.detect(frame))
    assert_same_boxes(detector.with_options(pixel_range=(0, 1020)).detect(frame), boxes, 0)
