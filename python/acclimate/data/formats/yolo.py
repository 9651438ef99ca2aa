"""YOLO: a text file for each image, with box centres and sizes as fractions of the image."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import yaml

from acclimate.data.formats.parsing import BoxCollector, parse_lines, parse_number, read_class_list
from acclimate.data.formats.per_image import (
    add_linked_labels,
    list_candidate_images,
    list_label_candidates,
    make_unmatched_error,
    name_entries,
    resolve_splits,
    select_data_images,
)
from acclimate.data.formats.yolo_description import (
    Description,
    find_description,
    list_split_images,
)
from acclimate.data.identification import YOLO
from acclimate.data.layout import Context, Layout, Subset
from acclimate.data.matching import get_scene_key, pair_labels
from acclimate.data.model import Dataset, Sample
from acclimate.data.tree import (
    IMAGE_DIRECTORIES,
    FileTree,
    filter_suffix,
    get_name,
    get_parent,
    is_inside,
    sort_paths,
)
from acclimate.errors import AcclimateError

_CLASS_LISTS = ("/classes.txt", ".names", "/_darknet.labels")
# A small overflow of the image is rounding. A large one means that the numbers are pixels.
_MAX_OVERFLOW = 0.5
# How many directories above a data set may have its class names.
_MAX_ANCESTORS = 2

# The names themselves, or the path of the file that lists them.
type ClassSource = Mapping[int, str] | str
# The class id, the corners, and the number after them if there is one.
type Row = tuple[int, list[float], float | None]


def resolve_described_layout(context: Context, path: str) -> Layout | None:
    """Return the layout that a `data.yaml` or `obj.data` at or in `path` states, or None."""
    tree = context.tree
    description = find_description(tree, path)
    if description is None or not description.splits:
        return None
    layout = resolve_described_images(context, description)
    images = [entry.image for entry in layout.subsets[0].entries]
    directories = {_find_base(d, description.root) for d in set(map(get_parent, images))}
    if context.image_directory:
        directories.add(description.root)
    labels = sort_paths(f for d in directories for f in filter_suffix(tree.list_files(d), ".txt"))
    # An image that no split lists still accounts for its label file.
    all_images = sort_paths([*images, *(i for d in directories for i in tree.list_images(d))])
    if context.image_directory:
        all_images = [image for image in all_images if is_inside(image, context.image_directory)]
    labels = add_linked_labels(tree, all_images, labels)
    pairs = pair_labels(all_images, labels)
    subset, class_lists = _build_subset(
        context, description.root, description, pairs, labels, images
    )

    def add_labels(subsets: Sequence[Subset]) -> list[Subset]:
        entries = [entry._replace(label=pairs.get(entry.image)) for entry in subsets[0].entries]
        return [replace(subset, entries=entries)]

    return replace(
        layout,
        subsets=add_labels(layout.subsets),
        splits={name: add_labels(subsets) for name, subsets in layout.splits.items()},
        metadata_files=[*layout.metadata_files, *class_lists],
    )


def resolve_described_images(context: Context, description: Description) -> Layout:
    """Return the images and splits that `description` states. No label file is opened."""
    images_by_split, errors, files = {}, {}, [description.path]
    for name in description.splits:
        try:
            images_by_split[name], list_files = list_split_images(context, description, name)
            files += list_files
        except AcclimateError as error:
            errors[name] = str(error)
    images = sort_paths(image for images in images_by_split.values() for image in images)
    entries = name_entries([(image, None) for image in images], description.root)
    by_image = {entry.image: entry for entry in entries}
    subset = Subset(YOLO, partial(_parse_subset, lambda _: {}, None), entries)
    splits = {
        name: [replace(subset, entries=[by_image[image] for image in images])]
        for name, images in images_by_split.items()
    }
    return Layout([subset], splits, errors, files)


def resolve_layout(context: Context, path: str) -> Layout | None:
    """Return the layout of the YOLO labels in the directory `path`, with no stated splits."""
    tree = context.tree
    if not os.path.isdir(path):
        return None
    description = find_description(tree, path)
    if description and description.splits:
        return None
    candidates = list_label_candidates(tree, path, ".txt")
    is_root = description or filter_suffix(tree.list_directory(path).files, _CLASS_LISTS)
    if not is_root and not any(
        context.identify_file(file) == YOLO or get_name(get_parent(file)) == "labels"
        for file in candidates
    ):
        return None
    images = list_candidate_images(context, path)
    labels = add_linked_labels(tree, images, filter_suffix(tree.list_files(path), ".txt"))
    pairs = pair_labels(images, labels)
    formats = filter(None, map(context.identify_file, list(pairs.values()) or labels))
    if next(formats, YOLO if pairs else None) != YOLO and not (
        pairs and (is_root or context.format)
    ):
        return None
    images = select_data_images(images, pairs, path) if pairs else images
    description = description or _find_inherited_description(tree, path)
    subset, files = _build_subset(context, path, description, pairs, labels, images)
    entries = name_entries([(image, pairs.get(image)) for image in images], path)
    layout = resolve_splits(tree, path, replace(subset, entries=entries))
    files += [description.path] if description else []
    return replace(layout, metadata_files=[*layout.metadata_files, *files])


def _find_inherited_description(tree: FileTree, root: str) -> Description | None:
    """Return the description of the data set of which `root`, such as `train/`, is a part."""
    for ancestor in Path(root).parents[:_MAX_ANCESTORS]:
        with suppress(AcclimateError):  # the directory may have nothing to do with `root`
            if description := find_description(tree, str(ancestor)):
                return description
    return None


def _find_base(image_directory: str, root: str) -> str:
    """Return the directory that holds both `image_directory` and its labels."""
    for directory in (image_directory, *map(str, Path(image_directory).parents)):
        if get_name(directory) in IMAGE_DIRECTORIES:
            return get_parent(directory)
        if directory == root:
            return root
    return image_directory


def _build_subset(
    context: Context,
    root: str,
    description: Description | None,
    pairs: Mapping[str, str],
    labels: Sequence[str],
    images: Sequence[str],
) -> tuple[Subset, list[str]]:
    """Return a subset with its parser and unmatched labels, and the class lists that it reads."""
    paired, scenes = set(pairs.values()), {get_scene_key(get_parent(image)) for image in images}
    directories = set(map(get_parent, paired))
    unmatched = [
        label
        for label in labels
        if label not in paired
        and (
            not pairs
            or get_parent(label) in directories
            or get_scene_key(get_parent(label)) in scenes
        )
        and context.identify_file(label) == YOLO
    ]
    if unmatched and not pairs:
        raise make_unmatched_error(root, unmatched, images)
    find_source = cache(partial(_find_class_source, context.tree, root, description))
    used_directories = {get_parent(pairs[image]) for image in images if image in pairs}
    class_lists = {s for s in map(find_source, used_directories) if isinstance(s, str)}
    parse = partial(
        _parse_subset, find_source, description.keypoint_values if description else None
    )
    return Subset(YOLO, parse, unmatched_labels=unmatched), sorted(class_lists)


def _find_class_source(
    tree: FileTree, root: str, description: Description | None, label_directory: str
) -> ClassSource:
    """Return the names in `description`, or else the class list nearest to `label_directory`."""
    inherited = description and not is_inside(description.path, root) and description.root != root
    if description and description.names and not inherited:
        return description.names
    ancestors = [label_directory, *map(str, Path(label_directory).parents)]
    directories = [d for d in ancestors if is_inside(d, root)]
    directories += tree.find_directories(root, IMAGE_DIRECTORIES | {"labels"})
    for directory in (*directories, *map(str, Path(root).parents[:_MAX_ANCESTORS])):
        if description and description.names and not is_inside(directory, root):
            return description.names
        if class_lists := filter_suffix(tree.list_directory(directory).files, _CLASS_LISTS):
            return class_lists[0]
    if description and description.class_count:
        return {index: f"class_{index}" for index in range(description.class_count)}
    if len(class_lists := filter_suffix(tree.list_files(root), _CLASS_LISTS)) == 1:
        return class_lists[0]
    raise AcclimateError(
        f"{label_directory}: YOLO labels need a data.yaml or a classes.txt with their names"
    )


def _parse_subset(
    find_source: Callable[[str], ClassSource], keypoint_values: int | None, subset: Subset
) -> Dataset:
    """Return the boxes of `subset` as fractions of their images."""
    parse_row = partial(_parse_row, keypoint_values)
    rows_by_label = {label: parse_lines(label, parse_row) for label in subset.list_label_files()}
    sources = {d: find_source(d) for d in dict.fromkeys(map(get_parent, rows_by_label))}
    used_ids = {source: set[int]() for source in sources.values() if isinstance(source, str)}
    for label, rows in rows_by_label.items():
        if isinstance(source := sources[get_parent(label)], str):
            used_ids[source].update(row[0] for row in rows)
    class_lists = {path: read_class_list(path, ids, first_id=0) for path, ids in used_ids.items()}
    names_by_directory = {
        d: class_lists[s] if isinstance(s, str) else s for d, s in sources.items()
    }

    # CVAT and trackers put an integer track id where a detector puts its score.
    has_scores = any(row[2] and row[2] % 1 for rows in rows_by_label.values() for row in rows)
    distinct_names = {id(names): names for names in names_by_directory.values()}.values()
    collector = BoxCollector(name for names in distinct_names for name in names.values())
    for entry in subset.entries:
        image_index = collector.add_image(entry)
        if entry.label is None:
            continue
        names = names_by_directory[get_parent(entry.label)]
        for class_id, box, score in rows_by_label[entry.label]:
            if class_id not in names:
                raise AcclimateError(
                    f"{entry.label}: class {class_id} is not one of the {len(names)} names"
                )
            if has_scores and score is not None and not 0 <= score <= 1:
                raise AcclimateError(f"{entry.label}: the score {score:g} is not from 0 to 1")
            collector.add_box(
                image_index, names[class_id], box, score=score if has_scores else None
            )
    return collector.build_dataset()


def _parse_row(keypoint_values: int | None, line: str) -> Row:
    class_id, *values = map(parse_number, line.split())
    if class_id % 1:
        raise ValueError(f"the class {class_id:g} is not an integer")
    if len(values) in (4, 5) or (keypoint_values is not None and len(values) > 5):
        x, y, width, height = values[:4]
        corners = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        has_score = len(values) in (5, 5 + (keypoint_values or 0))
    elif len(values) >= 6:
        has_score = len(values) % 2 == 1
        points = values[:-1] if has_score else values
        corners = [select(points[axis::2]) for select in (min, max) for axis in (0, 1)]
    else:
        raise ValueError(f"{len(values)} numbers after the class, where a box has 4")
    low, high = min(corners), max(corners)
    if low < -_MAX_OVERFLOW or high > 1 + _MAX_OVERFLOW:
        raise ValueError("the numbers must be fractions of the image's size, from 0 to 1")
    if low < 0 or high > 1:
        corners = [min(max(corner, 0), 1) for corner in corners]
    return int(class_id), corners, values[-1] if has_score else None


def describe(sample: Sample, _classes: tuple[str, ...]) -> bytes:
    """Return the label file of `sample`. YOLO has no ignored regions."""
    sample = sample.select(~sample.ignored)
    low, high = np.hsplit(sample.boxes / np.tile([sample.width, sample.height], 2), 2)
    rows = zip(sample.labels, np.hstack([(low + high) / 2, high - low]), strict=True)
    return "".join(f"{label} {' '.join(f'{v:.6f}' for v in row)}\n" for label, row in rows).encode()


def describe_project(classes: tuple[str, ...]) -> bytes:
    """Return the data.yaml of a directory with `images/` and `labels/`."""
    settings = {"train": "images", "val": "images", "names": dict(enumerate(classes))}
    return yaml.safe_dump(settings, allow_unicode=True, sort_keys=False).encode()
