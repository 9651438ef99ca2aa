"""The first step of reading: resolve a path to its format, splits, images and label files."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from acclimate.data.formats import bdd100k, cityscapes, coco, kitti, labelme, mot, voc, yolo
from acclimate.data.formats.parsing import BoxCollector, read_json, translate_parse_errors
from acclimate.data.formats.per_image import name_entries, resolve_splits
from acclimate.data.formats.yolo_description import find_description
from acclimate.data.identification import FORMATS, MAX_SET_BYTES, PREDICTION_FORMATS
from acclimate.data.images import IMAGE_SUFFIXES
from acclimate.data.layout import IMAGES_FORMAT, Context, Layout, Subset
from acclimate.data.matching import group_by
from acclimate.data.model import Dataset
from acclimate.data.splits import get_split_kind
from acclimate.data.tree import (
    IMAGE_DIRECTORIES,
    describe_paths,
    filter_suffix,
    get_name,
    get_parent,
    is_inside,
)
from acclimate.errors import AcclimateError

# In order of precedence, for a directory that holds more than one format.
_RESOLVERS: Sequence[tuple[str, Callable[[Context, str], Layout | None]]] = (
    ("cityscapes", cityscapes.resolve_layout),
    ("coco", partial(coco.resolve_layout, usual_only=True)),
    ("mot", mot.resolve_layout),
    ("kitti", kitti.resolve_layout),
    ("voc", voc.resolve_layout),
    ("labelme", labelme.resolve_layout),
    ("yolo", yolo.resolve_layout),
    ("bdd100k", bdd100k.resolve_layout),
    ("coco", coco.resolve_layout),
)
_MAX_DEPTH = 8


def resolve_layout(context: Context) -> Layout:
    """Return the layout of the labelled data set at `context.root`, or else of its bare images.

    Raises:
        AcclimateError: The labels are ambiguous, or in a format that is not read.
    """
    root = context.root
    if context.format == IMAGES_FORMAT:
        return resolve_image_layout(context)
    layout = _resolve_directory(context, root, _MAX_DEPTH)
    if layout and (layout.split_errors or layout.list_label_files()) and not layout.is_scored:
        return layout
    is_directory = os.path.isdir(root)
    files = context.tree.list_files(root) if is_directory else [root]
    if not (layout and context.format):
        _reject_unread_labels(context, files)
    if layout:
        return layout
    if context.format:
        raise AcclimateError(f"{root}: no labels in the format {context.format!r}")
    has_images = bool(filter_suffix(files, IMAGE_SUFFIXES))
    if not is_directory and not has_images:
        raise AcclimateError(
            f"{root}: not a .json, .xml, .yaml or gt.txt file; name the data set's directory"
        )
    for file in filter_suffix(files, ".json"):
        if not context.identify_file(file):  # it may be a label file that is corrupt
            if not has_images and (layout := coco.resolve_layout(context, file)):
                return layout
            with translate_parse_errors(file, MAX_SET_BYTES):
                read_json(file)
    return resolve_image_layout(context)


def resolve_image_layout(context: Context, *, require_splits: bool = False) -> Layout:
    """Return the images at `context.root` and their splits. No label file is opened.

    A description in a directory applies if it states images outside it, or with `require_splits`.
    """
    tree, root = context.tree, context.image_directory or context.root
    subset = Subset(IMAGES_FORMAT, _parse_images)
    if not os.path.isdir(root):
        if description := find_description(tree, root):
            return _remove_labels(yolo.resolve_described_images(context, description))
        return Layout([replace(subset, entries=name_entries([(root, None)]))])
    try:
        description = find_description(tree, root)
    except AcclimateError:
        if require_splits:
            raise
        description = None
    if description and description.splits:
        layout = _remove_labels(yolo.resolve_described_images(context, description))
        if require_splits or not all(is_inside(e.image, root) for e in layout.subsets[0].entries):
            return layout
    photographs = tree.find_photograph_directory(root)
    entries = name_entries([(image, None) for image in tree.list_images(root)], photographs or root)
    if not require_splits:
        return Layout([replace(subset, entries=entries)])
    # As in VOCdevkit/VOC2007, the split lists may be below the directory that was named.
    directory = root
    while not photographs and len(children := tree.list_directory(directory).directories) == 1:
        photographs = tree.find_photograph_directory(directory := children[0])
    layout = resolve_splits(
        tree, directory if photographs else root, replace(subset, entries=entries)
    )
    if layout.metadata_files:
        return layout
    # Any subdirectory can be chosen, and its images are named relative to it.
    parents = [photographs or root, *tree.find_directories(root, IMAGE_DIRECTORIES)]
    splits = dict(layout.splits)
    for child in (child for parent in parents for child in tree.list_directory(parent).directories):
        if child not in parents and (images := tree.list_images(child)):
            base = tree.find_photograph_directory(child) or child
            child_entries = name_entries([(image, None) for image in images], base)
            splits[os.path.basename(child)] = [replace(subset, entries=child_entries)]
    return replace(layout, splits=splits)


def _parse_images(subset: Subset) -> Dataset:
    collector = BoxCollector()
    for entry in subset.entries:
        collector.add_image(entry)
    return collector.build_dataset()


def _remove_labels(layout: Layout) -> Layout:
    def convert_subsets(subsets: Sequence[Subset]) -> list[Subset]:
        return [Subset(IMAGES_FORMAT, _parse_images, subset.entries) for subset in subsets]

    splits = {name: convert_subsets(subsets) for name, subsets in layout.splits.items()}
    return replace(layout, subsets=convert_subsets(layout.subsets), splits=splits)


def _resolve_directory(context: Context, path: str, max_depth: int) -> Layout | None:
    """Return the layout at `path` itself, or else that of the data sets in its subdirectories."""
    described = None
    if context.format in (None, "yolo"):
        described = yolo.resolve_described_layout(context, path)
        if described and described.list_label_files():
            return described
    layouts = (
        resolve(context, path) for name, resolve in _RESOLVERS if context.format in (None, name)
    )
    layout = next(filter(None, layouts), None)
    if layout and not layout.is_scored:
        return layout
    if described or not max_depth:
        return layout or described
    directories = context.tree.list_directory(path).directories
    # Beside train/ and val/, another directory may hold backups or a model's output.
    splits = [d for d in directories if get_name(d).startswith(("train", "val", "test"))]
    children: dict[str, Layout] = {}
    for candidates in (splits, [d for d in directories if d not in splits]):
        if all(child.is_scored for child in children.values()):
            children |= {
                os.path.basename(child): child_layout
                for child in candidates
                if (child_layout := _resolve_directory(context, child, max_depth - 1))
            }
    if not all(child.is_scored for child in children.values()):
        children = {n: c for n, c in children.items() if not c.is_scored or get_split_kind(n)}
    elif layout or not children:
        return layout
    return _combine_layouts(path, children)


def _combine_layouts(path: str, children: Mapping[str, Layout]) -> Layout:
    """Make each subdirectory a split, unless one data set is merely a level down."""
    (name, first), *others = children.items()
    if not others and (len(first.splits) > 1 or not get_split_kind(name)):
        return first
    for name, child in children.items():
        kinds = set(map(get_split_kind, [*child.splits, *child.split_errors]))
        if others and kinds - {None, get_split_kind(name)}:
            raise AcclimateError(
                f"{path}: holds several data sets ({', '.join(children)}); name one of them"
            )
    return Layout(
        [
            replace(subset, name_root=path)
            for child in children.values()
            for subset in child.subsets
        ],
        {name: child.subsets for name, child in children.items()},
        metadata_files=[file for child in children.values() for file in child.metadata_files],
        is_scored=all(child.is_scored for child in children.values()),
    )


def _reject_unread_labels(context: Context, files: Sequence[str]) -> None:
    """Raise an error if any of `files` holds labels, when no resolver has accepted them."""
    directory = context.root if os.path.isdir(context.root) else get_parent(context.root)

    def identify_labels(file: str) -> str | None:
        is_mask = file.endswith("_instanceIds.png") or "/SegmentationObject/" in file
        return "Instance mask" if is_mask else context.identify_file(file)

    for name, group in group_by(files, identify_labels).items():
        is_prediction = name in PREDICTION_FORMATS and files != [context.root]
        if name is None or is_prediction:
            continue
        if name in FORMATS:
            stated = f"--data-format is {context.format}" if context.format else ""
            cause = stated or "their layout is not recognised; name the directory that holds them"
        else:
            cause = f"export them as one of {', '.join(FORMATS)}, or give --data-format images"
        raise AcclimateError(
            f"{context.root}: {name} labels are there and unread "
            f"({describe_paths(group, directory)}): {cause}"
        )
