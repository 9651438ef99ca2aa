"""Read detections and ground truth, and align them by file name and class name."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from acclimate.data import DataLike, Dataset, Sample, read_dataset, read_detections
from acclimate.data.coco_results import is_results_list, read_coco_results
from acclimate.data.name_matching import match_image_names
from acclimate.data.reading import convert_scores_to_labels
from acclimate.data.validation import check_box_convention
from acclimate.errors import AcclimateError
from acclimate.files import PathLike

log = logging.getLogger(__name__)


def align_with_ground_truth(
    detections: DataLike,
    data: DataLike,
    confidence: float | None = None,
    rename: Mapping[str, str] | None = None,
) -> tuple[Dataset, Dataset]:
    """Return the detections and the ground truth with the same images and classes, in one order.

    Args:
        detections: A COCO file with scores, a COCO results list, or a `Dataset`.
        data: The labels.
        confidence: If the boxes of `data` have scores, the minimum score of a label.
        rename: The `rename` that the `Dataset` `data` was read with, for a results list.

    Returns:
        Both data sets, sorted by image name. Aligning them again changes nothing.

    Raises:
        AcclimateError: The two cannot be aligned, or `data` holds detections in place of labels.
    """
    ground_truth = read_dataset(data)
    if not isinstance(detections, Dataset):
        detections = _read_detection_file(detections, ground_truth, rename)
    if any(sample.scores is None for sample in detections.samples):
        raise AcclimateError(f"{detections.origin}: detections must have scores")
    if ground_truth.samples and all(s.scores is not None for s in ground_truth.samples):
        ground_truth = _convert_scored_ground_truth(ground_truth, detections, confidence)
    if not any(ground_truth.class_counts().values()):
        raise AcclimateError(f"{ground_truth.origin}: no labelled boxes to evaluate against")
    # Equal scores rank in name order, so that the order of a file's entries changes no metric.
    samples = sorted(ground_truth.samples, key=lambda sample: sample.name)
    ground_truth = replace(ground_truth, samples=samples)
    if detections.classes:
        detections = detections.with_classes(ground_truth.classes)
    return _align_images(detections, ground_truth), ground_truth


def _read_detection_file(
    path: PathLike, ground_truth: Dataset, rename: Mapping[str, str] | None
) -> Dataset:
    if not Path(path).is_file():
        raise AcclimateError(f"{path}: no such file; the detections are one JSON file")
    if is_results_list(path):
        detections = read_coco_results(path, ground_truth, rename)
    else:
        detections = read_detections(path)
    try:
        check_box_convention(detections.origin, detections.samples, check_corners=True)
    except AcclimateError:
        check_box_convention(detections.origin, detections.samples, check_corners=False)
        # Unlike labels, valid detections may extend past the image, so this is no error.
        message = "%s: 'bbox' probably holds x1, y1, x2, y2, but is read as x, y, width, height"
        log.warning(message, path)
    return detections


def _convert_scored_ground_truth(
    ground_truth: Dataset, detections: Dataset, confidence: float | None
) -> Dataset:
    """Return `ground_truth` without scores, unless it may be raw detections."""
    shared_files = {*map(Path.resolve, detections.files)} & {*map(Path.resolve, ground_truth.files)}
    if shared_files or ground_truth.samples is detections.samples:
        raise AcclimateError(
            f"{ground_truth.origin}: the ground truth would be the detections themselves "
            f"({detections.origin}); name the label file as DATA"
        )
    labels = convert_scores_to_labels(ground_truth, confidence)
    if confidence is None:
        log.warning(
            "%s: its boxes have scores, and are taken as labels; if they are detections, the "
            "metrics measure only agreement with them. Confirm labels with --confidence 0",
            ground_truth.origin,
        )
    return labels


def _align_images(detections: Dataset, ground_truth: Dataset) -> Dataset:
    """Return one sample of `detections`, perhaps empty, for each sample of `ground_truth`."""
    names, candidates = ([s.name for s in side.samples] for side in (ground_truth, detections))
    has_splits = len(ground_truth.splits) > 1 and ground_truth.split is None
    # Splits often reuse file names, so one split's detections would be reported as ambiguous.
    is_partial = has_splits and len(candidates) < len(names)
    matches = {} if is_partial else match_image_names(names, candidates, detections.origin)
    missing_count = len(ground_truth) - len(matches)
    if missing_count and has_splits:
        raise AcclimateError(
            f"{ground_truth.origin}: the detections do not cover all its images; "
            f"choose one of its splits with --split: {', '.join(ground_truth.splits)}"
        )
    if not matches:
        raise AcclimateError(
            f"{detections.origin}: no image name in common with {ground_truth.origin}"
        )
    if missing_count:
        message = "%s lacks %d labelled images; their objects are false negatives"
        log.warning(message, detections.origin, missing_count)
    if extra_count := len(detections) - len(matches):
        message = "%s lacks %d detected images; they are left out"
        log.warning(message, ground_truth.origin, extra_count)

    samples = []
    for index, labelled in enumerate(ground_truth.samples):
        expected_size = (labelled.width, labelled.height)
        if index not in matches:
            samples.append(Sample(labelled.name, labelled.path, *expected_size, scores=np.zeros(0)))
            continue
        sample = detections.samples[matches[index]]
        size = (sample.width, sample.height)
        if size != expected_size and (0, 0) not in (size, expected_size):
            raise AcclimateError(
                f"{labelled.name}: its size is {size} in {detections.origin} "
                f"but {expected_size} in {ground_truth.origin}"
            )
        if sample.name != labelled.name or sample.ignored.any():
            sample = replace(sample, name=labelled.name, ignored=np.zeros_like(sample.ignored))
        samples.append(sample)
    return replace(ground_truth, samples=samples, files=detections.files)
