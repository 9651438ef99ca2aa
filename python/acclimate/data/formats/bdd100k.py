"""BDD100K: JSON frames with a `box2d` in inclusive pixels for each object."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from acclimate.data.formats.listed_images import locate_images
from acclimate.data.formats.parsing import (
    BoxCollector,
    parse_class_name,
    parse_flag,
    parse_number,
    read_json,
    translate_parse_errors,
    without_collecting,
)
from acclimate.data.formats.per_image import list_label_candidates
from acclimate.data.identification import BDD100K, MAX_SET_BYTES
from acclimate.data.layout import Context, Entry, Layout, Subset
from acclimate.data.matching import group_by, strip_image_suffix
from acclimate.data.model import Dataset
from acclimate.data.splits import find_split_name
from acclimate.data.tree import get_parent, get_relative_path, get_stem

# The benchmark ignores regions of the first class when it evaluates the second.
_IGNORED_CLASSES = {"other person": "pedestrian", "other vehicle": "car", "trailer": "truck"}


def resolve_layout(context: Context, path: str) -> Layout | None:
    """Return the layout of the BDD100K data set or label file at `path`, or None."""
    candidates = list_label_candidates(context.tree, path, ".json")
    files = [file for file in candidates if context.identify_file(file) == BDD100K]
    if not files and context.format != BDD100K.lower():
        return None
    # With one file for each image, those of images with no box show no format.
    directories = {d for d, group in group_by(files, get_parent).items() if len(group) > 2}
    files = [
        file
        for file in candidates
        if context.identify_file(file) == BDD100K
        or (not context.identify_file(file) and (not files or get_parent(file) in directories))
    ]
    root = path if os.path.isdir(path) else get_parent(path)

    def get_split(file: str) -> str:
        directories = get_relative_path(get_parent(file), root).split("/")
        return find_split_name([*directories, *re.split("[_.-]", get_stem(file))]) or ""

    subsets = {
        name: Subset(BDD100K, partial(_parse_subset, context, name), annotation_files=group)
        for name, group in group_by(files, get_split).items()
    }
    splits = {name: [subset] for name, subset in subsets.items() if name and root == path}
    return Layout(list(subsets.values()), splits) if subsets else None


@without_collecting()
def _parse_subset(context: Context, split: str, subset: Subset) -> Dataset:
    collector, files_by_name = BoxCollector(), dict[str, str]()
    for path in subset.annotation_files:
        with translate_parse_errors(path, MAX_SET_BYTES):
            for name, objects in _list_frames(read_json(path)):
                if name in files_by_name:
                    raise ValueError(
                        f"{name} is also labelled in {files_by_name[name]}; name one file"
                    )
                files_by_name[name] = path
                image_index = collector.add_image(Entry(name, name))
                for item in objects:
                    if item.get("box2d"):  # lanes and drivable areas have polygons instead
                        _add_object(collector, image_index, item)
    dataset = collector.build_dataset()
    entries = locate_images(context, subset.annotation_files[0], split, list(files_by_name))
    samples = [
        replace(sample, name=entry.name, path=Path(entry.image))
        for sample, entry in zip(dataset.samples, entries, strict=True)
    ]
    return replace(dataset, samples=samples)


def _list_frames(document: Any) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """Yield each image's name and objects, from a list of frames or a file for one image."""
    frames = document if isinstance(document, list) else document.get("frames", [document])
    for frame in frames:
        name = str(frame["name"] if "name" in frame or frames is document else document["name"])
        name = name.strip().replace("\\", "/")
        if strip_image_suffix(name) == name:
            name += ".jpg"
        if video := frame.get("videoName"):
            name = name if "/" in name else f"{video}/{name}"
        yield name, frame.get("labels") or frame.get("objects") or []


def _add_object(collector: BoxCollector, image_index: int, item: dict[str, Any]) -> None:
    name = parse_class_name(item["category"])
    x1, y1, x2, y2 = (parse_number(item["box2d"][key]) for key in ("x1", "y1", "x2", "y2"))
    attributes = item.get("attributes") or {}
    ignored_class = _IGNORED_CLASSES.get(" ".join(name.lower().split()))
    is_crowd = any(
        parse_flag(attributes.get(key), repr(key)) for key in ("crowd", "Crowd", "ignored")
    )
    collector.add_box(
        image_index,
        ignored_class or name,
        [x1, y1, x2 + 1, y2 + 1],
        crowd=is_crowd or ignored_class is not None,
        score=None if item.get("score") is None else parse_number(item["score"]),
    )
