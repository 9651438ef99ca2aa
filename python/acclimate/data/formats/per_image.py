"""Resolution shared by the formats that have one label file for each image."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from acclimate.data.formats.parsing import parse_lines, read_lines
from acclimate.data.images import IMAGE_SUFFIXES
from acclimate.data.layout import Context, Entry, Layout, Subset
from acclimate.data.matching import (
    PathIndex,
    get_scene_key,
    group_by,
    pair_labels,
    strip_image_suffix,
)
from acclimate.data.splits import find_split_name, get_split_kind
from acclimate.data.tree import (
    IMAGE_DIRECTORIES,
    LABEL_DIRECTORIES,
    REPEATED_DIRECTORY,
    ROLE_DIRECTORIES,
    FileTree,
    describe_paths,
    filter_suffix,
    get_name,
    get_parent,
    get_relative_path,
    get_stem,
    is_inside,
    join_path,
    sort_paths,
)
from acclimate.errors import AcclimateError

# The split of the files that are in no directory such as `val`, if others are.
_DEFAULT_SPLIT = "default"
# Ultralytics writes `autosplit_train.txt`, and PaddleDetection `train_list.txt`.
_LIST_NAME = re.compile(r"(autosplit_)?(train|trainval|val|valid|validation|test)(_list)?\.txt")


def list_label_candidates(tree: FileTree, path: str, suffix: str) -> list[str]:
    """Return the files with `suffix` that may label the data set whose root is `path`.

    They are in its label or image directories, or else in `path` itself and then also below it.
    """
    if not os.path.isdir(path):
        return filter_suffix([path], suffix)
    own_files = filter_suffix(tree.list_directory(path).files, suffix)
    directories = tree.find_directories(path, ROLE_DIRECTORIES)
    return own_files + [f for d in directories for f in filter_suffix(tree.list_files(d), suffix)]


def find_label_files(context: Context, path: str, suffix: str, format: str) -> list[str]:
    """Return the label files of `format` for the data set at `path`, or none if it has another."""
    candidates = list_label_candidates(context.tree, path, suffix)
    if not any(
        context.identify_file(f) == format for f in _sample_directories(context, candidates)
    ):
        return []
    if os.path.isdir(path) and all(get_parent(file) == path for file in candidates):
        return filter_suffix(context.tree.list_files(path), suffix)
    return candidates


def _sample_directories(context: Context, files: Sequence[str]) -> Iterable[str]:
    """Yield the first three files of each directory that show any label format."""
    for siblings in group_by(files, get_parent).values():
        identified = filter(context.identify_file, siblings)
        yield from (file for _, file in zip(range(3), identified, strict=False))


def list_candidate_images(context: Context, path: str) -> list[str]:
    """Return the images that the labels at `path` may describe: the nearest that there are."""
    tree = context.tree
    if context.image_directory:
        return tree.list_images(context.image_directory)
    directory = path if os.path.isdir(path) else get_parent(path)
    if images := _list_images_near(tree, directory, is_recursive=directory == path):
        return images
    # labels/train has its images in images/train.
    ancestor = directory
    for _ in range(3):
        if get_name(ancestor) in LABEL_DIRECTORIES:
            for sibling in tree.find_directories(get_parent(ancestor), IMAGE_DIRECTORIES):
                if images := tree.list_images(sibling + directory.removeprefix(ancestor)):
                    return images
        ancestor = get_parent(ancestor)
    while directory != context.root and is_inside(directory, context.root):
        if images := tree.list_images(directory := get_parent(directory)):
            return images
    is_label_directory = get_name(directory) in LABEL_DIRECTORIES
    return _list_images_near(tree, get_parent(directory), False) if is_label_directory else []


def _list_images_near(tree: FileTree, directory: str, is_recursive: bool) -> list[str]:
    if is_recursive:
        return tree.list_images(directory)
    images = filter_suffix(tree.list_directory(directory).files, IMAGE_SUFFIXES)
    children = tree.find_directories(directory, IMAGE_DIRECTORIES)
    return images + [image for child in children for image in tree.list_images(child)]


def add_linked_labels(tree: FileTree, images: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Return `labels`, and their paths through symlinks that are parallel to unlabelled `images`.

    `tree` lists a directory once, but `labels/fog -> clear` also labels the images in `images/fog`.
    """
    all_labels = list(labels)
    links = [path for path, reason in tree.skipped.items() if reason == REPEATED_DIRECTORY]
    if not links:
        return all_labels
    suffixes = {os.path.splitext(label)[1].lower() for label in labels}
    scenes = {get_scene_key(get_parent(image)) for image in images}
    scenes -= {get_scene_key(get_parent(label)) for label in labels}
    for link in links:
        files = filter_suffix(tree.list_files(link), suffixes)
        for scene, siblings in group_by(files, lambda f: get_scene_key(get_parent(f))).items():
            if scene in scenes:
                scenes.remove(scene)
                all_labels += siblings
    return all_labels


