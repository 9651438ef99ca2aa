import json
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_curve

from acclimate import evaluate
from helpers import dataset, sample

A, B, ELSEWHERE = [0, 0, 60, 60], [100, 0, 160, 60], [500, 500, 560, 560]

# Padilla et al.'s worked examples are theirs, so they are read from a directory and not kept here.
EXAMPLES = Path(os.environ.get("ACCLIMATE_DATA", "-")) / "formats"
needs_examples = pytest.mark.skipif(not EXAMPLES.is_dir(), reason="ACCLIMATE_DATA is not set")


def test_two_objects_and_one_true_positive():
    result = evaluate(dataset(sample("a", [A], scores=[0.9])), dataset(sample("a", [A, B])))
    assert result.ap50 == pytest.approx(0.5)
    assert result.ap50_voc07 == pytest.approx(6 / 11)
    assert result.coco_ap50 == pytest.approx(51 / 101)


def test_false_positive_on_empty_image_counts():
    ground_truth = dataset(sample("a", [A]), sample("empty"))
    correct = sample("a", [A], scores=[0.5])
    clean = evaluate(dataset(correct, sample("empty", scores=[])), ground_truth)
    with_false_positive = evaluate(
        dataset(correct, sample("empty", [A], scores=[0.9])), ground_truth
    )
    assert (clean.ap50, with_false_positive.ap50) == (1, 0.5)
    assert with_false_positive.coco_ap == pytest.approx(0.5)
    assert with_false_positive.miss_rate > clean.miss_rate


def test_second_detection_of_object_is_false_positive():
    detections = dataset(sample("a", [A, A, B], scores=[0.9, 0.8, 0.7]))
    assert evaluate(detections, dataset(sample("a", [A, B]))).ap50 == pytest.approx((1 + 2 / 3) / 2)


def test_detection_in_crowd_region_is_ignored():
    ground_truth = dataset(sample("a", [A, [400, 400, 900, 900]], ignored=[False, True]))
    result = evaluate(dataset(sample("a", [ELSEWHERE, A], scores=[0.9, 0.5])), ground_truth)
    assert (result.ap50, result.coco_ap, result.miss_rate) == pytest.approx((1, 1, 0))


def test_no_detections_score_zero():
    result = evaluate(dataset(sample("a", scores=[])), dataset(sample("a", [A])))
    assert (result.ap50, result.ap50_voc07, result.coco_ap, result.miss_rate) == (0, 0, 0, 1)


@given(st.lists(st.booleans(), min_size=1, max_size=30).filter(any), st.integers(0, 5))
def test_voc_ap_matches_scikit_learns_curve(is_correct, undetected_count):
    names, scores = (
        [f"{i:02}" for i in range(len(is_correct))],
        np.linspace(1, 0.1, len(is_correct)),
    )
    detections = [sample(name, [A], scores=[s]) for name, s in zip(names, scores, strict=True)]
    ground_truth = [
        sample(name, [A] * correct) for name, correct in zip(names, is_correct, strict=True)
    ]
    undetected = [f"undetected{i}" for i in range(undetected_count)]
    result = evaluate(
        dataset(*detections, *(sample(name, scores=[]) for name in undetected)),
        dataset(*ground_truth, *(sample(name, [A]) for name in undetected)),
    )
    precision, recall, _ = precision_recall_curve(is_correct, scores)
    precision, true_positive_counts = precision[:-1], np.rint(recall[:-1] * sum(is_correct))
    object_count = sum(is_correct) + undetected_count

    def interpolate(count):
        return precision[true_positive_counts >= count].max(initial=0)

    assert result.ap50 == pytest.approx(np.mean([interpolate(n + 1) for n in range(object_count)]))
    assert result.ap50_voc07 == pytest.approx(
        np.mean([interpolate(n * object_count / 10) for n in range(11)])
    )


def generate_pair(seed):
    rng = np.random.default_rng(seed)
    detections, ground_truth = [], []
    for name in "abcde":
        corners = rng.uniform(0, 300, (6, 2))
        boxes = np.hstack([corners, corners + rng.uniform(30, 120, (6, 2))]).round(2)
        labels = np.arange(6) % 2
        ground_truth.append(
            sample(name, boxes, labels=labels, ignored=np.arange(6) == rng.integers(9))
        )
        indices = rng.integers(6, size=9)
        moved = (boxes[indices] + rng.uniform(-12, 12, (9, 4))).round(2)
        detections.append(
            sample(name, moved, labels=labels[indices], scores=rng.random(9).round(1))
        )
    return dataset(*detections, classes=("x", "y")), dataset(*ground_truth, classes=("x", "y"))


@given(st.integers(0, 10_000))
def test_image_order_changes_no_metric(seed):
    detections, ground_truth = generate_pair(seed)
    assert evaluate(
        detections, dataset(*ground_truth.samples[::-1], classes=ground_truth.classes)
    ) == evaluate(detections, ground_truth)


@needs_examples
def test_published_voc_example():
    def read_samples(directory):
        for path in sorted((EXAMPLES / "ap-voc" / directory).glob("*.txt")):
            rows = np.array([line.split()[1:] for line in path.read_text().splitlines()], float)
            corners = np.hstack([rows[:, -4:-2], rows[:, -4:-2] + rows[:, -2:] + 1])
            yield sample(path.stem, corners, scores=rows[:, 0] if rows.shape[1] == 5 else None)

    result = evaluate(
        dataset(*read_samples("detections")), dataset(*read_samples("groundtruths")), iou=0.3
    )
    assert (result.ap50, result.ap50_voc07) == pytest.approx((0.24569, 0.26840), abs=1e-5)


@needs_examples
def test_published_coco_example():
    result = evaluate(EXAMPLES / "ap-coco/detections.json", EXAMPLES / "ap-coco/truth.json")
    metrics = json.loads(json.dumps(result.as_dict()))
    assert [metrics[key] for key in ("coco_ap", "coco_ap50", "coco_ap75")] == pytest.approx(
        [0.503647, 0.696973, 0.571667], abs=1e-6
    )
