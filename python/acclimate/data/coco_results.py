"""COCO results lists: detections that refer to the ids of a COCO ground-truth file."""

import json
import logging
import math
import os
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from acclimate.data.formats.coco import normalize_id
from acclimate.data.formats.parsing import read_json, translate_parse_errors, without_collecting
from acclimate.data.identification import MAX_SET_BYTES
from acclimate.data.model import ClassNames, Dataset, Floats, class_key
from acclimate.data.name_matching import match_image_names
from acclimate.data.reading import DataLike, read_dataset
from acclimate.data.table import BoxTable
from acclimate.errors import AcclimateError
from acclimate.files import PathLike, write_bytes

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CocoIds:
    """The ids in the COCO file `path`, with their JSON types.

    Attributes:
        path: The ground-truth file.
        image_names: The file name of each image id.
        category_names: The class name of each category id.
        annotation_counts: The number of annotations for each `normalize_id` of a category.
    """

    path: Path
    image_names: dict[Any, str]
    category_names: dict[Any, str]
    annotation_counts: Counter[str]


def is_results_list(path: PathLike) -> bool:
    """Return whether the JSON file `path` holds a list, without parsing it."""
    with open(path, "rb") as file:
        return file.read(4096).lstrip(b"\xef\xbb\xbf\xfe\xff\0 \t\r\n").startswith(b"[")


def read_coco_ids(ground_truth: DataLike) -> CocoIds:
    """Read the image and category ids of a COCO data set.

    Args:
        ground_truth: A COCO file, its directory, or a `Dataset` that was read from one split.

    Returns:
        The ids in the file that lists the images of `ground_truth`.

    Raises:
        AcclimateError: `ground_truth` does not come from exactly one COCO file.
    """
    dataset = read_dataset(ground_truth)
    if len(dataset.splits) > 1 and dataset.split is None:
        raise AcclimateError(
            f"{dataset.origin}: a COCO results list refers to the ids of one file; name that "
            f"file, or choose it with --split: {', '.join(dataset.splits)}"
        )
    paths = _list_parsed_files(dataset)
    if len(paths) == 1 and (ids := _read_ids(paths[0])):
        # Reading replaces a path from another machine with the name of the image that it found.
        names, image_ids = [sample.name for sample in dataset.samples], list(ids.image_names)
        matches = match_image_names(names, list(ids.image_names.values()), str(ids.path))
        if len(matches) == len(names):
            resolved = {image_ids[match]: names[index] for index, match in matches.items()}
            return replace(ids, image_names=ids.image_names | resolved)
    raise AcclimateError(
        f"{dataset.origin}: a COCO results list refers to the image and category ids of one COCO "
        "file, and these labels do not come from one; use a whole COCO file of detections"
    )


def _list_parsed_files(dataset: Dataset) -> list[Path]:
    """Return the JSON files of `dataset`, without those of other splits or other label sets."""
    origin = Path(dataset.origin)
    directory = origin if os.path.isdir(origin) else origin.parent
    unread = {
        (directory / name).resolve()
        for names in dataset.unread_files.values()
        for name in names
        if name.lower().endswith(".json")
    }
    paths = (path for path in dataset.files if path.suffix.lower() == ".json")
    return [path for path in paths if path.resolve() not in unread]


@without_collecting()
def _read_ids(path: Path) -> CocoIds | None:
    """Return None if `path` is another kind of JSON file."""
    with translate_parse_errors(path, MAX_SET_BYTES):
        document = read_json(path)
        if not isinstance(document, dict) or not {"images", "categories"} <= document.keys():
            return None
        return CocoIds(
            path,
            {image["id"]: image["file_name"] for image in document["images"]},
            {category["id"]: str(category["name"]) for category in document["categories"]},
            Counter(normalize_id(a["category_id"]) for a in document.get("annotations") or ()),
        )


@without_collecting()
def read_coco_results(
    path: PathLike, ground_truth: Dataset, rename: Mapping[str, str] | None = None
) -> Dataset:
    """Read a COCO results list.

    Args:
        path: A JSON list of objects with `image_id`, `category_id`, `bbox` and `score`.
        ground_truth: The labels whose file defines the ids.
        rename: The `rename` that `ground_truth` was read with, which applies to the results too.

    Returns:
        The detections, with one sample for each image of `ground_truth`.

    Raises:
        AcclimateError: An entry is invalid or has an unknown id, `ground_truth` does not come from
            one COCO file, or its classes were renamed otherwise than by `rename`.
    """
    path, ids = Path(path), read_coco_ids(ground_truth)
    new_names = {class_key(old): new for old, new in (rename or {}).items()}
    classes = ClassNames()
    labels = {
        normalize_id(category_id): classes.label(new_names.get(class_key(name), name))
        for category_id, name in ids.category_names.items()
    }
    _check_class_names(ground_truth, ids, {k: classes.names[v] for k, v in labels.items()})
    matches = match_image_names(
        [sample.name for sample in ground_truth.samples], [*ids.image_names.values()], str(ids.path)
    )
    sample_indices = {file_index: sample_index for sample_index, file_index in matches.items()}
    # -1 marks an image that is in the file but not in `ground_truth`.
    images = {normalize_id(key): sample_indices.get(i, -1) for i, key in enumerate(ids.image_names)}

    def parse_entry(index: int, entry: Any) -> list[float]:
        if not isinstance(entry, dict):
            raise ValueError(f"result {index} is not an object")
        row: list[float] = []
        for key, known in (("image_id", images), ("category_id", labels)):
            if (identifier := normalize_id(entry[key])) not in known:
                raise ValueError(f"result {index} has the {key} {identifier}, not in {ids.path}")
            row.append(known[identifier])
        if not isinstance(entry["bbox"], list) or len(entry["bbox"]) != 4:
            raise ValueError(f"result {index} has a bbox that is not four numbers")
        with suppress(TypeError, ValueError):
            row += map(float, (*entry["bbox"], entry["score"]))
            if all(map(math.isfinite, row)):
                return row
        raise ValueError(f"result {index} has a bbox or score that is not a finite number")

    with translate_parse_errors(path, MAX_SET_BYTES):
        rows = np.array([parse_entry(*item) for item in enumerate(read_json(path))]).reshape(-1, 7)
    rows = rows[rows[:, 0] >= 0]
    image_indices, box_labels = rows[:, :2].astype(np.int64).T
    boxes = np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]])
    table = BoxTable(image_indices, boxes, box_labels, np.zeros(len(rows), bool), rows[:, 6])
    return Dataset(table.onto(ground_truth.samples), tuple(classes.names), str(path), files=(path,))


