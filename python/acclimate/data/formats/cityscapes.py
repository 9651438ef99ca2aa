"""Cityscapes: a JSON file of polygons for each image, in gtFine/SPLIT/CITY, from back to front."""

import math
import os
import re
from collections.abc import Sequence
from functools import partial

import numpy as np
from PIL import Image, ImageDraw

from acclimate.data.formats.parsing import (
    BoxCollector,
    parse_class_name,
    parse_flag,
    parse_label_files,
    parse_number,
    parse_points,
    read_json,
)
from acclimate.data.identification import CITYSCAPES
from acclimate.data.layout import Context, Entry, Layout, Subset
from acclimate.data.matching import group_by
from acclimate.data.tree import (
    filter_suffix,
    get_name,
    get_parent,
    get_relative_path,
    is_inside,
    normalize_name,
)

_SUFFIX = "_polygons.json"
_LABEL_DIRECTORIES = ("gtfine", "gtcoarse")
_MAX_PIXELS = 178_956_970
# Cityscapes' labels that have no instances.
_STUFF_CLASSES = frozenset(
    {"unlabeled", "ego vehicle", "rectification border", "out of roi", "static", "dynamic"}
    | {"ground", "road", "sidewalk", "parking", "rail track", "vegetation", "terrain", "sky"}
    | {"building", "wall", "fence", "guard rail", "bridge", "tunnel"}
    | {"pole", "traffic light", "traffic sign"}
)
# The official scripts do not paint this label, so it hides nothing.
_UNPAINTED_CLASS = "license plate"


def resolve_layout(context: Context, path: str) -> Layout | None:
    """Return the layout of the Cityscapes root, split, city or polygon file at `path`, or None."""
    tree = context.tree
    children = [d for name in _LABEL_DIRECTORIES for d in tree.find_directories(path, [name])]
    directory = children[0] if children else path
    if not os.path.isdir(path):
        labels = filter_suffix([path], _SUFFIX)
    elif _find_label_root(directory) or filter_suffix(tree.list_directory(path).files, _SUFFIX):
        labels = filter_suffix(tree.list_files(directory), _SUFFIX)
    else:
        labels = []
    if not labels:
        return None
    label_root = _find_label_root(get_parent(labels[0]))
    images = _list_images(context, directory, label_root)
    images_by_frame = group_by(images, _get_frame_name)
    entries = []
    for label in labels:
        # Foggy Cityscapes has an image for each density of fog.
        matches = images_by_frame.get(_get_frame_name(label)) or [_get_default_image(label)]
        entries += [Entry(os.path.basename(image), image, label) for image in matches]
    parse = partial(parse_label_files, _add_file)
    splits = {}
    if directory == label_root:
        splits = group_by(
            entries, lambda e: get_relative_path(e.label or "", directory).split("/")[0]
        )
    return Layout(
        [Subset(CITYSCAPES, parse, entries)],
        {n: [Subset(CITYSCAPES, parse, e)] for n, e in splits.items() if not n.endswith(_SUFFIX)},
    )


def _find_label_root(directory: str) -> str | None:
    """Return the gtFine directory that is `directory`, its parent or its grandparent."""
    ancestors = (directory, parent := get_parent(directory), get_parent(parent))
    return next((d for d in ancestors if get_name(d) in _LABEL_DIRECTORIES), None)


def _list_images(context: Context, directory: str, label_root: str | None) -> list[str]:
    tree = context.tree
    if context.image_directory:
        return tree.list_images(context.image_directory)
    if label_root and (photographs := tree.find_photograph_directory(get_parent(label_root))):
        return tree.list_images(photographs)
    # Each archive may have been extracted into a directory of its own.
    scope = context.root if is_inside(directory, context.root) else directory
    scope = scope if os.path.isdir(scope) else get_parent(scope)
    images = [image for image in tree.list_images(scope) if "_leftimg8bit" in get_name(image)]
    images = [i for i in images if not re.search("transmittance|depth", get_name(i))]
    return [image for image in images if "_leftimg8bit." in get_name(image)] or images


def _get_frame_name(path: str) -> str:
    """Return `ulm_000001_000019` for that frame's label file or any of its images."""
    name = normalize_name(os.path.basename(path))
    return re.sub(r"(_leftimg8bit.*|(_gt[a-z]+)?_polygons\.json|\.\w+)$", "", name, count=1)


def _get_default_image(label: str) -> str:
    directory = re.sub("/gt(Fine|Coarse)(?=/|$)", "/leftImg8bit", get_parent(label))
    frame = os.path.basename(label)[: -len(_SUFFIX)].rpartition("_")[0]
    return f"{directory}/{frame}_leftImg8bit.png"


def _add_file(collector: BoxCollector, entry: Entry, path: str) -> None:
    document = read_json(path)
    width, height = (int(parse_number(document[key])) for key in ("imgWidth", "imgHeight"))
    if not 0 < width * height <= _MAX_PIXELS:
        raise ValueError(f"the size {width} x {height} is not from 1 to {_MAX_PIXELS:,} pixels")
    image_index = collector.add_image(entry, width, height)
    labels, polygons = [], list[np.ndarray]()
    for item in document["objects"]:
        label = " ".join(parse_class_name(item["label"]).lower().split())
        is_hidden = label == _UNPAINTED_CLASS or parse_flag(item.get("deleted"), "'deleted'")
        # Stuff behind the first object cannot hide one.
        if not is_hidden and (polygons or label.removesuffix("group") not in _STUFF_CLASSES):
            labels.append(label)
            polygons.append(parse_points(item["polygon"] or [[0, 0]], label))
    extents = np.array([[*p.min(axis=0), *p.max(axis=0)] for p in polygons]).reshape(-1, 4)
    for index, label in enumerate(labels):
        if (name := label.removesuffix("group")) in _STUFF_CLASSES:
            continue
        box, later = extents[index].clip(0, [width, height] * 2), extents[index + 1 :]
        overlaps = ((later[:, :2] <= box[2:]) & (later[:, 2:] >= box[:2])).all(axis=1)
        occluders = [polygons[index + 1 + offset] for offset in np.flatnonzero(overlaps)]
        visible_box = _compute_visible_box(
            polygons[index], box.tolist(), occluders, (width, height)
        )
        if visible_box is None:
            collector.dropped["hidden by later polygons"] += 1
        else:
            collector.add_box(image_index, name, visible_box, crowd=name != label)


def _compute_visible_box(
    polygon: np.ndarray, box: list[float], occluders: Sequence[np.ndarray], size: tuple[int, int]
) -> list[float] | None:
    """Return the extent of the pixels of `polygon` that no occluder paints over, or None.

    `box` is the polygon's extent, clipped to the image's `size`. Each side keeps its exact value
    unless the painted pixels end elsewhere.
    """
    left, top = map(math.floor, box[:2])
    right, bottom = (
        min(math.floor(end) + 1, side) for end, side in zip(box[2:], size, strict=True)
    )
    if len(polygon) < 3 or box[2] <= box[0] or box[3] <= box[1]:
        return box
    mask = Image.new("1", (right - left, bottom - top))
    draw = ImageDraw.Draw(mask)
    for fill, points in ((1, polygon), *((0, o) for o in occluders if len(o) > 1)):
        draw.polygon((points - (left, top)).ravel().tolist(), fill=fill)
    if (visible := mask.getbbox()) is None:
        return None
    painted = np.add(visible, (left, top, left, top)).tolist()
    sides = zip(box, painted, (left, top, right, bottom), strict=True)
    return [exact if actual == uncovered else actual for exact, actual, uncovered in sides]
