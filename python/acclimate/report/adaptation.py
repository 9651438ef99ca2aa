"""Compare a detector before and after its adaptation, by either engine."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from acclimate.data import Dataset
from acclimate.data.drawing import marks_of
from acclimate.data.model import evenly
from acclimate.detection import DEFAULT_MIN_SCORE, Detector, detect
from acclimate.files import PathLike
from acclimate.metrics import evaluate
from acclimate.metrics.alignment import align_with_ground_truth
from acclimate.report.evaluation import build_accuracy_section, build_error_section
from acclimate.report.page import Section, photo, write_page
from acclimate.report.verdict import Outcome, Verdict, build_verdict

_TARGET_IMAGE_COUNT = 6


def assess_adaptation(
    before: Detector | None,
    after: Detector,
    target: Dataset,
    check_set: Dataset | None = None,
    *,
    changed: bool = True,
    notes: Sequence[str] = (),
    report: PathLike | None = None,
    sections: Iterable[Section] = (),
) -> Verdict:
    """Score an adaptation on `check_set`, and write its HTML page if `report` is given.

    Args:
        before: The initial detector, or None for a kit, which cannot detect.
        after: The adapted detector.
        target: The images that it was adapted to, with their labels if those were used.
        check_set: Labelled images from `read_check_set`, or None.
        changed: False if `after` has the weights of `before`.
        notes: Sentences from the engine, such as on rounds rolled back or classes not adapted.
        report: The path of the page, or None to write none. The caller checks this output.
        sections: The engine's own sections, which are iterated only if `report` is given.

    Returns:
        The verdict. With neither `check_set` nor `report`, no detector is run.

    Raises:
        AcclimateError: If an image cannot be decoded.
    """
    final_name = "after" if changed else "unchanged"
    detectors = {final_name: after}
    if before is not None and changed:
        detectors = {"before": before, "after": after}
    detections, evaluations = {}, {}
    if check_set is not None:
        default_range = getattr(after, "pixel_range", None)
        samples = [
            replace(sample, pixel_range=sample.pixel_range or default_range)
            for sample in check_set.samples
        ]
        labels = replace(check_set, samples=samples)
        for name, detector in detectors.items():
            detections[name], ground_truth = align_with_ground_truth(
                detect(detector, check_set), labels
            )
            evaluations[name] = evaluate(detections[name], ground_truth)
    verdict = build_verdict(
        None if before is None else evaluations.get("before" if changed else final_name),
        evaluations.get(final_name),
        changed=changed,
        notes=notes,
        check_image_count=len(check_set or ()),
        overlap_image_count=_count_shared_images(check_set, target) if check_set else 0,
        supervised=any(target.class_counts().values()),
    )
    if report is not None:
        sections = [_build_target_section(detectors, target), *sections]
        if check_set is not None:
            title = f"Where it {'now' if verdict.outcome is Outcome.HARMED else 'still'} fails"
            sections[:0] = [
                build_accuracy_section(detections, ground_truth, evaluations),
                build_error_section(detections[final_name], ground_truth, title),
            ]
        write_page(
            report, "Adaptation report", verdict.message, sections, verdict.outcome, verdict.notes
        )
    return verdict


def _count_shared_images(check_set: Dataset, target: Dataset) -> int:
    """Return the number of images in `check_set` that are files of `target`, or copies of them."""
    check_sizes, target_sizes = (
        {sample.path: sample.path.stat().st_size for sample in dataset.samples}
        for dataset in (check_set, target)
    )
    shared_sizes = set(check_sizes.values()) & set(target_sizes.values())

    def hash_files(sizes: Mapping[Path, int]) -> list[bytes]:
        paths = (path for path, size in sizes.items() if size in shared_sizes)
        return [hashlib.sha256(path.read_bytes()).digest() for path in paths]

    target_digests = set(hash_files(target_sizes))
    return sum(digest in target_digests for digest in hash_files(check_sizes))


def _build_target_section(detectors: Mapping[str, Detector], target: Dataset) -> Section:
    subset = replace(target, samples=evenly(target.samples, _TARGET_IMAGE_COUNT))
    columns = [
        [
            photo(
                sample,
                f"{name.title()}: {len(sample.boxes)} in {sample.name}",
                marks_of(sample, detector.classes),
            )
            for sample in detect(detector, subset, min_score=DEFAULT_MIN_SCORE).samples
        ]
        for name, detector in detectors.items()
    ]
    images = [image for row in zip(*columns, strict=True) for image in row]
    text = (
        f"Detections that reach {DEFAULT_MIN_SCORE}, "
        f"in {len(subset)} of the {len(target)} target images."
    )
    return Section("On the target images", text, pictures=images)
