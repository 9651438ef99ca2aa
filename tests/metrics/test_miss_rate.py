from dataclasses import replace

import pytest

from acclimate import AcclimateError, evaluate
from acclimate.metrics import miss_rate_curve
from helpers import dataset, sample


def build_box(left, height=100, width=41):
    return [left, 0, left + width, height]


def compute_miss_rate(detections, labels, name="person"):
    return evaluate(
        dataset(*detections, classes=(name,)), dataset(*labels, classes=(name,))
    ).miss_rate


def test_log_average_of_known_curve():
    # Ten images: one false positive is 0.1 per image, the fifth of the nine reference points.
    empty = [sample(f"empty{i}", scores=[]) for i in range(9)]
    labels = sample("a", [build_box(0), build_box(100), build_box(200), build_box(300)])
    boxes = [build_box(0), build_box(800), build_box(100), build_box(200)]
    detections = sample("a", boxes, scores=[0.9, 0.8, 0.7, 0.6])
    expected = (0.75**4 * 0.25**5) ** (1 / 9)
    assert compute_miss_rate([detections, *empty], [labels, *empty]) == pytest.approx(expected)


def test_objects_under_50_px_are_ignored():
    labels = sample("a", [build_box(0), build_box(100, 49, 20), build_box(200, 49, 20)])
    detections = sample("a", [build_box(100, 49, 20), build_box(0)], scores=[0.9, 0.8])
    assert compute_miss_rate([detections], [labels]) == 0
    assert compute_miss_rate([detections], [labels.select([1, 2])]) is None


def test_only_person_boxes_get_standard_aspect_ratio():
    labels, detections = (
        sample("a", [build_box(100, width=120)]),
        sample("a", [build_box(140)], scores=[1]),
    )
    assert compute_miss_rate([detections], [labels], "Person") == 0
    assert compute_miss_rate([detections], [labels], "car") == 1


def test_detection_may_match_second_best_object():
    labels = sample("a", [build_box(0), build_box(10)])
    assert (
        compute_miss_rate([sample("a", [build_box(0), build_box(2)], scores=[0.9, 0.8])], [labels])
        == 0
    )


@pytest.mark.parametrize(("offset", "expected"), [(40.9, 0), (41.1, 1)])
def test_standard_aspect_ratio_is_041(offset, expected):
    # Both boxes become 123 px wide, so their IoU is 0.5 at an offset of 41 px.
    detections = sample("a", [build_box(100 + offset, 300)], scores=[1])
    assert compute_miss_rate([detections], [sample("a", [build_box(100, 300)])]) == expected


def test_curve_counts_only_detections_of_its_class():
    classes = ("Van", "Car")
    labels = dataset(sample("a", [build_box(0), build_box(99)], labels=[1, 1]), classes=classes)
    detections = sample("a", [build_box(0), build_box(99)], labels=[0, 1], scores=[0.9, 0.8])
    pair = dataset(detections, classes=classes), replace(labels, neighbour_classes={"van": "car"})
    assert miss_rate_curve(*pair, "car", [0.01, 1]).tolist() == [0.5, 0.5]
    with pytest.raises(AcclimateError, match="no class 'bus'"):
        miss_rate_curve(*pair, "bus", [1])
