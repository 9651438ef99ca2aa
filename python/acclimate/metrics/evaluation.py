"""All metrics for one set of detections."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, fields
from numbers import Integral
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from acclimate.data import DataLike, Dataset, class_key
from acclimate.data.model import Floats
from acclimate.data.table import BoxTable
from acclimate.errors import AcclimateError
from acclimate.metrics.alignment import align_with_ground_truth
from acclimate.metrics.coco_ap import (
    DEFAULT_MAX_DETECTIONS,
    compute_coco_ap,
    count_excess_detections,
)
from acclimate.metrics.matching import match_detections, split_by_class
from acclimate.metrics.miss_rate import compute_log_average, compute_miss_rates
from acclimate.metrics.voc import compute_area_ap, compute_eleven_point_ap


@dataclass(frozen=True)
class Metrics:
    """Fractions from 0 to 1. `miss_rate` is None if no object is 50 px tall."""

    ap50: float
    ap50_voc07: float
    coco_ap: float
    coco_ap50: float
    coco_ap75: float
    miss_rate: float | None


@dataclass(frozen=True)
class Evaluation(Metrics):
    """The mean of each metric over the classes that have objects.

    Attributes:
        per_class: The metrics of each of those classes.
        coco_max_detections: COCO AP's limit on the detections of one class in one image.
        coco_dropped_detections: The number of detections that the limit removed from COCO AP.
    """

    per_class: dict[str, Metrics]
    coco_max_detections: int = DEFAULT_MAX_DETECTIONS
    coco_dropped_detections: int = 0

    def as_dict(self) -> dict[str, Any]:
        """Return what `acclimate evaluate --json` prints."""
        return asdict(self)

    def describe_coco_limit(self) -> str:
        """Return a sentence on COCO AP's detection limit, and another if it had an effect."""
        text = (
            f"COCO AP counts at most {self.coco_max_detections} detections per class in an image."
        )
        if self.coco_dropped_detections:
            text += (
                f" That limit dropped {self.coco_dropped_detections:,}; "
                "raise it with evaluate --max-detections."
            )
        return text


def evaluate(
    detections: DataLike,
    data: DataLike,
    *,
    iou: float = 0.5,
    max_detections: int = DEFAULT_MAX_DETECTIONS,
    confidence: float | None = None,
) -> Evaluation:
    """Score detections against labels.

    Args:
        detections: A COCO file with scores, a COCO results list, or the `Dataset` from `detect`.
        data: The labels, as a path or a `Dataset`.
        iou: The minimum IoU of a match, for VOC AP and the miss rate.
        max_detections: COCO AP's limit on the detections of one class in one image.
        confidence: If the boxes of `data` have scores, the minimum score of a label.

    Returns:
        The metrics of each class that has objects, and their means.

    Raises:
        AcclimateError: A file or parameter is invalid, the two sets have no image or no class in
            common, or `data` holds detections in place of labels.
    """
    if not 0 < iou <= 1:
        raise AcclimateError(f"iou must be above 0 and at most 1, not {iou}")
    if not isinstance(max_detections, Integral) or max_detections < 1:
        raise AcclimateError(f"max_detections must be a positive integer, not {max_detections!r}")
    pair = align_with_ground_truth(detections, data, confidence)
    return evaluate_aligned(*pair, iou, int(max_detections))


def evaluate_aligned(
    detections: Dataset, ground_truth: Dataset, iou: float, max_detections: int
) -> Evaluation:
    """Return `evaluate` of the results of `align_with_ground_truth`."""
    per_class, dropped_count = {}, 0
    tables = BoxTable.of(detections.samples), BoxTable.of(ground_truth.samples)
    for label, boxes, objects in split_by_class(*tables):
        name = ground_truth.classes[label]
        matching = match_detections(boxes, objects, iou)
        coco_ap = compute_coco_ap(boxes, objects, max_detections)
        dropped_count += count_excess_detections(boxes, max_detections)
        miss_rates = compute_miss_rates(boxes, objects, len(ground_truth), name, iou)
        per_class[name] = Metrics(
            ap50=compute_area_ap(matching),
            ap50_voc07=compute_eleven_point_ap(matching),
            coco_ap=float(coco_ap.mean()),
            coco_ap50=float(coco_ap[0]),
            coco_ap75=float(coco_ap[5]),
            miss_rate=compute_log_average(miss_rates),
        )
    return Evaluation(
        **average_metrics(per_class.values()),
        per_class=per_class,
        coco_max_detections=max_detections,
        coco_dropped_detections=dropped_count,
    )


def average_metrics(classes: Collection[Metrics]) -> dict[str, Any]:
    """Return the mean of each field of `Metrics` over the `classes` in which it is not None."""
    means = {}
    for field in fields(Metrics):
        values = [v for metrics in classes if (v := getattr(metrics, field.name)) is not None]
        means[field.name] = fmean(values) if values else None
    return means


def miss_rate_curve(
    detections: DataLike, data: DataLike, class_name: str, false_alarms: ArrayLike
) -> Floats:
    """Compute one class's miss-rate curve.

    Args:
        detections: As for `evaluate`.
        data: As for `evaluate`.
        class_name: A class of `data`.
        false_alarms: The numbers of false positives per image at which to sample the curve.

    Returns:
        The miss rate at each of `false_alarms`, or NaN if no object is 50 px tall.

    Raises:
        AcclimateError: As for `evaluate`, or `data` has no class `class_name`.
    """
    detections, ground_truth = align_with_ground_truth(detections, data)
    keys = [class_key(name) for name in ground_truth.classes]
    if class_key(class_name) not in keys:
        raise AcclimateError(
            f"{ground_truth.origin}: no class {class_name!r}; it has {list(ground_truth.classes)}"
        )
    label = keys.index(class_key(class_name))
    boxes, objects = (BoxTable.of(d.samples).of_class(label) for d in (detections, ground_truth))
    fppi = np.asarray(false_alarms, float)
    return compute_miss_rates(boxes, objects, len(ground_truth), class_name, fppi=fppi)
