"""COCO files: `bbox` is x, y, width, height, and `iscrowd` marks an ignored region."""

import json
import math
import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from acclimate.data.formats.listed_images import locate_images
from acclimate.data.formats.parsing import (
    parse_flag,
    parse_number,
    read_json,
    translate_parse_errors,
    without_collecting,
)
from acclimate.data.identification import COCO, DETECTIONS, MAX_SET_BYTES, SCORED_COCO
from acclimate.data.layout import Context, Layout, Subset
from acclimate.data.model import ANY_CLASS, ClassNames, Dataset, Sample
from acclimate.data.splits import find_split_name, get_split_kind
from acclimate.data.table import BoxTable
from acclimate.data.tree import (
    LABEL_DIRECTORIES,
    filter_suffix,
    get_name,
    get_parent,
    get_relative_path,
    get_stem,
)
from acclimate.data.validation import CORNER_BBOX_ADVICE
from acclimate.files import PathLike, write_bytes

_USUAL_NAME = re.compile(r"annotations\.json|.*\.coco\.json|instances_.*\.json")
# The relative error of an `area` that was rounded. A mask's area is rarely this close by chance.
_AREA_TOLERANCE = 1e-3


def has_usual_name(path: str) -> bool:
    """Return whether the name of `path` alone says that it is a COCO annotation file."""
    return bool(_USUAL_NAME.fullmatch(get_name(path)))


def resolve_layout(context: Context, path: str, *, usual_only: bool = False) -> Layout | None:
    """Return the layout of the COCO file or files at `path`, or None.

    With `usual_only`, a directory needs an unscored file with a name such as `annotations.json`.
    """
    if not os.path.isdir(path):
        is_json = filter_suffix([path], ".json") or context.format == COCO.lower()
        is_coco = context.format or context.identify_file(path) in (
            COCO,
            SCORED_COCO,
            DETECTIONS,
            None,
        )
        return (
            Layout([_build_subset(context, path, get_stem(path))]) if is_json and is_coco else None
        )
    tree = context.tree
    candidates = list(tree.list_directory(path).files)
    for directory in tree.find_directories(path, LABEL_DIRECTORIES):
        candidates += tree.list_files(directory)
    candidates = filter_suffix(candidates, ".json")
    if usual_only and not any(map(has_usual_name, candidates)):
        return None
    formats = {file: context.identify_file(file) for file in candidates}
    labels = [f for f, name in formats.items() if name == COCO or (not name and has_usual_name(f))]
    if usual_only and not any(map(has_usual_name, labels)):
        return None
    # Checked pre-labels keep their scores. Beside unscored labels, only a split's name marks them.
    scored = [
        file
        for file, name in formats.items()
        if name == SCORED_COCO
        or (name == DETECTIONS and (context.accept_detections or has_usual_name(file)))
    ]
    kinds = {get_split_kind(get_stem(file)) for file in labels}
    files = labels + [
        file
        for file in scored
        if not labels
        or (has_usual_name(file) and get_split_kind(get_stem(file)) not in {None, *kinds})
    ]
    if not files:
        return None
    return replace(_resolve_files(context, path, sorted(files)), is_scored=not labels)


def _resolve_files(context: Context, root: str, files: list[str]) -> Layout:
    """Make each file a split. Beside a usual name, another must name a split that is not there."""

    def get_split(file: str) -> str:
        directories = get_relative_path(get_parent(file), root).split("/")
        stem = get_stem(file).removeprefix("instances_")
        return stem if get_split_kind(stem) else find_split_name(directories) or stem

    files = [file for file in files if not get_name(file).startswith("image_info")] or files
    if usual := list(filter(has_usual_name, files)):
        kinds = {None, *(get_split_kind(get_split(file)) for file in usual)}
        files = usual + [file for file in files if get_split_kind(get_split(file)) not in kinds]
    names = list(map(get_split, files))
    if len(set(names)) < len(names):
        names = [get_relative_path(file, root).removesuffix(".json") for file in files]
    subsets = {
        name: _build_subset(context, file, name) for name, file in zip(names, files, strict=True)
    }
    kind = get_split_kind(names[0])
    has_splits = len(files) > 1 or kind not in (None, get_split_kind(os.path.basename(root)))
    splits = {name: [subset] for name, subset in subsets.items()} if has_splits else {}
    return Layout(list(subsets.values()), splits)


