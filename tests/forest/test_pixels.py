"""A forest on high-bit-depth images, with a stored pixel range, and on small objects."""

import logging
import pickle
import struct
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

import acclimate
from acclimate import AcclimateError, _core
from acclimate.data import read_image, write_coco
from acclimate.forest import ForestDetector
from helpers import invoke

STORED = Path(__file__).parents[1] / "stored"
RANGE = (29000, 31040)


def write_encoded(scenes, directory, encode, suffix=".png"):
    """Write `encode` of each grey image, and the annotations."""
    (directory / "images").mkdir(parents=True)
    samples = []
    for sample in scenes.samples:
        path = (directory / "images" / sample.name).with_suffix(suffix)
        grey = read_image(sample.path)[..., 1]
        Image.fromarray(encode(grey)).save(path, compress_level=1)
        samples.append(replace(sample, name=path.name, path=path))
    write_coco(replace(scenes, samples=samples), directory / "annotations.json")
    return acclimate.read_dataset(directory)


def make_encoder(offset, step, dtype=np.uint16):
    """Sensor noise fills the low bits, so the 8-bit values cannot be read off exactly."""
    generator = np.random.default_rng(0)
    return lambda grey: (offset + step * (grey + generator.random(grey.shape))).astype(dtype)


def encode_radiometric(grey):
    return 29000 + 8 * grey.astype(np.uint16)


def compute_ap50(detector, scenes):
    return acclimate.evaluate(acclimate.detect(detector, scenes), scenes).ap50


def train_small_forest(scenes):
    return ForestDetector.train(scenes, classes=["person"], trees=12, rounds=2)


@pytest.fixture(scope="module")
def grey_train(night, tmp_path_factory):
    return write_encoded(night, tmp_path_factory.mktemp("grey"), np.asarray)


@pytest.fixture(scope="module")
def grey_detector(grey_train):
    return train_small_forest(grey_train)


@pytest.fixture(scope="module")
def people(night_test):
    return night_test.with_classes(["person"])


@pytest.mark.parametrize(
    ("offset", "step", "dtype"), [(0, 4, "u2"), (0, 16, "u2"), (29000, 8, "u2"), (-5, 0.1, "f4")]
)
def test_default_mapping_gives_the_8_bit_ap(grey_detector, people, tmp_path, offset, step, dtype):
    expected = compute_ap50(grey_detector, write_encoded(people, tmp_path / "8", np.asarray))
    encoded = write_encoded(people, tmp_path / "16", make_encoder(offset, step, dtype), ".tif")
    assert compute_ap50(grey_detector, encoded) > expected - 0.05 > 0.7


def test_training_on_radiometric_files_gives_the_8_bit_ap(grey_detector, night, people, tmp_path):
    expected = compute_ap50(grey_detector, write_encoded(people, tmp_path / "8", np.asarray))
    encode = make_encoder(29000, 8)
    detector = train_small_forest(write_encoded(night, tmp_path / "train", encode))
    assert compute_ap50(detector, write_encoded(people, tmp_path / "16", encode)) > expected - 0.05


def test_detect_takes_a_path_a_pillow_image_or_an_array(grey_detector, grey_train, tmp_path):
    grey = read_image(grey_train.samples[0].path)[..., 0]
    expected = grey_detector.detect(grey).boxes
    assert len(expected)
    exif, path = Image.Exif(), tmp_path / "a.png"
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(encode_radiometric(grey))).save(path, exif=exif)
    detector = grey_detector.with_options(pixel_range=RANGE)
    with Image.open(path) as image:
        for source in (path, str(path), image, encode_radiometric(grey), grey):
            np.testing.assert_array_equal(detector.detect(source).boxes, expected)


def test_range_is_used_and_stored_by_train_kit_and_adapt(grey_train, tmp_path):
    grey_train = replace(grey_train, samples=grey_train.samples[:2])
    grey_detector = ForestDetector.train(grey_train, classes=["person"], trees=1, rounds=0)
    write_encoded(grey_train, tmp_path / "data", encode_radiometric)

    def run_forest(*arguments, out):
        command = ["forest", *map(str, arguments), "--out", str(tmp_path / out)]
        result = invoke(*command)
        assert result.exit_code == 0
        return acclimate.load(tmp_path / out)

    def encode_with_range(detector):
        return detector.with_options(pixel_range=RANGE)._model.encode()

    options = ("--class", "person", "--trees", 1, "--rounds", 0, "--pixel-range", *RANGE)
    trained = run_forest("train", tmp_path / "data", *options, out="model")
    assert trained._model.encode() == encode_with_range(grey_detector)
    assert pickle.loads(pickle.dumps(trained)).pixel_range == RANGE
    assert run_forest("kit", tmp_path / "model", out="kit").pixel_range == RANGE

    adapt = ("adapt", tmp_path / "kit", tmp_path / "data", "--no-report")
    expected = encode_with_range(grey_detector.adapt(grey_train, "path"))
    assert run_forest(*adapt, out="adapted")._model.encode() == expected
    overridden = run_forest(*adapt, "--pixel-range", 28000, 32000, out="adapted")
    assert overridden.pixel_range == (28000, 32000)
    assert encode_with_range(overridden) != expected


