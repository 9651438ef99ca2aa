"""Metrics on batches of images, from easy to hard."""

from dataclasses import replace

from acclimate.data import DataLike, Dataset
from acclimate.errors import AcclimateError
from acclimate.metrics.alignment import align_with_ground_truth
from acclimate.metrics.coco_ap import DEFAULT_MAX_DETECTIONS
from acclimate.metrics.evaluation import Evaluation, average_metrics, evaluate, evaluate_aligned
from acclimate.scoring import detection_difficulty, easy_to_hard


def evaluate_by_difficulty(
    detections: DataLike,
    data: DataLike,
    *,
    batches: int = 3,
    confident: float = 0.5,
    max_detections: int = DEFAULT_MAX_DETECTIONS,
) -> list[Evaluation | None]:
    """Sort the images by difficulty, and score equal batches of them.

    Every mean is over the same classes as in `evaluate`, so that batches can be compared with each
    other and with the whole set: where a batch has no value for a class, its mean uses that class's
    value on the whole set. `per_class` holds only the values that were measured in the batch.

    Args:
        detections: As for `evaluate`.
        data: As for `evaluate`.
        batches: The number of batches.
        confident: The minimum score of the detections that give an image its difficulty.
        max_detections: As for `evaluate`.

    Returns:
        The metrics of each batch from easy to hard, or None for a batch with no objects.

    Raises:
        AcclimateError: As for `evaluate`, or there are fewer images than `batches`.
    """
    detections, ground_truth = align_with_ground_truth(detections, data)
    if not 1 <= batches <= len(ground_truth):
        raise AcclimateError(
            f"{ground_truth.origin}: cannot split {len(ground_truth)} images into {batches} batches"
        )
    overall = evaluate(detections, ground_truth, max_detections=max_detections)
    results: list[Evaluation | None] = []
    for indices in easy_to_hard(detection_difficulty(detections.samples, confident), batches):
        boxes, objects = (_select_images(side, indices) for side in (detections, ground_truth))
        batch = evaluate_aligned(boxes, objects, 0.5, overall.coco_max_detections)
        results.append(_impute_means(batch, overall) if batch.per_class else None)
    return results


def _select_images(dataset: Dataset, indices: list[int]) -> Dataset:
    return replace(dataset, samples=[dataset.samples[index] for index in sorted(indices)])


def _impute_means(batch: Evaluation, overall: Evaluation) -> Evaluation:
    """Return `batch` with means over the classes of `overall`, which supplies missing values."""
    classes = []
    for name, fallback in overall.per_class.items():
        metrics = batch.per_class.get(name, fallback)
        if metrics.miss_rate is None:
            metrics = replace(metrics, miss_rate=fallback.miss_rate)
        classes.append(metrics)
    means = average_metrics(classes)
    if batch.miss_rate is None:
        means["miss_rate"] = None
    return replace(batch, **means)
