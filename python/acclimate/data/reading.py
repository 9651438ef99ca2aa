"""Read a data set in any format, and select its split, classes and labels."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypedDict, Unpack

from acclimate.data.accounting import DETECTION_FILES, select_label_files_by_name
from acclimate.data.assembly import (
    BACKGROUND,
    SKIP,
    find_contact_sheets,
    parse_layout,
    select_subsets,
)
from acclimate.data.formats.yolo_description import DESCRIPTION_SUFFIXES
from acclimate.data.identification import FORMATS
from acclimate.data.images import check_images, read_image_header
from acclimate.data.layout import IMAGES_FORMAT, Context, Layout
from acclimate.data.model import Dataset, PixelRange, Sample, class_key
from acclimate.data.orientation import STORED, UPRIGHT
from acclimate.data.resolution import resolve_image_layout, resolve_layout
from acclimate.data.splits import (
    HELD_OUT_KINDS,
    get_split_kind,
    make_training_split_error,
    match_split,
    select_training_split,
)
from acclimate.data.suggestions import find_renames, format_renames
from acclimate.data.table import BoxTable
from acclimate.data.tree import filter_suffix, get_parent, join_path
from acclimate.errors import AcclimateError
from acclimate.files import PathLike

DataLike = Dataset | PathLike

_USUAL_CONFIDENCE = 0.7
# A detection under the confidence, but over this multiple of it, becomes an ignored region.
_UNCERTAIN_MULTIPLIER = 0.3
# Training asks about images with no label file if there are more than both of these.
_MAX_UNLABELLED_FRACTION, _MAX_UNLABELLED_COUNT = 0.2, 2
_CHOICES = {
    "data_format": (*(name.lower() for name in FORMATS), IMAGES_FORMAT),
    "unlabelled": (SKIP, BACKGROUND),
    "box_orientation": (STORED, UPRIGHT),
    "bbox_format": ("xywh", "xyxy"),
}

log = logging.getLogger(__name__)


class ReadKeywords(TypedDict, total=False):
    """The options of `read_dataset` and `read_training_set`. None is each one's default."""

    split: str | None
    rename: Mapping[str, str] | None
    ignore_classes: Sequence[str] | None
    unlabelled: str | None
    pixel_range: PixelRange | None
    data_format: str | None
    image_directory: PathLike | None
    box_orientation: str | None
    bbox_format: str | None


def read_dataset(
    data: DataLike,
    classes: Sequence[str] | None = None,
    *,
    training: bool = False,
    **options: Unpack[ReadKeywords],
) -> Dataset:
    """Read COCO, PASCAL VOC, KITTI, Cityscapes, YOLO, MOT, LabelMe or BDD100K labels, or images.

    Args:
        data: A data set's directory or annotation file, or a `Dataset`. On a `Dataset`, the last
            four options have no effect.
        classes: The classes to keep, after renaming. By default, all.
        training: With no `split`, read the train split instead of all.
        split: The split to read, or "all".
        rename: The new name of each class to rename. Classes that then share a name are merged.
        ignore_classes: Classes, named as in the files, whose boxes become ignored regions.
        unlabelled: "skip" or "background", for images with no label file. By default they are
            background in YOLO, and skipped in other formats.
        pixel_range: The values of a high-bit-depth image that map to 0 and 255.
        data_format: The lower-case name of the format, or "images". By default it is detected.
        image_directory: The directory of the images, relative to the working directory or else
            to the data set.
        box_orientation: "stored" or "upright": the pixels on which the boxes of images with an
            EXIF orientation were drawn.
        bbox_format: "xywh" or "xyxy": what a COCO `bbox` holds.

    Returns:
        The images, with boxes as float xyxy in 0-based, continuous, upright pixels.

    Raises:
        AcclimateError: The files or options are invalid or ambiguous. The message names the cause.
    """
    dataset = _read_labels(data, options, training=training)
    if not isinstance(data, Dataset) and (question := _describe_unlabelled_images(dataset)):
        log.warning("%s", question)
    return _select_classes(dataset, classes)


