"""Compare `evaluate` with pycocotools, and with loops that follow the VOC and Caltech protocols."""

import math
from dataclasses import replace
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from acclimate import evaluate
from acclimate.data.model import ANY_CLASS
from helpers import dataset, sample

CLASSES = ("car", "person")
# Near 0.41 and exact in binary, so that rounding does not decide an overlap of exactly 0.5.
EXACT_ASPECT_RATIO = 13 / 32


class Box(NamedTuple):
    image: int
    label: int
    x: float
    y: float
    width: float
    height: float
    kind: str = "object"
    score: float = 0


def generate_scene(seed):
    """Return crowded boxes on a coarse grid, so that equal IoUs, scores and heights occur."""
    rng = np.random.default_rng(seed)
    image_count = int(rng.integers(1, 12))
    objects = [Box(0, label, 0, 0, 40, 60) for label in (0, 1)]
    for _ in range(rng.integers(40)):
        kind = rng.choice(["object", "object", "object", "difficult", "crowd"])
        label = ANY_CLASS if kind != "object" and rng.random() < 0.3 else int(rng.integers(2))
        geometry = (10 * rng.integers([0, 0, 2, 3], [6, 4, 7, 10])).tolist()
        objects.append(Box(int(rng.integers(image_count)), label, *geometry, kind))
    detections = []
    for index in rng.integers(len(objects), size=rng.integers(80)):
        box = objects[index]
        geometry = (np.array(box[2:6]) + 5 * rng.integers(-3, 3, 4)).tolist()
        label = box.label if box.label >= 0 and rng.random() < 0.9 else int(rng.integers(2))
        detections.append(Box(box.image, label, *geometry, score=int(rng.integers(20)) / 20))
    return image_count, detections, objects


def evaluate_scene(image_count, detections, objects, **options):
    def build_sample(image, boxes, is_scored):
        boxes = [box for box in boxes if box.image == image]
        result = sample(
            f"{image:02}",
            [[b.x, b.y, b.x + b.width, b.y + b.height] for b in boxes],
            labels=[box.label for box in boxes],
            ignored=[box.kind != "object" for box in boxes],
            scores=[box.score for box in boxes] if is_scored else None,
        )
        return replace(result, difficult=np.array([b.kind == "difficult" for b in boxes], bool))

    pair = (
        dataset(*(build_sample(i, boxes, is_scored) for i in range(image_count)), classes=CLASSES)
        for boxes, is_scored in ((detections, True), (objects, False))
    )
    return evaluate(*pair, **options)


def compute_intersection(a, b):
    width = min(a.x + a.width, b.x + b.width) - max(a.x, b.x)
    height = min(a.y + a.height, b.y + b.height) - max(a.y, b.y)
    return max(width, 0) * max(height, 0) if a.image == b.image else 0


def compute_iou(a, b):
    intersection = compute_intersection(a, b)
    return intersection / (a.width * a.height + b.width * b.height - intersection)


def is_inside_region(box, regions):
    return any(compute_intersection(box, r) >= 0.5 * box.width * box.height for r in regions)


def select_class(detections, objects, label):
    ranked = sorted(detections, key=lambda box: (-box.score, box.image))
    return [b for b in ranked if b.label == label], [
        b for b in objects if b.label in (label, ANY_CLASS)
    ]


def compute_devkit_ap(detections, objects):
    """Return the VOC 2010 and VOC 2007 AP. The devkit has no crowds, which only remove errors."""
    crowds = [box for box in objects if box.kind == "crowd"]
    objects = [box for box in objects if box.kind != "crowd"]
    object_count = sum(box.kind == "object" for box in objects)
    matched, false_positive_count, curve = set(), 0, []
    for detection in detections:
        ious = [compute_iou(detection, box) for box in objects]
        best = ious.index(max(ious))
        if ious[best] >= 0.5 and objects[best].kind == "difficult":
            continue
        if ious[best] >= 0.5 and best not in matched:
            matched.add(best)
        elif not is_inside_region(detection, crowds):
            false_positive_count += 1
        else:
            continue
        curve.append((len(matched), len(matched) / (len(matched) + false_positive_count)))

    def interpolate(min_count):
        return max((precision for count, precision in curve if count >= min_count), default=0)

    return (
        np.mean([interpolate(count + 1) for count in range(object_count)]),
        np.mean([interpolate(step * object_count / 10) for step in range(11)]),
    )


