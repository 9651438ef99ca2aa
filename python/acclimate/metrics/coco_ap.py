"""COCO AP, from faster-coco-eval."""

import logging
from typing import Any

import numpy as np

from acclimate.data.coco_results import convert_to_xywh
from acclimate.data.formats.parsing import without_collecting
from acclimate.data.model import Floats
from acclimate.data.table import BoxTable
from acclimate.metrics.matching import get_difficult_flags

# COCO's limit on the detections of one class in one image.
DEFAULT_MAX_DETECTIONS = 100

log = logging.getLogger(__name__)


@without_collecting()
def compute_coco_ap(detections: BoxTable, ground_truth: BoxTable, max_detections: int) -> Floats:
    """Return one class's AP at IoU 0.50, 0.55, ..., 0.95.

    The library allocates for every pair of an image and a class, so it gets one class at a time,
    and only the images that have a detection or an object of it.
    """
    from faster_coco_eval import COCO, COCOeval_faster

    images = np.union1d(detections.images, ground_truth.images[~ground_truth.ignored])
    ground_truth = ground_truth.select(np.isin(ground_truth.images, images))
    dataset = {"images": [{"id": image} for image in images.tolist()], "categories": [{"id": 1}]}
    evaluator = COCOeval_faster(
        COCO(dataset | {"annotations": _build_annotations(ground_truth)}),
        COCO(dataset | {"annotations": _build_annotations(detections)}),
        "bbox",
        print_function=log.debug,
    )
    evaluator.params.areaRng, evaluator.params.areaRngLbl = [[0, np.inf]], ["all"]
    evaluator.params.maxDets = [min(max_detections, max(len(detections), 1))]
    evaluator.evaluate()
    evaluator.accumulate()
    ap_by_iou: Floats = evaluator.eval["precision"][..., 0, 0, 0].mean(axis=1)
    return ap_by_iou


def count_excess_detections(detections: BoxTable, max_detections: int) -> int:
    """Return how many of one class's `detections` exceed `max_detections` in their image."""
    _, counts = np.unique(detections.images, return_counts=True)
    return sum(count - max_detections for count in counts.tolist() if count > max_detections)


def _build_annotations(table: BoxTable) -> list[dict[str, Any]]:
    bboxes, difficult = convert_to_xywh(table.boxes), get_difficult_flags(table)
    columns = {
        "id": np.arange(len(table)) + 1,
        "image_id": table.images,
        "category_id": np.ones(len(table), int),
        "bbox": bboxes,
        # An object outside the area range is ignored but, unlike a crowd, is matched by IoU.
        "area": np.where(difficult, -1.0, bboxes[:, 2] * bboxes[:, 3]),
        "iscrowd": (table.ignored & ~difficult).astype(int),
    } | ({} if table.scores is None else {"score": table.scores})
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]