def read_training_set(
    data: DataLike,
    classes: Sequence[str] | None = None,
    *,
    confidence: float | None = None,
    **options: Unpack[ReadKeywords],
) -> Dataset:
    """Read the train split, decode every image once, and keep only classes that have a box.

    Args:
        data: As for `read_dataset`.
        classes: As for `read_dataset`.
        confidence: Scored boxes that reach it become labels, and uncertain ones ignored regions.
        **options: As for `read_dataset`.

    Returns:
        Labels with no scores, which a second call returns unchanged.

    Raises:
        AcclimateError: As for `read_dataset`; or there is no box, an image is corrupt, or
            `confidence` or `unlabelled` is needed to say what the labels mean.
    """
    dataset = _read_labels(data, options, training=True, accept_detections=confidence is not None)
    held_out = [name for name in dataset.splits if get_split_kind(name) in HELD_OUT_KINDS]
    if isinstance(data, Dataset) and held_out and not (data.split or data.checked):
        log.warning("%s: training on all splits, including %s", data.origin, ", ".join(held_out))
    if is_scored := any(sample.scores is not None for sample in dataset.samples):
        dataset = convert_scores_to_labels(dataset, confidence)
    used_classes = [name for name, count in dataset.class_counts().items() if count]
    if not used_classes:
        cause = "training needs some"
        if is_scored and confidence is not None:
            cause = f"no detection reaches the confidence of {confidence}"
        elif detections := dataset.unread_files.get(DETECTION_FILES):
            cause = f"to train on the detections in {detections[0]}, name that file"
        raise AcclimateError(f"{dataset.origin}: no labelled boxes; {cause}")
    if question := _describe_unlabelled_images(dataset):
        raise AcclimateError(question)
    dataset = _select_classes(dataset.with_classes(used_classes, warn=False), classes)
    if not dataset.checked:
        check_images(dataset)
    return replace(dataset, checked=True, unlabelled=dataset.unlabelled or BACKGROUND)


def read_check_set(data: DataLike, classes: Sequence[str]) -> Dataset:
    """Read labelled images to score a detector of `classes` on, and decode each once.

    Raises:
        AcclimateError: No split is chosen among several, or no box has one of `classes`.
    """
    dataset = read_dataset(data)
    if len(dataset.splits) > 1 and dataset.split is None:
        raise AcclimateError(
            f"{dataset.origin}: choose a split with --check-split: {', '.join(dataset.splits)}"
        )
    if any(sample.scores is not None for sample in dataset.samples):
        dataset = convert_scores_to_labels(dataset, None)
    if not any(dataset.class_counts().values()) or not any(
        (dataset := dataset.with_classes(classes)).class_counts().values()
    ):
        raise AcclimateError(
            f"{dataset.origin}: no labelled boxes of {list(classes)} to check against"
        )
    check_images(dataset)
    return dataset


def read_images(
    images: DataLike, *, split: str | None = None, pixel_range: PixelRange | None = None
) -> Dataset:
    """Read images with no labels. No label file is opened.

    Args:
        images: A directory, an image, a YOLO description, or a `Dataset`.
        split: The split to read, from a description, a list or a subdirectory. By default, all.
        pixel_range: The values of a high-bit-depth image that map to 0 and 255.

    Returns:
        Samples with no boxes. One whose header is corrupt has the size 0, and fails to decode.

    Raises:
        AcclimateError: The path or the split does not exist, or it has no images.
    """
    if isinstance(images, Dataset):
        samples = [
            Sample(s.name, s.path, s.width, s.height, pixel_range=s.pixel_range)
            for s in read_dataset(images, split=split, pixel_range=pixel_range).samples
        ]
        return Dataset(samples, origin=images.origin, files=images.files)
    origin, context = str(images), Context(_find_existing_path(images))
    layout = resolve_image_layout(context, require_splits=split is not None)
    if split is not None:
        split = match_split(origin, split, [*layout.splits, *layout.split_errors])
    entries = [e for subset in select_subsets(origin, layout, split) for e in subset.entries]
    if not entries:
        raise AcclimateError(f"{origin}: no images found")
    samples = [
        Sample(e.name, Path(e.image), *_read_image_size(e.image), pixel_range=pixel_range)
        for e in entries
    ]
    if not any(sample.width for sample in samples):
        read_image_header(samples[0].path)  # raises
    if sheets := find_contact_sheets(samples):
        samples = [sample for sample in samples if sample.path not in sheets] or samples
    files = select_label_files_by_name(
        context.tree.list_files(context.root), (e.image for e in entries)
    )
    files = list(dict.fromkeys([*layout.metadata_files, *files]))
    return Dataset(samples, origin=origin, format=IMAGES_FORMAT, files=tuple(map(Path, files)))