def select_data_images(images: Sequence[str], pairs: Mapping[str, str], root: str) -> list[str]:
    """Return the labelled `images`, and the unlabelled ones that belong with them.

    If the labelled ones are in an image directory, other directories hold figures or masks.
    """
    labelled_directories = set(map(get_parent, pairs))

    def has_role(directory: str) -> bool:
        names = get_relative_path(directory, root).lower().split("/")
        return not IMAGE_DIRECTORIES.isdisjoint(names)

    uses_roles = any(map(has_role, labelled_directories))
    directories = labelled_directories | {
        directory
        for directory in set(map(get_parent, images))
        if is_inside(directory, root) and (has_role(directory) or not uses_roles)
    }
    return [image for image in images if get_parent(image) in directories]


def resolve_label_files(
    context: Context,
    path: str,
    labels: Sequence[str],
    subset: Subset,
    read_image_name: Callable[[str], str] | None = None,
    *,
    trust_image_name: bool = False,
) -> Layout:
    """Pair `labels` with their images, and find the splits.

    Args:
        context: The resolution's shared state.
        path: The data set's directory, or its one label file.
        labels: The candidate label files. One with no image is kept if it shows the format.
        subset: The format and its parser, with no entries.
        read_image_name: Returns the image path that a label file states, or "".
        trust_image_name: Prefer that path to the label's own stem. Renaming often leaves it stale.

    Raises:
        AcclimateError: There are images, and no label file matches any of them.
    """
    images = list_candidate_images(context, path)
    labels = add_linked_labels(context.tree, images, labels)
    images_by_label = group_by((pairs := pair_labels(images, labels)), pairs.__getitem__)
    index, missing = PathIndex(images), list[tuple[str, str]]()
    for label in labels:
        matches = images_by_label.get(label, [])
        if not matches and context.identify_file(label) != subset.format and label != path:
            continue
        if len(matches) == 1 and not trust_image_name:
            continue
        stated = read_image_name(label) if read_image_name else ""
        relative = join_path(get_parent(label), stated)
        is_relative = trust_image_name and not context.image_directory and os.path.isfile(relative)
        candidates = [relative] if is_relative else index.find_matches(stated)
        if len(candidates) == 1 and pairs.get(candidates[0], label) == label:
            if is_relative or not matches or candidates[0] in matches:
                for image in matches:
                    del pairs[image]
                pairs[candidates[0]] = label
        elif not matches:
            suffix = os.path.splitext(stated)[1] or (".jpg" if read_image_name else ".png")
            missing.append((os.path.splitext(label)[0] + suffix, label))
    is_directory = os.path.isdir(path)
    if is_directory and missing and not pairs and any(is_inside(i, path) for i in images):
        raise make_unmatched_error(path, [label for _, label in missing], images)

    images = sort_paths(
        [*pairs, *(select_data_images(images, pairs, path) if is_directory else ())]
    )
    entries = name_entries([(image, pairs.get(image)) for image in images]) + name_entries(missing)
    entries.sort(key=lambda entry: (entry.label or entry.image).replace("/", "\0"))
    subset = replace(subset, entries=entries)
    return resolve_splits(context.tree, path, subset) if is_directory else Layout([subset])


def make_unmatched_error(root: str, labels: Sequence[str], images: Sequence[str]) -> AcclimateError:
    """Return the error for `labels` that match none of the unlabelled `images`."""
    remainder = f", and no label file matches {describe_paths(images, root)}" if images else ""
    return AcclimateError(
        f"{root}: no image matches the label files {describe_paths(labels, root)}{remainder}; "
        "give each label file its image's name, or state the images with --image-directory"
    )


