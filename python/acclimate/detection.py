"""Run a detector of either engine over images, and write the detections."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from numpy.typing import ArrayLike

from acclimate.data import DataLike, Dataset, Detections, read_images
from acclimate.data.coco_results import match_coco_ids, read_coco_ids, write_coco_results
from acclimate.data.images import read_ahead
from acclimate.data.label_files import find_coco_file
from acclimate.data.model import PixelRange
from acclimate.data.writing import (
    write_csv,
    write_dataset_directory,
    write_detections,
    write_drawings,
)
from acclimate.errors import AcclimateError, UnreadableImagesError
from acclimate.files import PathLike
from acclimate.loading import load
from acclimate.outputs import Output, OutputKind, check_outputs
from acclimate.outputs.directories import reserve_directory
from acclimate.outputs.kinds import RANKING_HEADER
from acclimate.progress import track
from acclimate.scoring import detection_difficulty, easy_to_hard

DEFAULT_MIN_SCORE = 0.5

_FORMAT_KINDS = {
    "coco": OutputKind.DETECTIONS,
    "coco-results": OutputKind.DETECTIONS,
    "yolo": OutputKind.YOLO,
    "voc": OutputKind.VOC,
}

log = logging.getLogger(__name__)


@runtime_checkable
class Detector(Protocol):
    """What `detect` requires. It also uses `pixel_range`, `with_options` and `prepare_for`."""

    @property
    def classes(self) -> tuple[str, ...]: ...

    def detect(self, image: ArrayLike) -> Detections: ...


def detect(
    model: Detector | PathLike,
    images: DataLike,
    out: PathLike | None = None,
    *,
    format: str = "coco",
    ground_truth: DataLike | None = None,
    min_score: float | None = None,
    draw: PathLike | None = None,
    ranking: PathLike | None = None,
    overwrite: bool = False,
    scale: float | None = None,
    max_detections: int | None = None,
    min_size: float | None = None,
    pixel_range: PixelRange | None = None,
) -> Dataset:
    """Detect objects in every image, and write the outputs that have a path.

    Args:
        model: A forest file, a run directory, or any object with `classes` and `detect`.
        images: A directory of images, one image or a `Dataset`.
        out: The file or directory for the detections.
        format: "coco" or "coco-results" for a file; "yolo" or "voc" for a data set directory.
        ground_truth: The COCO file whose ids "coco-results" uses. By default, that of `images`.
        min_score: The score threshold. By default it is 0.5, but a COCO file and the result that
            goes with it keep every score, for precision-recall curves.
        draw: The directory for the images with their boxes drawn.
        ranking: The CSV file that lists the images from easy to hard.
        overwrite: Allow replacing a file of another kind. Nothing allows replacing an input.
        scale: The factor by which a deep detector resizes each image.
        max_detections: The limit on a deep detector's detections per image.
        min_size: The height in pixels of the smallest object that a forest searches for.
        pixel_range: The values of a high-bit-depth image that map to 0 and 255. By default, each
            sample's range, or else the detector's.

    Returns:
        The images, with the detections as their boxes.

    Raises:
        UnreadableImagesError: Some images cannot be decoded. The outputs hold the others.
        AcclimateError: An argument or output is rejected, no image is readable, or a write fails.
    """
    outputs = list_outputs(out, format, draw, ranking)
    options = {"scale": scale, "max_detections": max_detections, "min_size": min_size}
    detector = _load_detector(model, options, pixel_range)
    source = images if isinstance(images, Dataset) else read_images(images)
    dataset = replace(read_images(source, pixel_range=pixel_range), classes=detector.classes)
    coco_ids = None
    if format == "coco-results":
        coco_ids = read_coco_ids(find_coco_file(source) if ground_truth is None else ground_truth)
        match_coco_ids(dataset, coco_ids)  # fails now if no image or class has an id
    elif ground_truth is not None:
        raise AcclimateError(f"ground_truth applies to the format coco-results, not to {format}")
    model_path = None if isinstance(model, Detector) else model
    ids_path = None if coco_ids is None else coco_ids.path
    check_outputs(outputs, [model_path, source, ids_path], overwrite=overwrite)

    score_threshold = DEFAULT_MIN_SCORE if min_score is None else min_score
    keeps_all_scores = min_score is None and _FORMAT_KINDS[format] is OutputKind.DETECTIONS
    detections, errors = _run_detector(
        detector, dataset, -inf if keeps_all_scores else score_threshold
    )
    if errors and not detections.samples:
        raise AcclimateError(f"no image is readable: {next(iter(errors.values()))}")

    for output in outputs:
        if output.path is not None and output.kind.is_directory:
            reserve_directory(output.path)
    if out is not None and coco_ids is not None:
        write_coco_results(detections, coco_ids, out)
    elif out is not None and format == "coco":
        write_detections(detections, out)
    elif out is not None:
        write_dataset_directory(detections, out, format)
    if ranking is not None:
        _write_ranking(detections, ranking, score_threshold)
    if draw is not None:
        write_drawings(detections, draw, score_threshold)
    if errors:
        first, *others = errors.values()
        for message in others:
            log.warning("%s", message)
        raise UnreadableImagesError(
            f"skipped {len(errors)} of {len(errors) + len(detections)} images: {first}",
            detections,
            errors,
        )
    return detections


def list_outputs(
    out: PathLike | None, format: str, draw: PathLike | None, ranking: PathLike | None
) -> list[Output]:
    """Return the outputs of a `detect` call with these arguments."""
    if format not in _FORMAT_KINDS:
        raise AcclimateError(f"unknown format {format!r}; choose from {', '.join(_FORMAT_KINDS)}")
    return [
        Output(out, _FORMAT_KINDS[format]),
        Output(draw, OutputKind.DRAWINGS),
        Output(ranking, OutputKind.RANKING),
    ]


def _load_detector(
    model: Detector | PathLike, options: Mapping[str, Any], pixel_range: PixelRange | None
) -> Detector:
    detector: object = model if isinstance(model, Detector) else load(model)
    if not isinstance(detector, Detector):
        raise AcclimateError(f"{model}: a classifier of arrays, which cannot detect in images")
    options = {name: value for name, value in options.items() if value is not None}
    if hasattr(detector, "with_options"):
        if pixel_range is not None:
            options["pixel_range"] = pixel_range
        configured: Detector = detector.with_options(**options) if options else detector
        return configured
    if options:
        raise AcclimateError(f"{', '.join(options)}: {type(detector).__name__} has no with_options")
    return detector


def _run_detector(
    detector: Detector, dataset: Dataset, score_threshold: float
) -> tuple[Dataset, dict[Path, str]]:
    """Return the detections in the readable images, and the error message for each other one."""
    default_range = getattr(detector, "pixel_range", None)
    samples = [replace(s, pixel_range=s.pixel_range or default_range) for s in dataset.samples]
    if hasattr(detector, "prepare_for"):
        detector = detector.prepare_for(samples)
    results, errors = [], {}
    for sample, pixels in track(read_ahead(samples), "Detecting", len(samples)):
        if isinstance(pixels, AcclimateError):
            errors[sample.path] = str(pixels)
            continue
        sample = replace(sample, width=pixels.shape[1], height=pixels.shape[0])
        results.append(sample.with_detections(detector.detect(pixels).above(score_threshold)))
    return Dataset(results, detector.classes, "the detections"), errors


def _write_ranking(detections: Dataset, path: PathLike, score_threshold: float) -> None:
    samples = detections.samples
    scores = detection_difficulty(samples, score_threshold)
    rows = (
        (samples[i].name, len(samples[i].above(score_threshold).boxes), f"{scores[i]:.4g}")
        for i in easy_to_hard(scores, 1)[0]
    )
    write_csv(path, RANKING_HEADER, rows)
