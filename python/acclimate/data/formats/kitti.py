"""KITTI: a text file for each image, with a line of 15 fields for each object."""

import os
from dataclasses import replace

from acclimate.data.formats.parsing import (
    BoxCollector,
    parse_label_files,
    parse_lines,
    parse_number,
)
from acclimate.data.formats.per_image import find_label_files, resolve_label_files
from acclimate.data.identification import KITTI
from acclimate.data.layout import Context, Entry, Layout, Subset
from acclimate.data.model import Dataset
from acclimate.data.tree import filter_suffix

_FIELD_COUNT = 15
# The devkit ignores objects of the first class when it evaluates the second.
_NEIGHBOUR_CLASSES = {"van": "car", "person_sitting": "pedestrian"}


def resolve_layout(context: Context, path: str) -> Layout | None:
    """Return the layout of the KITTI data set or label file at `path`, or None."""
    tree = context.tree
    labels = [
        file
        for parent in (path, *tree.find_directories(path, ["training"]))
        for directory in tree.find_directories(parent, ["label_2"])
        for file in filter_suffix(tree.list_files(directory), ".txt")
    ] or find_label_files(context, path, ".txt", KITTI)
    if not labels:
        return None
    layout = resolve_label_files(context, path, labels, Subset(KITTI, _parse_subset))
    # The official `training` directory is the whole labelled set, not one split of several.
    is_official = os.path.isdir(path) and list(layout.splits) == ["training"]
    return replace(layout, splits={}) if is_official else layout


def _parse_subset(subset: Subset) -> Dataset:
    return replace(parse_label_files(_add_file, subset), neighbour_classes=_NEIGHBOUR_CLASSES)


def _add_file(collector: BoxCollector, entry: Entry, path: str) -> None:
    image_index = collector.add_image(entry)
    for name, values in parse_lines(path, _parse_row):
        collector.add_box(
            image_index,
            None if name.lower() == "dontcare" else name,
            values[3:7],
            score=values[-1] if len(values) == _FIELD_COUNT else None,
        )


def _parse_row(line: str) -> tuple[str, list[float]]:
    """Return the class name, which CVAT writes with its spaces, and the numbers after it."""
    fields = line.split()
    name_length = next((i for i, field in enumerate(fields) if i and not field[0].isalpha()), 1)
    field_count = len(fields) - name_length + 1
    if field_count not in (_FIELD_COUNT, _FIELD_COUNT + 1):
        raise ValueError(
            f"{field_count} fields, where KITTI has {_FIELD_COUNT} with spaces between"
        )
    return " ".join(fields[:name_length]), [parse_number(field) for field in fields[name_length:]]