def _build_subset(context: Context, path: str, split: str) -> Subset:
    return Subset(COCO, partial(_parse_subset, context, split), annotation_files=[path])


def _parse_subset(context: Context, split: str, subset: Subset) -> Dataset:
    return _read_file(context, subset.annotation_files[0], split, require_scores=False)


def read_detections(path: PathLike) -> Dataset:
    """Read a COCO file in which every annotation has a `score`, as `detect` writes it.

    Raises:
        AcclimateError: The file is not such a COCO file.
    """
    absolute_path = os.path.abspath(path)
    dataset = _read_file(None, absolute_path, get_stem(absolute_path), require_scores=True)
    return replace(dataset, origin=str(path), files=(Path(path),))


@without_collecting()
def _read_file(context: Context | None, path: str, split: str, require_scores: bool) -> Dataset:
    with translate_parse_errors(path, MAX_SET_BYTES):
        document = read_json(path)
        if not isinstance(document, dict) or not isinstance(document.get("images"), list):
            raise ValueError("not a whole COCO file: it has no list of 'images'")
        images = document["images"]
        for image in (image for image in images if not isinstance(image["file_name"], str)):
            raise ValueError(f"image {image['id']} has the file_name {image['file_name']!r:.40}")
        names = [image["file_name"].strip().replace("\\", "/") for image in images]
        if len(set(names)) != len(names):
            raise ValueError("two images share one file_name")
        if not isinstance(document.get("annotations"), list):
            raise ValueError(
                f"it has no list of 'annotations', only the keys {', '.join(list(document)[:8])}"
            )
        bbox_format = context.bbox_format if context else "xywh"
        classes, table = _parse_annotations(document, names, require_scores, bbox_format == "xyxy")
        if bbox_format is None and _has_corner_areas(document["annotations"]):
            raise ValueError(f"each 'area' is that between two corners, so {CORNER_BBOX_ADVICE}")
        sizes = [
            [int(parse_number(i.get(side) or 0)) for side in ("width", "height")] for i in images
        ]
        info = document.get("info")
        stated = info.get("image_folder") if isinstance(info, dict) else None
    entries = locate_images(
        context, path, split, names, stated if isinstance(stated, str) else None
    )
    samples = [
        Sample(entry.name, Path(entry.image), width, height)
        for entry, (width, height) in zip(entries, sizes, strict=True)
    ]
    return Dataset(table.onto(samples), classes)


def normalize_id(identifier: Any) -> str:
    """Return one key for 7, 7.0 and "7"."""
    return str(identifier).removesuffix(".0")


def _parse_annotations(
    document: dict[str, Any], names: list[str], require_scores: bool, has_corners: bool
) -> tuple[tuple[str, ...], BoxTable]:
    classes, labels_by_id = ClassNames(), dict[str, int]()
    for category in document.get("categories") or []:
        if category["name"] is None or not str(category["name"]).strip():
            raise ValueError(f"category {category['id']} has no name")
        label = classes.label(str(category["name"]))
        if labels_by_id.setdefault(normalize_id(category["id"]), label) != label:
            raise ValueError(f"two categories share the id {category['id']}")
    indices_by_id = {normalize_id(image["id"]): i for i, image in enumerate(document["images"])}
    if len(indices_by_id) != len(names):
        raise ValueError("two images share one id")

    rows, has_scores = [], require_scores
    for index, entry in enumerate(document["annotations"]):
        image_id, category_id = (
            normalize_id(entry["image_id"]),
            normalize_id(entry["category_id"]),
        )
        if image_id not in indices_by_id:
            raise ValueError(f"annotation {index} has the unknown image_id {image_id}")
        if category_id not in labels_by_id:
            raise ValueError(f"annotation {index} has the unknown category_id {category_id}")
        bbox = entry.get("bbox") or _compute_polygon_bbox(entry.get("segmentation"), has_corners)
        if not isinstance(bbox, list) or len(bbox) != 4:
            raise ValueError(f"annotation {index} has a bbox that is not four numbers")
        ignored = False
        if entry.get("iscrowd") or entry.get("ignore"):
            ignored = any(parse_flag(entry.get(key), repr(key)) for key in ("iscrowd", "ignore"))
        score = entry["score"] if require_scores else entry.get("score")
        if score is None and not require_scores:
            score = 1  # a box that was added to the pre-labels is a label
        else:
            has_scores = True
        rows.append((*bbox, indices_by_id[image_id], labels_by_id[category_id], ignored, score))
    table = np.array(rows, float).reshape(-1, 8)
    images, labels = table[:, 4:6].astype(np.int64).T
    for image_index in images[~np.isfinite(table).all(axis=1)]:
        raise ValueError(f"{names[image_index]} has a box or score that is not a finite number")
    boxes = np.hstack([table[:, :2], table[:, 2:4] + (0 if has_corners else table[:, :2])])
    scores = table[:, 7] if has_scores else None
    return tuple(classes.names), BoxTable(images, boxes, labels, table[:, 6] != 0, scores)


