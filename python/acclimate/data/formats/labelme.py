"""LabelMe: a file of shapes for each image, as the desktop tool's JSON or the web tool's XML."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from acclimate.data.formats import voc
from acclimate.data.formats.parsing import (
    BoxCollector,
    parse_class_name,
    parse_flag,
    parse_label_files,
    parse_number,
    parse_points,
    read_annotation_xml,
    read_json,
    translate_parse_errors,
)
from acclimate.data.formats.per_image import find_label_files, resolve_label_files
from acclimate.data.identification import LABELME
from acclimate.data.layout import Context, Entry, Layout, Subset

# A JSON file may embed its image.
_MAX_JSON_BYTES = 256 << 20
_SHAPES_WITHOUT_AREA = ("point", "points", "line", "linestrip")
# The tool's own converters treat this label as an ignored region.
_IGNORED_LABEL = "__ignore__"


def resolve_layout(context: Context, path: str) -> Layout | None:
    """Return the layout of the LabelMe data set or file at `path`, or None."""
    if labels := find_label_files(context, path, ".json", LABELME):
        labels = [label for label in labels if context.identify_file(label) in (LABELME, None)]
        parse = partial(parse_label_files, _add_json_file, max_bytes=_MAX_JSON_BYTES)
        return resolve_label_files(
            context, path, labels, Subset(LABELME, parse), _read_image_path, trust_image_name=True
        )
    if labels := find_label_files(context, path, ".xml", LABELME):
        subset = Subset(LABELME, partial(parse_label_files, _add_xml_file))
        return resolve_label_files(context, path, labels, subset, voc.read_image_name)
    return None


def _read_image_path(path: str) -> str:
    with translate_parse_errors(path, _MAX_JSON_BYTES):
        return str(read_json(path).get("imagePath") or "").strip()


def _add_json_file(collector: BoxCollector, entry: Entry, path: str) -> None:
    document = read_json(path)
    size = (int(parse_number(document.get(key) or 0)) for key in ("imageWidth", "imageHeight"))
    image_index = collector.add_image(entry, *size)
    # Shapes with one label and one group_id are the parts of one object.
    objects: dict[object, tuple[str, list[np.ndarray], object, bool]] = {}
    for shape_index, shape in enumerate(document["shapes"] or ()):
        name = parse_class_name(shape["label"]).strip()
        shape_type = str(shape.get("shape_type") or "polygon").strip().lower()
        if shape_type in _SHAPES_WITHOUT_AREA:
            collector.dropped["that are points or lines"] += 1
            continue
        points = parse_points(shape["points"], name)
        if shape_type == "circle":  # the centre, and a point on the circle
            radius = math.dist(points[0], points[-1])
            points = np.array([points[0] - radius, points[0] + radius])
        elif shape_type == "mask":  # the first and last pixel of the mask's crop
            points = np.array([points.min(axis=0), points.max(axis=0) + 1])
        group_id = shape.get("group_id")
        key = shape_index if group_id in (None, "") else (name, str(group_id))
        difficult = parse_flag(shape.get("difficult"), "'difficult'")
        objects.setdefault(key, (name, [], shape.get("score"), difficult))[1].append(points)
    for name, parts, score, difficult in objects.values():
        collector.add_box(
            image_index,
            None if name == _IGNORED_LABEL else name,
            _compute_extent(parts),
            difficult=difficult,
            score=None if score is None else parse_number(score),
        )


def _add_xml_file(collector: BoxCollector, entry: Entry, path: str) -> None:
    root = read_annotation_xml(path)
    sides = (root.findtext(f"imagesize/{tag}", "").strip() or 0 for tag in ("ncols", "nrows"))
    image_index = collector.add_image(entry, *(int(parse_number(side)) for side in sides))
    for element in root.findall("object"):
        if parse_flag(element.findtext("deleted"), "<deleted>"):
            continue
        name = parse_class_name(element.findtext("name"))
        points = [[pt.findtext("x"), pt.findtext("y")] for pt in element.findall("polygon/pt")]
        points = points or [
            [element.findtext(f"segm/box/{axis}{end}") for axis in "xy"] for end in ("min", "max")
        ]
        collector.add_box(image_index, name, _compute_extent([parse_points(points, name)]))


def _compute_extent(parts: Sequence[np.ndarray]) -> list[float]:
    points = np.concatenate(parts)
    return [*points.min(axis=0), *points.max(axis=0)]