def compute_caltech_miss_rate(detections, objects, image_count, aspect_ratio):
    def standardize(box):
        width = aspect_ratio * box.height if aspect_ratio else box.width
        return box._replace(x=box.x + (box.width - width) / 2, width=width)

    regions = [box for box in objects if box.kind != "object" or box.height < 50]
    unmatched = [standardize(b) for b in objects if b.kind == "object" and b.height >= 50]
    object_count, false_positive_count, curve = len(unmatched), 0, [(0, 1)]
    for detection in (standardize(box) for box in detections if box.height >= 50 / 1.25):
        iou, index = max(
            ((compute_iou(detection, box), i) for i, box in enumerate(unmatched)), default=(0, 0)
        )
        if iou >= 0.5:
            del unmatched[index]
        elif not is_inside_region(detection, regions):
            false_positive_count += 1
        curve.append((false_positive_count / image_count, len(unmatched) / object_count))
    references = [10 ** (exponent / 4) for exponent in range(-8, 1)]
    rates = [min(rate for fppi, rate in curve if fppi <= limit + 1e-12) for limit in references]
    return math.prod(max(rate, 1e-10) for rate in rates) ** (1 / 9)


def compute_pycocotools_ap(image_count, detections, objects, max_detections):
    """Return AP by (IoU, class). A difficult object is one outside the evaluated area range."""

    def build_index(boxes):
        entries = [
            {"image_id": b.image, "category_id": label, "bbox": b[2:6], "score": b.score}
            | {"iscrowd": b.kind == "crowd", "area": 1e9 if b.kind == "difficult" else 1}
            for b in boxes
            for label in ((0, 1) if b.label == ANY_CLASS else (b.label,))
        ]
        index = COCO()
        index.dataset = {
            "images": [{"id": image} for image in range(image_count)],
            "categories": [{"id": 0}, {"id": 1}],
            "annotations": [
                e | {"id": i + 1, "bbox": list(e["bbox"])} for i, e in enumerate(entries)
            ],
        }
        index.createIndex()
        return index

    evaluator = COCOeval(build_index(objects), build_index(detections), "bbox")
    evaluator.params.areaRng, evaluator.params.maxDets = [[0, 1e6]], [max_detections]
    evaluator.evaluate()
    evaluator.accumulate()
    return evaluator.eval["precision"][..., 0, 0].mean(axis=1)


@settings(max_examples=100)
@given(st.integers(0, 2**32), st.sampled_from([1, 3, 100]))
def test_metrics_equal_reference_implementations(seed, max_detections):
    image_count, detections, objects = scene = generate_scene(seed)
    with mock.patch("acclimate.metrics.miss_rate.PERSON_ASPECT_RATIO", EXACT_ASPECT_RATIO):
        result = evaluate_scene(*scene, max_detections=max_detections)
    coco_ap = compute_pycocotools_ap(*scene, max_detections)
    for label, aspect_ratio in enumerate([None, EXACT_ASPECT_RATIO]):
        metrics, pair = result.per_class[CLASSES[label]], select_class(detections, objects, label)
        assert (metrics.ap50, metrics.ap50_voc07) == pytest.approx(compute_devkit_ap(*pair))
        assert (metrics.coco_ap, metrics.coco_ap50, metrics.coco_ap75) == pytest.approx(
            (coco_ap[:, label].mean(), coco_ap[0, label], coco_ap[5, label])
        )
        assert metrics.miss_rate == pytest.approx(
            compute_caltech_miss_rate(*pair, image_count, aspect_ratio), abs=1e-9
        )


@pytest.mark.parametrize(("kind", "expected"), [("difficult", 0.5), ("crowd", 1)])
def test_false_positive_inside_ignored_box_counts_only_if_box_is_difficult(kind, expected):
    objects = [Box(0, 0, 0, 0, 60, 60), Box(0, 0, 200, 200, 400, 400, kind)]
    detections = [Box(0, 0, 250, 250, 60, 60, score=0.9), Box(0, 0, 0, 0, 60, 60, score=0.5)]
    result = evaluate_scene(1, detections, objects)
    assert (result.ap50, result.coco_ap50, result.miss_rate) == pytest.approx(
        (expected, expected, 0)
    )


def test_detection_whose_best_match_is_difficult_is_no_true_positive():
    objects = [Box(0, 0, 0, 0, 60, 60), Box(0, 0, 10, 0, 60, 60, "difficult")]
    assert evaluate_scene(1, [Box(0, 0, 10, 0, 60, 60, score=1)], objects).ap50 == 0
    assert evaluate_scene(1, [Box(0, 0, 0, 0, 60, 60, score=1)], objects).ap50 == 1


@pytest.mark.parametrize(("height", "is_counted"), [(39.9, False), (40, True)])
def test_miss_rate_drops_detections_under_40_px(height, is_counted):
    detections = [Box(0, 1, 300, 0.1, 16, height, score=0.9), Box(0, 1, 0, 0, 41, 100, score=0.5)]
    result = evaluate_scene(1, detections, [Box(0, 1, 0, 0, 41, 100)])
    assert (result.miss_rate > 0) == is_counted
    assert result.ap50 == 0.5