def _has_corner_areas(annotations: list[dict[str, Any]]) -> bool:
    """Return whether every `area` fits its `bbox` as corners, and some do not fit it as a size."""
    contradicts_size = False
    for entry in annotations:
        area = entry.get("area")
        if not entry.get("bbox") or not isinstance(area, int | float) or area <= 0:
            return False
        x1, y1, x2, y2 = map(float, entry["bbox"])
        if x2 <= x1 or not math.isclose(area, (x2 - x1) * (y2 - y1), rel_tol=_AREA_TOLERANCE):
            return False
        contradicts_size |= not math.isclose(area, x2 * y2, rel_tol=_AREA_TOLERANCE)
    return contradicts_size


def _compute_polygon_bbox(segmentation: Any, has_corners: bool) -> list[float] | None:
    """Return the extent of an annotation's polygons, for exporters that leave `bbox` empty."""
    if not segmentation or not isinstance(segmentation, list):
        return None
    points = np.hstack(segmentation).astype(float).reshape(-1, 2)
    return [*points.min(axis=0), *(points.max(axis=0) if has_corners else np.ptp(points, axis=0))]


def coco_document(dataset: Dataset) -> dict[str, Any]:
    """Return `dataset` as a COCO document, with ids counted from 1."""
    table = BoxTable.of(dataset.samples)
    # COCO ignores a region for one class at a time.
    copies = np.where(table.labels == ANY_CLASS, len(dataset.classes), 1)
    table = table.select(np.repeat(np.arange(len(table)), copies))
    copy_numbers = np.arange(len(table)) - np.repeat(np.cumsum(copies) - copies, copies)
    table = replace(table, labels=np.where(table.labels == ANY_CLASS, copy_numbers, table.labels))

    sides = table.boxes[:, 2:] - table.boxes[:, :2]
    columns = {
        "id": np.arange(len(table)) + 1,
        "image_id": table.images + 1,
        "category_id": table.labels + 1,
        "bbox": np.hstack([table.boxes[:, :2], sides]).round(4),
        "area": sides.prod(axis=1).round(4),
        "iscrowd": table.ignored.astype(int),
    } | ({} if table.scores is None else {"score": table.scores})
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return {
        "info": {},
        "images": [
            {"id": i, "file_name": s.name, "width": s.width, "height": s.height}
            for i, s in enumerate(dataset.samples, start=1)
        ],
        "categories": [{"id": i, "name": name} for i, name in enumerate(dataset.classes, start=1)],
        "annotations": [dict(zip(columns, row, strict=True)) for row in rows],
    }


def write_coco(dataset: Dataset, path: PathLike) -> None:
    """Write labels or detections as a whole COCO file, with `info.image_folder` set."""
    write_bytes(path, encode_coco(dataset, path))


def encode_coco(dataset: Dataset, path: PathLike) -> bytes:
    """Return the bytes that `write_coco` writes to `path`."""
    document = coco_document(dataset)
    for sample in dataset.samples[:1]:
        if not PurePosixPath(sample.name).is_absolute():
            directory = sample.path.absolute().parents[len(PurePosixPath(sample.name).parts) - 1]
            document["info"]["image_folder"] = os.path.relpath(directory, Path(path).parent)
    return json.dumps(document).encode()
