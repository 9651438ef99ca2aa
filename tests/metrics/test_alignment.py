import unicodedata
from dataclasses import replace

import pytest

from acclimate import AcclimateError, evaluate
from acclimate.data.name_matching import match_image_names
from helpers import dataset, sample

A, B = [0, 0, 60, 60], [100, 0, 160, 60]
COMPOSED = "café/한글.jpg"
DECOMPOSED = unicodedata.normalize("NFD", COMPOSED)


def build_detection(name, box=A, **options):
    return sample(name, [box], scores=[1], **options)


def test_detections_of_one_split_ask_for_it_if_the_splits_share_file_names():
    labels = dataset(sample("train/a.jpg", [A]), sample("val/a.jpg", [A]))
    with pytest.raises(AcclimateError, match="--split: train, val"):
        evaluate(dataset(build_detection("a.jpg")), replace(labels, splits=("train", "val")))


def test_images_and_classes_align_by_name():
    labels = [sample("a.jpg", [A]), sample("b.jpg", [B], labels=[1])]
    boxes = [build_detection("images/b.jpg", B), build_detection("images/a.jpg", labels=[1])]
    result = evaluate(
        dataset(*boxes, classes=("bus", "car")), dataset(*labels, classes=("Car", "bus"))
    )
    assert {name: m.ap50 for name, m in result.per_class.items()} == {"Car": 1, "bus": 1}


@pytest.mark.parametrize(
    ("detected_name", "labelled_name"),
    [
        (DECOMPOSED, COMPOSED),
        (COMPOSED, DECOMPOSED),
        (f"images/{DECOMPOSED}", COMPOSED),
        (DECOMPOSED, f"/data/{COMPOSED}"),
        (" frame\N{NO-BREAK SPACE}1.jpg ", "frame 1.jpg"),
    ],
)
def test_names_match_in_any_unicode_form(detected_name, labelled_name):
    detections = dataset(build_detection(detected_name), build_detection("b.jpg", B))
    labels = dataset(sample(labelled_name, [A]), sample("b.jpg", [B]))
    assert evaluate(detections, labels).ap50 == 1


def test_equal_name_takes_priority_over_normal_form_and_suffix():
    assert match_image_names([COMPOSED, DECOMPOSED], [DECOMPOSED, COMPOSED], "") == {0: 1, 1: 0}
    names = [f"x/{COMPOSED}", COMPOSED]
    assert match_image_names(names, [DECOMPOSED, f"x/{DECOMPOSED}"], "") == {0: 1, 1: 0}
    assert match_image_names(names, [DECOMPOSED], "") == {1: 0}


def test_names_that_differ_in_case_stay_distinct():
    short, long = ["a.jpg", "A.jpg"], ["images/A.jpg", "images/a.jpg"]
    assert match_image_names(short, long, "") == match_image_names(long, short, "") == {0: 1, 1: 0}


def test_objects_of_undetected_image_are_false_negatives(caplog):
    labels = dataset(sample("a", [A]), sample("b", [A]))
    assert evaluate(dataset(build_detection("a")), labels).ap50 == 0.5
    assert "lacks 1 labelled images" in caplog.text


def test_unmatched_class_names_are_reported_with_map_option(caplog):
    labels = dataset(sample("a", [A, B], labels=[0, 1]), classes=("car", "pedestrian"))
    detections = dataset(
        sample("a", [A, B], labels=[0, 1], scores=[1, 1]), classes=("car", "person")
    )
    assert evaluate(detections, labels).ap50 == 0.5
    assert "--map pedestrian=person" in caplog.text


@pytest.mark.parametrize(
    ("detections", "cause"),
    [
        (dataset(build_detection("other.jpg")), "no image name in common"),
        (dataset(build_detection("x/a.jpg"), build_detection("y/a.jpg")), "ambiguous"),
        (dataset(build_detection("a.jpg", size=(500, 500))), "its size is"),
        (dataset(build_detection("a.jpg"), classes=("dog",)), "no class in common"),
        (dataset(sample("a.jpg", [A])), "must have scores"),
    ],
)
def test_detections_that_cannot_be_aligned_are_rejected(detections, cause):
    with pytest.raises(AcclimateError, match=cause):
        evaluate(detections, dataset(sample("a.jpg", [A])))


def test_detections_are_not_their_own_ground_truth():
    detections = dataset(build_detection("a"))
    with pytest.raises(AcclimateError, match="the detections themselves"):
        evaluate(detections, detections, confidence=0)


def test_ground_truth_with_low_scores_needs_confidence():
    detections, scored = dataset(build_detection("a")), sample("a", [A, B], scores=[0.9, 0.1])
    with pytest.raises(AcclimateError, match="--confidence"):
        evaluate(detections, dataset(scored))
    assert evaluate(detections, dataset(scored), confidence=0).ap50 == 0.5
    assert evaluate(detections, dataset(scored), confidence=0.7).ap50 == 1


def test_ground_truth_with_high_scores_gives_warning(caplog):
    assert evaluate(dataset(build_detection("a")), dataset(build_detection("a"))).ap50 == 1
    assert "its boxes have scores" in caplog.text