def _check_class_names(ground_truth: Dataset, ids: CocoIds, names: Mapping[str, str]) -> None:
    """Reject a class with more boxes than the categories that `names` gives its name."""
    file_counts = Counter[str]()
    for category_id, name in names.items():
        file_counts[class_key(name)] += ids.annotation_counts[category_id]
    for name, count in ground_truth.class_counts().items():
        if count > file_counts[class_key(name)]:
            raise AcclimateError(
                f"{ground_truth.origin}: the class {name!r} differs from its category in "
                f"{ids.path}; if it was renamed, read the results with "
                "acclimate.metrics.read_coco_results(path, ground_truth, rename)"
            )


def write_coco_results(
    detections: Dataset, ground_truth: DataLike | CocoIds, out: PathLike
) -> None:
    """Write `detections` as a COCO results list, with the ids of `ground_truth`.

    Images and classes are matched by name. Those that `ground_truth` lacks have no id, so they are
    left out with a warning.

    Args:
        detections: Samples with scores.
        ground_truth: A COCO file, its directory, a `Dataset` of one split, or its `read_coco_ids`.
        out: The file to write. The caller checks this output.

    Raises:
        AcclimateError: `ground_truth` does not come from one COCO file, or has no image or no
            class in common with `detections`.
    """
    ids = ground_truth if isinstance(ground_truth, CocoIds) else read_coco_ids(ground_truth)
    image_ids, category_ids = match_coco_ids(detections, ids)
    if count := len(detections) - len(image_ids):
        log.warning("%s has no id for %d of the images; they are left out", ids.path, count)
    if names := [name for i, name in enumerate(detections.classes) if i not in category_ids]:
        log.warning("%s has no id for the classes %s; they are left out", ids.path, names)
    table = BoxTable.of(detections.samples)
    if table.scores is None:
        raise AcclimateError(f"{detections.origin}: detections must have scores")
    columns = (table.images, table.labels, convert_to_xywh(table.boxes), table.scores)
    results = [
        {
            "image_id": image_ids[image],
            "category_id": category_ids[label],
            "bbox": bbox,
            "score": score,
        }
        for image, label, bbox, score in zip(*(column.tolist() for column in columns), strict=True)
        if image in image_ids and label in category_ids
    ]
    write_bytes(out, json.dumps(results).encode())


def match_coco_ids(dataset: Dataset, ids: CocoIds) -> tuple[dict[int, Any], dict[int, Any]]:
    """Find the ids for the images and classes of `dataset`, which needs no boxes yet.

    Args:
        dataset: The images and classes to look up.
        ids: The ids of the ground truth.

    Returns:
        The image id for each sample index that has one, and the category id for each such label.

    Raises:
        AcclimateError: No image or no class has an id.
    """
    file_ids, names = list(ids.image_names), [sample.name for sample in dataset.samples]
    matches = match_image_names([*ids.image_names.values()], names, dataset.origin)
    if not matches:
        raise AcclimateError(f"{dataset.origin}: no image name in common with {ids.path}")
    # Of categories that share a name, take the one with most annotations.
    by_count = sorted(ids.category_names, key=lambda key: ids.annotation_counts[normalize_id(key)])
    by_name = {class_key(ids.category_names[key]): key for key in by_count}
    keys = map(class_key, dataset.classes)
    category_ids = {label: by_name[key] for label, key in enumerate(keys) if key in by_name}
    if not category_ids:
        raise AcclimateError(
            f"{ids.path}: no class in common: it has {[*ids.category_names.values()]}, "
            f"and the detections have {list(dataset.classes)}"
        )
    return {sample: file_ids[index] for index, sample in matches.items()}, category_ids


def convert_to_xywh(boxes: Floats) -> Floats:
    """Return xyxy `boxes` as COCO's x, y, width and height, to 4 decimals."""
    return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).round(4)