def _read_image_size(path: str) -> tuple[int, int]:
    """One corrupt file must not stop detection in the others, so its error waits for decoding."""
    try:
        return read_image_header(path)[:2]
    except AcclimateError:
        return 0, 0


def _find_existing_path(path: PathLike) -> str:
    if not os.path.exists(path):
        raise AcclimateError(f"{path}: no such file or directory")
    return os.path.realpath(path) if ".." in Path(path).parts else os.path.abspath(path)


def _read_labels(
    data: DataLike, options: ReadKeywords, *, training: bool, accept_detections: bool = False
) -> Dataset:
    """Read `data` if it is a path, and apply the options that also apply to a `Dataset`."""
    for name, value in options.items():
        if name not in ReadKeywords.__annotations__:
            raise TypeError(f"unexpected keyword argument {name!r}")
        if value is not None and name in _CHOICES and value not in _CHOICES[name]:
            raise AcclimateError(f"{name} is {value!r}; choose from {', '.join(_CHOICES[name])}")
    if not isinstance(data, Dataset):
        dataset = _read_path(data, options, training, accept_detections)
    elif options.get("split") is not None:
        raise AcclimateError(f"{data.origin}: a split is chosen when the files are read")
    else:
        dataset = data
    if unlabelled := options.get("unlabelled"):
        skipped = dataset.unlabelled_images if unlabelled == SKIP else ()
        samples = [sample for sample in dataset.samples if sample.path not in skipped]
        dataset = replace(dataset, samples=samples, unlabelled=unlabelled)
    if (pixel_range := options.get("pixel_range")) is not None:
        samples = [replace(sample, pixel_range=pixel_range) for sample in dataset.samples]
        dataset = replace(dataset, samples=samples)
    if names := options.get("ignore_classes"):
        dataset = dataset.ignore_classes([names] if isinstance(names, str) else names)
    return dataset.renamed(rename) if (rename := options.get("rename")) else dataset


def _read_path(
    path: PathLike, options: ReadKeywords, training: bool, accept_detections: bool
) -> Dataset:
    origin, root = str(Path(path)), _find_existing_path(path)
    image_directory = _find_image_directory(root, options.get("image_directory"))
    context = Context(
        root,
        options.get("data_format"),
        image_directory,
        accept_detections,
        options.get("bbox_format"),
    )
    requested = options.get("split")
    layout = resolve_layout(context)
    if requested is not None and layout.format == IMAGES_FORMAT:
        layout = resolve_image_layout(context, require_splits=True)
    splits, split = [*layout.splits, *layout.split_errors], None
    is_held_out = training and requested is None and _has_only_held_out_split(layout)
    if requested is not None:
        split = match_split(origin, requested, splits)
    elif is_held_out:
        split = splits[0]
    elif training and (split := select_training_split(origin, splits)) and len(splits) > 1:
        log.info("%s: using the split %s", origin, split)
    dataset = parse_layout(
        context,
        origin,
        layout,
        split,
        unlabelled=options.get("unlabelled"),
        box_orientation=options.get("box_orientation"),
    )
    if is_held_out:  # It may be a whole data set, as COCO's val2017 is when downloaded alone.
        if set(context.tree.list_images(root)) - {str(s.path) for s in dataset.samples}:
            raise make_training_split_error(origin, splits, "no train split")
        log.warning("%s: training on %s, which is its only split", origin, split)
    # `all` is a choice too, so evaluation and training do not ask again.
    return replace(dataset, split=split or (requested and requested.lower()))