def name_entries(pairs: Sequence[tuple[str, str | None]], root: str | None = None) -> list[Entry]:
    """Name each (image, label) by its path from the deepest directory that has all and `root`."""
    if not pairs:
        return []
    base = os.path.commonpath(
        {get_parent(image) for image, _ in pairs} | ({root} if root else set())
    )
    return [Entry(get_relative_path(image, base), image, label) for image, label in pairs]


def resolve_splits(tree: FileTree, root: str, subset: Subset) -> Layout:
    """Split `subset` by the lists in `root` or, with none, by the directories of its files."""
    lists = find_split_lists(tree, root)
    if not lists:
        return split_by_directory(root, subset)
    splits, errors = {}, {}
    # KITTI numbers its test images from 0 again, in a directory of their own.
    testing = [(image, None) for image in tree.list_images(os.path.join(root, "testing/image_2"))]
    for name, path in lists.items():
        is_testing = testing and get_split_kind(name) == "test"
        try:
            entries = _select_listed(name_entries(testing) if is_testing else subset.entries, path)
            splits[name] = [replace(subset, entries=entries)]
        except AcclimateError as error:
            errors[name] = str(error)
    return Layout([subset], splits, errors, list(lists.values()))


def split_by_directory(root: str, subset: Subset) -> Layout:
    """Split `subset` by the directories below `root` that are named like `train` and `val`."""

    @cache
    def find_split(*directories: str) -> str:
        paths = (get_relative_path(d, root) for d in directories if is_inside(d, root))
        return find_split_name(name for path in paths for name in path.split("/")) or _DEFAULT_SPLIT

    splits = group_by(
        subset.entries, lambda e: find_split(get_parent(e.image), get_parent(e.label or "/"))
    )
    if list(splits) == [_DEFAULT_SPLIT]:
        return Layout([subset])
    return Layout([subset], {name: [replace(subset, entries=e)] for name, e in splits.items()})


def find_split_lists(tree: FileTree, root: str) -> dict[str, str]:
    """Return the list of each split: in `ImageSets/Main`, in `ImageSets`, or such as `val.txt`."""
    image_sets = tree.find_directories(root, ["imagesets"])
    main = [child for parent in image_sets for child in tree.find_directories(parent, ["main"])]
    for directory in (*main, *image_sets):
        files = filter_suffix(tree.list_directory(directory).files, ".txt")
        if lists := {get_stem(file): file for file in files if not _is_class_list(file)}:
            return lists
    files = tree.list_directory(root).files
    lists = {get_stem(file): file for file in files if _LIST_NAME.fullmatch(get_name(file))}
    image_stems = set(map(get_stem, filter_suffix(files, IMAGE_SUFFIXES))) if lists else set()
    return {s.removeprefix("autosplit_"): f for s, f in lists.items() if s not in image_stems}


def _is_class_list(path: str) -> bool:
    """VOC's `car_train.txt` marks each image of a split with -1, 0 or 1 for one class."""
    return "_" in get_stem(path) and all(
        line.split()[1:] in (["-1"], ["0"], ["1"]) for line in read_lines(path) if line
    )


def _select_listed(entries: Sequence[Entry], list_path: str) -> list[Entry]:
    """Return the `entries` that the file at `list_path` names, with or without a suffix."""
    by_name = group_by(entries, lambda entry: strip_image_suffix(entry.name))
    by_path = group_by(entries, lambda entry: strip_image_suffix(entry.image))
    by_label = group_by(entries, lambda entry: get_stem(entry.label or ""))
    index = PathIndex(by_path)

    def find_entries(line: str) -> list[Entry]:
        name = strip_image_suffix(line.strip('"')).removesuffix(".xml").removesuffix(".txt")
        if name in by_name:
            return by_name[name]
        if line.startswith("#"):
            return []
        # Some lists add a label's path or a flag after the image.
        matches = index.find_matches(name) or index.find_matches(
            strip_image_suffix(line.split()[0])
        )
        if not matches and len(by_label.get(name, ())) == 1:
            return by_label[name]
        if len(matches) != 1:
            raise ValueError(f"{line[:80]!r} matches {len(matches) or 'no'} images or label files")
        return by_path[matches[0]]

    listed = {entry for matches in parse_lines(list_path, find_entries) for entry in matches}
    return [entry for entry in entries if entry in listed]
