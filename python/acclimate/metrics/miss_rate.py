"""The log-average miss rate, by the Caltech pedestrian protocol (Dollar et al., PAMI 2012)."""

from dataclasses import replace

import numpy as np

from acclimate.data.model import Floats, class_key
from acclimate.data.table import BoxTable
from acclimate.metrics.matching import match_detections

MIN_OBJECT_HEIGHT = 50
# "Expanded filtering": a detection may be 1.25 times shorter than the shortest object.
MIN_DETECTION_HEIGHT = MIN_OBJECT_HEIGHT / 1.25
PERSON_ASPECT_RATIO = 0.41
PERSON_NAMES = frozenset({"person", "persons", "people", "pedestrian", "pedestrians", "human"})
# The false positives per image (FPPI) at which the miss rate is averaged.
REFERENCE_FPPI = np.logspace(-2, 0, 9)


def _compute_heights(table: BoxTable) -> Floats:
    """Round the heights, because `(y + 50) - y` can be under 50 in floating point."""
    heights: Floats = (table.boxes[:, 3] - table.boxes[:, 1]).round(6)
    return heights


def _standardize_aspect_ratio(table: BoxTable) -> BoxTable:
    left, top, right, bottom = table.boxes.T
    centre, half_width = (left + right) / 2, PERSON_ASPECT_RATIO * (bottom - top) / 2
    standard = np.column_stack([centre - half_width, top, centre + half_width, bottom])
    return replace(table, boxes=np.where(table.ignored[:, None], table.boxes, standard))


def compute_miss_rates(
    detections: BoxTable,
    ground_truth: BoxTable,
    image_count: int,
    class_name: str,
    iou: float = 0.5,
    fppi: Floats = REFERENCE_FPPI,
) -> Floats:
    """Return one class's miss rate at each of `fppi`, or NaN if no object is tall enough.

    The protocol has one kind of ignored box, so short and difficult objects are crowd regions.
    """
    is_short = _compute_heights(ground_truth) < MIN_OBJECT_HEIGHT
    ground_truth = replace(ground_truth, ignored=ground_truth.ignored | is_short, difficult=None)
    detections = detections.select(_compute_heights(detections) >= MIN_DETECTION_HEIGHT)
    if class_key(class_name) in PERSON_NAMES:
        detections, ground_truth = map(_standardize_aspect_ratio, (detections, ground_truth))
    matching = match_detections(detections, ground_truth, iou, skip_matched=True)
    if not matching.object_count:
        return np.full(len(fppi), np.nan)
    cumulative_fppi = np.cumsum(~matching.true_positives) / image_count
    ranks = np.searchsorted(cumulative_fppi, fppi * (1 + 1e-12), side="right")
    miss_rates: Floats = 1 - np.append(0, matching.recall)[ranks]
    return miss_rates


def compute_log_average(miss_rates: Floats) -> float | None:
    """Return the geometric mean of `miss_rates`, or None if they are NaN."""
    if np.isnan(miss_rates).any():
        return None
    # The lower bound keeps one miss rate of 0 from making the mean 0.
    return float(np.exp(np.log(miss_rates.clip(1e-10)).mean())) if miss_rates.any() else 0.0
