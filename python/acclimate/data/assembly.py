"""The second step of reading: parse a layout's files, and assemble them into one `Dataset`."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from acclimate.data.accounting import UNMATCHED_LABELS, UNREAD_LABELS, find_unread_files
from acclimate.data.formats.parsing import without_collecting
from acclimate.data.formats.per_image import make_unmatched_error
from acclimate.data.identification import COCO, DETECTIONS, VOC, YOLO
from acclimate.data.layout import IMAGES_FORMAT, Context, Layout, Subset
from acclimate.data.matching import get_scene_key
from acclimate.data.model import Dataset, Sample, merged
from acclimate.data.orientation import align_with_files
from acclimate.data.tree import (
    OWN_OUTPUT,
    UNREADABLE_DIRECTORY,
    describe_paths,
    get_parent,
    get_relative_path,
    is_inside,
)
from acclimate.data.validation import (
    check_box_convention,
    describe_dropped,
    drop_invalid_boxes,
)
from acclimate.errors import AcclimateError
from acclimate.outputs import OutputKind
from acclimate.outputs.kinds import is_earlier_output

SKIP, BACKGROUND = "skip", "background"

# Over this fraction, label files with no image beside images with no label file mean a mismatch.
_MAX_UNMATCHED_FRACTION = 0.1
# A contact sheet is a whole number of tiles wide, and few images share its size.
_SHEET_TILE_WIDTH, _MAX_SHEET_COUNT = 400, 4

log = logging.getLogger(__name__)


def select_subsets(origin: str, layout: Layout, split: str | None) -> Sequence[Subset]:
    """Return the subsets of `split`, or of the whole data set for None.

    Raises:
        AcclimateError: The split cannot be read, or no split can.
    """
    if split in layout.split_errors:
        raise AcclimateError(layout.split_errors[split or ""])
    if split is not None:
        return layout.splits[split]
    if not any(subset.entries or subset.annotation_files for subset in layout.subsets):
        raise AcclimateError(next(iter(layout.split_errors.values()), f"{origin}: no images found"))
    return layout.subsets


@without_collecting()
def parse_layout(
    context: Context,
    origin: str,
    layout: Layout,
    split: str | None,
    *,
    unlabelled: str | None = None,
    box_orientation: str | None = None,
) -> Dataset:
    """Return `split` of `layout`, or all of it for None. The keywords are `read_dataset`'s."""
    subsets = select_subsets(origin, layout, split)
    parts = [
        _parse_subset(context, origin, subset, unlabelled, box_orientation) for subset in subsets
    ]
    dataset = drop_invalid_boxes(_concatenate_parts(context, origin, subsets, parts))
    read_files = {str(sample.path) for sample in dataset.samples}
    read_files.update(file for subset in subsets for file in subset.list_label_files())
    unread_files = find_unread_files(context, layout, read_files, is_whole=split is None)
    unread_labels = {
        reason: files
        for reason, files in unread_files.items()
        if reason.endswith(UNREAD_LABELS) or reason in (UNMATCHED_LABELS, UNREADABLE_DIRECTORY)
    }
    directory = context.root if os.path.isdir(context.root) else get_parent(context.root)
    for message in layout.split_errors.values() if split is None else ():
        log.warning("%s", message)
    if dataset.dropped:
        log.warning("%s: dropped: %s", origin, describe_dropped(dataset.dropped))
    for reason, files in unread_labels.items():
        if reason == UNMATCHED_LABELS or os.path.isdir(context.root):
            log.warning(
                "%s: %d %s: %s", origin, len(files), reason, describe_paths(files, directory)
            )
    files = [*layout.metadata_files, *layout.list_label_files()]
    files += [file for group in unread_labels.values() for file in group]
    return replace(
        dataset,
        origin=origin,
        format=layout.format,
        splits=tuple(layout.splits),
        split=split,
        missing_splits=tuple(layout.split_errors),
        files=tuple(map(Path, dict.fromkeys(files))),
        unread_files={
            r: [get_relative_path(f, directory) for f in g] for r, g in unread_files.items()
        },
    )


