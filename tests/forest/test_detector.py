import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from acclimate import AcclimateError, detect, evaluate
from acclimate.data import read_image
from acclimate.forest import ForestDetector
from helpers import noise

METHODS = ["blend", "node", "path", "tree"]


def ap50(detector, scenes):
    return evaluate(detect(detector, scenes), scenes).ap50


def assert_same(a, b):
    for field in ("boxes", "scores", "labels"):
        np.testing.assert_array_equal(getattr(a, field), getattr(b, field))


def edited(scenes, change):
    return replace(scenes, samples=[change(sample) for sample in scenes.samples])


def test_both_classes_are_found_in_new_scenes(forest_detector, day_test):
    result = evaluate(detect(forest_detector, day_test), day_test)
    assert result.per_class["person"].ap50 > 0.85
    assert result.per_class["car"].ap50 > 0.85


@pytest.mark.parametrize("method", METHODS)
def test_adaptation_helps_at_night(forest_detector, night, night_test, method):
    before = ap50(forest_detector, night_test)
    assert ap50(forest_detector.adapt(night, method), night_test) > before + 0.1
    assert ap50(forest_detector, night_test) == before


@pytest.mark.parametrize("method", METHODS)
def test_one_seed_gives_one_model_on_any_threads(night, method):
    def model(threads, seed):
        options = {"classes": ["person"], "trees": 4, "rounds": 1, "n_jobs": threads}
        source = ForestDetector.train(night, seed=seed, **options)
        return source.adapt(night, method, seed=seed)._model.encode()

    assert model(1, 0) == model(3, 0) != model(2, 1)


def test_threads_and_copies_detect_alike(forest_detector, day_test):
    images = [read_image(sample.path) for sample in day_test.samples]
    single, shared = copy.deepcopy(forest_detector), pickle.loads(pickle.dumps(forest_detector))
    single.n_jobs, shared.n_jobs = 1, 3
    with ThreadPoolExecutor(3) as pool:
        for image, found in zip(images, pool.map(shared.detect, images), strict=True):
            assert_same(found, single.detect(image))


@given(st.integers(1, 200), st.integers(1, 200))
def test_any_size_gives_ordered_boxes_inside_the_image(forest_detector, day, width, height):
    found = forest_detector.detect(read_image(day.samples[0].path)[-height:, :width])
    assert ((found.boxes >= 0) & (found.boxes <= [width, height] * 2)).all()
    assert (found.boxes[:, 2:] > found.boxes[:, :2]).all()
    assert (np.diff(found.scores) <= 0).all()


def test_an_image_smaller_than_the_window_has_no_detections(forest_detector):
    assert forest_detector.detect(noise(193, 16)).boxes.shape == (0, 4)


def test_boxes_take_their_objects_own_shape(forest_detector, day_test):
    true_aspects, found_aspects = [], []
    for sample in day_test.samples:
        found = forest_detector.detect(read_image(sample.path))
        for box in sample.boxes[sample.labels == 1]:
            nearest = found.boxes[abs(found.boxes - box).sum(axis=1).argmin()]
            if abs(nearest - box).max() < 8:
                true_aspects.append(np.divide(*(box[2:] - box[:2])))
                found_aspects.append(np.divide(*(nearest[2:] - nearest[:2])))
    assert np.corrcoef(true_aspects, found_aspects)[0, 1] > 0.5


def test_tight_crops_of_people_are_found(forest_detector, day_test):
    crops = [
        Image.open(sample.path).crop(box)
        for sample in day_test.samples
        for box in sample.boxes[sample.labels == 0].tolist()
    ]
    assert np.mean(["person" in forest_detector.detect(crop).names for crop in crops]) > 0.9


def test_a_very_large_image_works(forest_detector, day_test):
    sample = day_test.samples[0]
    large = np.full((3216, 4288, 3), 128, np.uint8)
    large[3000 : 3000 + sample.height, 3900 : 3900 + sample.width] = read_image(sample.path)
    best = forest_detector.detect(large).boxes[0] - [3900, 3000] * 2
    assert abs(sample.boxes - best).max(axis=1).min() < 12


def test_a_17_by_51_box_among_tall_people_is_counted(night, tmp_path, caplog):
    def enlarged(sample):
        Image.open(sample.path).resize((960, 576)).save(tmp_path / sample.name)
        boxes = 3 * sample.boxes
        return replace(sample, path=tmp_path / sample.name, width=960, height=576, boxes=boxes)

    tall = edited(night.with_classes(["person"]), enlarged)
    next(sample for sample in tall.samples if len(sample.boxes)).boxes[0] = [5, 5, 22, 56]
    ForestDetector.train(tall, trees=1, rounds=0)
    assert "person: could not use 1 of" in caplog.text


def test_ignored_objects_are_not_learnt_as_background(day, day_test):
    def confidence(mark):
        def hide_most(sample):
            hidden = np.full(len(sample.boxes), int(sample.name[:4]) % 4 > 0)
            return replace(sample, ignored=hidden) if mark else sample.select(~hidden)

        detector = ForestDetector.train(edited(day, hide_most), classes=["car"], trees=8, rounds=2)
        return sum((s.scores > 0.7).sum() for s in detect(detector, day_test).samples)

    assert confidence(mark=True) > 1.5 * confidence(mark=False)


def test_a_class_absent_from_the_target_is_kept(forest_detector, night, day_test, caplog):
    adapted = forest_detector.adapt(edited(night, lambda s: s.select(s.labels == 0)))
    assert "car: not adapted" in caplog.text
    before, after = (evaluate(detect(d, day_test), day_test) for d in (forest_detector, adapted))
    assert before.per_class["car"] == after.per_class["car"]


def test_a_target_with_other_classes_lists_both_sets(forest_detector, night):
    with pytest.raises(AcclimateError, match=r"cat.*dog.*person.*car"):
        forest_detector.adapt(replace(night, classes=("cat", "dog")))