def _has_only_held_out_split(layout: Layout) -> bool:
    """Return whether the one split is named like val or test, and no description states it."""
    kinds = [get_split_kind(name) for name in (*layout.splits, *layout.split_errors)]
    is_stated = filter_suffix(layout.metadata_files, DESCRIPTION_SUFFIXES)
    return len(kinds) == 1 and kinds[0] in HELD_OUT_KINDS and not is_stated


def _find_image_directory(root: str, stated: PathLike | None) -> str | None:
    if stated is None:
        return None
    for base in (os.getcwd(), root if os.path.isdir(root) else get_parent(root)):
        if os.path.isdir(directory := join_path(base, os.fspath(stated))):
            return directory
    raise AcclimateError(f"{stated}: the image directory does not exist")


def _select_classes(dataset: Dataset, classes: Sequence[str] | None) -> Dataset:
    if classes is None:
        return dataset
    keys = {class_key(name) for name in ([classes] if isinstance(classes, str) else classes)}
    if absent := sorted(keys - set(map(class_key, dataset.classes))):
        unselected = [name for name in dataset.classes if class_key(name) not in keys]
        renames = find_renames(unselected, absent)
        raise AcclimateError(
            f"{dataset.origin}: no boxes of {absent}; it has {list(dataset.classes)}"
            + (f"; did you mean {format_renames(renames)}?" if renames else "")
        )
    return dataset.with_classes([n for n in dataset.classes if class_key(n) in keys], warn=False)


def _describe_unlabelled_images(dataset: Dataset) -> str | None:
    """Return a message if many images are background only because they have no label file."""
    if dataset.unlabelled or not dataset.unlabelled_images:
        return None
    names = [sample.name for sample in dataset.samples if sample.path in dataset.unlabelled_images]
    if len(names) > max(_MAX_UNLABELLED_COUNT, _MAX_UNLABELLED_FRACTION * len(dataset)):
        return (
            f"{dataset.origin}: {len(names)} of {len(dataset)} images have no label file, such as "
            f"{names[0]}. Give --unlabelled {SKIP} if they are not labelled yet, or --unlabelled "
            f"{BACKGROUND} if they hold no objects; in Python, read_dataset(data, unlabelled=...)"
        )
    return None


def convert_scores_to_labels(detections: Dataset, confidence: float | None) -> Dataset:
    """Return scored boxes as labels and ignored regions. Low scores require a `confidence`."""
    table = BoxTable.of(detections.samples)
    assert table.scores is not None
    if confidence is None:
        # Labelling tools keep the scores of pre-labels that someone has since checked.
        if low_count := int((table.scores[~table.ignored] < _USUAL_CONFIDENCE).sum()):
            raise AcclimateError(
                f"{detections.origin}: its boxes have scores, and {low_count} are low, so these "
                f"may be raw detections or checked labels. Give --confidence {_USUAL_CONFIDENCE} "
                "for detections or 0 for labels; in Python, read_training_set(data, confidence=...)"
            )
        confidence = 0
    if not 0 <= confidence <= 1:
        raise AcclimateError(f"the confidence must be from 0 to 1, not {confidence}")
    labels = replace(table, ignored=table.ignored | (table.scores < confidence), scores=None)
    labels = labels.select(table.ignored | (table.scores >= _UNCERTAIN_MULTIPLIER * confidence))
    log.info(
        "%s: %d of %d detections reach %g, and are taken as labels",
        detections.origin,
        (~labels.ignored).sum(),
        len(table),
        confidence,
    )
    return replace(detections, samples=labels.onto(detections.samples))