def test_check_set_is_decoded_with_the_adapted_range(grey_detector, night, people, tmp_path):
    def add_furnace(grey):
        values = encode_radiometric(grey)
        values[:8, :8], values[:8, 8:16] = 65000, 100
        return values

    target = write_encoded(
        replace(night, samples=night.samples[:2]), tmp_path / "target", add_furnace
    )
    check_set = write_encoded(people, tmp_path / "check", add_furnace)
    expected = compute_ap50(grey_detector, write_encoded(people, tmp_path / "8", np.asarray))
    verdict = grey_detector.adapt(target, check=check_set, pixel_range=RANGE).verdict
    assert verdict.before.ap50 == pytest.approx(expected, abs=0.01)
    assert compute_ap50(grey_detector, check_set) < expected - 0.1
    assert grey_detector.pixel_range is None


@pytest.mark.parametrize("name", ["rings.forest", "rings.kit"])
def test_stored_files_keep_their_format_version(name, tmp_path):
    old, new = ((STORED / f"format-{version}" / name).read_bytes() for version in (1, 2))
    assert struct.unpack_from("<I12xdd", new, 8) == (2, *RANGE)
    assert new[40:-4] == old[24:-4]
    for version, content, pixel_range in ((1, old, None), (2, new, RANGE)):
        detector = acclimate.load(STORED / f"format-{version}" / name)
        detector.save(tmp_path / name)
        assert detector.pixel_range == pixel_range
        assert (tmp_path / name).read_bytes() == content


@pytest.mark.parametrize("pixel_range", [(5, 5), (9, 1), (0, np.inf), (-1e308, 1e308)])
def test_invalid_stored_range_is_rejected(pixel_range):
    content = bytearray((STORED / "format-2/rings.kit").read_bytes()[:-4])
    struct.pack_into("<dd", content, 24, *pixel_range)
    with pytest.raises(AcclimateError, match="damaged"):
        _core.decode(bytes(content) + struct.pack("<I", zlib.crc32(content)))


def test_min_size_finds_objects_under_the_trained_size(forest_detector, day_test, tmp_path, caplog):
    def shrink_sample(sample):
        with Image.open(sample.path) as image:
            image.reduce(2).save(tmp_path / sample.name, quality=95)
        path = tmp_path / sample.name
        return replace(sample, path=path, width=160, height=96, boxes=sample.boxes / 2)

    small = replace(day_test, samples=[shrink_sample(s) for s in day_test.samples[:8]])
    with caplog.at_level(logging.INFO, "acclimate"):
        default = acclimate.evaluate(acclimate.detect(forest_detector, small), small).ap50
        assert f"person {forest_detector.min_sizes['person']:.0f} px" in caplog.text
        lowered = acclimate.evaluate(acclimate.detect(forest_detector, small, min_size=12), small)
        assert "person 12 px, car 12 px" in caplog.text
    assert lowered.ap50 > 0.8
    assert default < 0.5


def test_min_size_only_lowers_and_is_not_saved(forest_detector):
    person_size, car_size = forest_detector.min_sizes.values()
    assert car_size < 40 < person_size
    lowered = forest_detector.with_options(min_size=40)
    assert pickle.loads(pickle.dumps(lowered)).min_sizes == {"person": 40, "car": car_size}
    assert lowered._model.encode() == forest_detector._model.encode()
    at_limit = forest_detector.with_options(min_size=car_size / 8)
    assert at_limit.min_sizes == {"person": person_size / 8, "car": car_size / 8}
    with pytest.raises(AcclimateError, match="past 268 million pixels"):
        at_limit.detect(np.zeros((2200, 2200), np.uint8))


@pytest.mark.parametrize("min_size", [1, 0, -3, np.nan, np.inf, "12"])
def test_min_size_past_the_limit_is_rejected(forest_detector, min_size):
    with pytest.raises(AcclimateError, match=r"min_size must be at least [\d.]+ px"):
        forest_detector.with_options(min_size=min_size)


def test_deep_options_are_rejected(forest_detector):
    with pytest.raises(AcclimateError, match=r"^scale: not an option of a forest"):
        forest_detector.with_options(scale=2, max_detections=None)