def _parse_subset(
    context: Context,
    origin: str,
    subset: Subset,
    unlabelled: str | None,
    box_orientation: str | None,
) -> Dataset:
    is_per_image = not subset.annotation_files and subset.format != IMAGES_FORMAT
    unlabelled_images = [e.image for e in subset.entries if is_per_image and e.label is None]
    if unlabelled is None:
        _check_unmatched_labels(context, subset, unlabelled_images)
    dropped = Counter[str]()
    # YOLO's own tools treat an image with no label file as background.
    if (
        unlabelled_images
        and (unlabelled or (BACKGROUND if subset.format == YOLO else SKIP)) == SKIP
    ):
        subset = replace(subset, entries=[entry for entry in subset.entries if entry.label])
        reason = f"images with no {'XML' if subset.format == VOC else 'label'} file"
        dropped[reason] = len(unlabelled_images)
    dataset = subset.parse(subset)
    samples = align_with_files(
        dataset.samples, box_orientation, is_fractional=subset.format == YOLO
    )
    source = subset.annotation_files[0] if subset.annotation_files else None
    if subset.format != YOLO:
        check_corners = subset.format == COCO and context.bbox_format is None
        check_corners = check_corners and context.identify_file(source or "") != DETECTIONS
        check_box_convention(source or origin, samples, check_corners=check_corners)
    unlabelled_paths = frozenset(map(Path, unlabelled_images))
    if subset.format == IMAGES_FORMAT or unlabelled_paths:
        sheets = find_contact_sheets(samples)
        sheets &= unlabelled_paths or sheets
        context.tree.skipped.update(dict.fromkeys(map(str, sheets), OWN_OUTPUT))
        samples = [sample for sample in samples if not sheets or sample.path not in sheets]
        unlabelled_paths -= sheets
    return replace(
        dataset,
        samples=samples,
        origin=source or origin,
        dropped=dropped + Counter(dataset.dropped),
        unlabelled_images=unlabelled_paths,
    )


def find_contact_sheets(samples: Sequence[Sample]) -> set[Path]:
    """Return the paths of those `samples` that are contact sheets from `inspect --sheet`."""
    candidates = [sample for sample in samples if sample.width % _SHEET_TILE_WIDTH == 0]
    size_counts = Counter((sample.width, sample.height) for sample in candidates)
    return {
        sample.path
        for sample in candidates
        if len(samples) > 1
        and size_counts[sample.width, sample.height] <= _MAX_SHEET_COUNT
        and is_earlier_output(sample.path, OutputKind.CONTACT_SHEET)
    }


def _check_unmatched_labels(context: Context, subset: Subset, images: Sequence[str]) -> None:
    """Reject unlabelled `images` whose labels are probably there under other names."""
    scenes = {get_scene_key(get_parent(image)) for image in images}
    labels = [f for f in subset.unmatched_labels if get_scene_key(get_parent(f)) in scenes]
    if min(len(labels), len(images)) > _MAX_UNMATCHED_FRACTION * len(subset.entries):
        directory = context.root if os.path.isdir(context.root) else get_parent(context.root)
        raise make_unmatched_error(directory, labels, images)


def _concatenate_parts(
    context: Context, origin: str, subsets: Sequence[Subset], parts: Sequence[Dataset]
) -> Dataset:
    """Return `parts` as one data set, with each image once and under a name of its own."""
    if len(parts) == 1:
        return parts[0]
    dataset = merged(parts)
    owners = [
        (subset, part) for subset, part in zip(subsets, parts, strict=True) for _ in part.samples
    ]
    has_scores = any(sample.scores is not None for sample in dataset.samples)
    by_path: dict[Path, tuple[Sample, Subset, Dataset]] = {}
    for sample, (subset, part) in zip(dataset.samples, owners, strict=True):
        if has_scores and sample.scores is None:
            sample = replace(sample, scores=np.ones(len(sample.boxes)))
        first, _, first_part = by_path.setdefault(sample.path, (sample, subset, part))
        if first is not sample and _list_boxes(first) != _list_boxes(sample):
            raise AcclimateError(
                f"{origin}: {sample.name} has different labels in {first_part.origin} and "
                f"{part.origin}; name one file, or choose it with --split"
            )
    name_counts = Counter(sample.name for sample, _, _ in by_path.values())
    has_collisions = len(name_counts) < len(by_path)
    samples = []
    for sample, subset, _ in by_path.values():
        if root := subset.name_root or (has_collisions and context.root):
            path = str(sample.path)
            root = root if is_inside(path, root) else os.path.commonpath([path, root])
            sample = replace(sample, name=get_relative_path(path, root))
        samples.append(sample)
    dropped = sum((Counter(part.dropped) for part in parts), Counter[str]())
    return replace(dataset, samples=samples, dropped=dropped)


def _list_boxes(sample: Sample) -> list[list[float]]:
    return sorted(np.column_stack([sample.boxes, sample.labels]).tolist())
