from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from acclimate.deep import curriculum
from acclimate.deep.augmentation import Augmentation
from acclimate.deep.config import CurriculumConfig, ModelConfig
from acclimate.deep.labeller import earned_say
from acclimate.deep.lessons import Lesson, Opinion, lesson
from helpers import dataset, sample

CONFIG = CurriculumConfig(confident=0.6, uncertain=0.45)


def at(*places):
    return [[100 * place, 0, 100 * place + 50, 50] for place in places]


def fused(own, second, say=0.75):
    return lesson(own, Opinion(second, np.array([say, say])), CONFIG)


def test_scores_are_averaged_and_an_unseconded_detection_is_a_false_alarm():
    own = sample("a", at(1, 2, 3, 5), scores=[0.9, 0.99, 0.9, 0.3])
    taught = fused(own, sample("a", at(0, 1, 3, 4), scores=[0.9, 0.56, 0.4, 0.3]))
    np.testing.assert_allclose(taught.boxes, at(0, 1, 3))
    assert taught.scores == pytest.approx([0.675, 0.645, 0.525])
    assert taught.ignored.tolist() == [False, False, True]
    assert taught.false_alarms.tolist() == at(2)
    assert taught.repeats == 3
    nothing = sample("a", scores=[])
    assert not fused(nothing, nothing).repeats


def test_corners_are_averaged_within_a_class():
    own, second = (sample("a", [[x, 0, 50, 50]], scores=[1.0]) for x in (8, 0))
    assert fused(own, second).boxes.tolist() == [[2, 0, 50, 50]]
    other = fused(replace(own, labels=np.array([1])), second)
    assert (other.boxes.tolist(), other.labels.tolist()) == (at(0), [0])


def test_a_part_of_a_surer_box_is_doubted():
    both = sample("a", [[0, 0, 50, 50], [0, 0, 20, 20], *at(1)], scores=[1.0, 0.7, 0.7])
    taught = fused(both, both)
    np.testing.assert_allclose(taught.boxes[taught.ignored], [[0, 0, 20, 20]])


scored_places = st.dictionaries(st.integers(0, 6), st.floats(0.1, 1))


@given(scored_places, scored_places)
def test_a_labeller_with_no_say_changes_nothing(own, second):
    own, second = (sample("a", at(*d), scores=list(d.values())) for d in (own, second))
    taught, alone = (
        sorted(np.column_stack([s.boxes, s.ignored]).round(6).tolist())
        for s in (fused(own, second, say=0), lesson(own, None, CONFIG))
    )
    assert taught == alone


def test_the_labeller_has_no_say_in_a_class_that_it_misses_in_the_source():
    truth = replace(sample("a", at(0, 1, 2)), labels=np.array([0, 1, 2]))
    found = replace(sample("a", at(0, 1, 5), scores=[0.9, 0.35, 0.9]), labels=truth.labels)
    say = earned_say([truth], dataset(found, classes=tuple("abcd")))
    assert say == pytest.approx([0.75, 0.375, 0, 0])


def test_false_alarms_alone_never_teach_that_the_target_is_empty():
    nothing, one = sample("a", scores=[]), sample("a", at(0), scores=[0.9])
    lessons = [fused(one, nothing), fused(nothing, nothing), fused(one, one)]
    assert curriculum._instructive(lessons, [0, 1]) == []
    assert curriculum._instructive(lessons, [0, 1, 2]) == [0, 2]


def test_crops_seek_out_a_false_alarm_and_do_not_label_it(tmp_path):
    pixels = np.zeros((600, 600, 3), np.uint8)
    pixels[500:520, 40:60] = 255
    Image.fromarray(pixels).save(tmp_path / "a.png")
    taught = Lesson(
        "a", tmp_path / "a.png", 600, 600, false_alarms=np.array([[40.0, 500, 60, 520]])
    )
    (restored,) = curriculum._unpacked(curriculum._packed([taught], [0]), dataset(taught))
    augment, rng = (
        Augmentation((64, 64), 1, 0, ModelConfig(max_side=600), recolour=False),
        np.random.default_rng(0),
    )
    views = [augment([restored], rng) for _ in range(20)]
    assert sum(image.max() > 0.9 for image, _ in views) > 10
    assert not any(len(target["boxes"]) + len(target["ignored"]) for _, target in views)
