import pytest

from acclimate.metrics import evaluate, evaluate_by_difficulty
from helpers import dataset, sample


def test_batches_are_ordered_from_few_large_detections_to_none():
    large, small = [[0, 0, 500, 500]], [[0, 0, 20, 20], [50, 50, 70, 70]]
    labels = dataset(sample("a", large), sample("b", small), sample("c", large), sample("d"))
    detections = dataset(
        sample("a", [[600, 600, 999, 999]], scores=[0.1]),
        sample("b", small[:1], scores=[0.9]),
        sample("c", large, scores=[0.9]),
        sample("d", scores=[]),
    )
    batches = evaluate_by_difficulty(detections, labels, batches=4)
    assert [batch and batch.ap50 for batch in batches] == [1, 0.5, 0, None]
    assert [batch and batch.miss_rate for batch in batches] == [0, None, 1, None]


@pytest.mark.parametrize("hard_common_ap50", [1, 0])
def test_means_do_not_depend_on_classes_in_batch(hard_common_ap50):
    """Each image has a common class, and an undetected rare class of its own."""
    classes, labels, detections = ("common", "x", "y", "z"), [], []
    for index, side in enumerate([400, 200, 100]):
        box, far_box = [0, 0, side, side], [500, 500, 500 + side, 500 + side]
        labels.append(sample(f"{index}", [box, far_box], labels=[0, index + 1]))
        is_correct = index < 2 or hard_common_ap50
        detections.append(sample(f"{index}", [box if is_correct else far_box], scores=[0.9]))
    pair = dataset(*detections, classes=classes), dataset(*labels, classes=classes)
    batches = evaluate_by_difficulty(*pair)
    assert [batch.ap50 for batch in batches] == [0.25, 0.25, hard_common_ap50 / 4]
    assert sum(batch.ap50 for batch in batches) / 3 == pytest.approx(evaluate(*pair).ap50)
    assert [list(batch.per_class) for batch in batches] == [["common", name] for name in "xyz"]
