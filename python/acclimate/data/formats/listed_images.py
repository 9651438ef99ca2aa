"""Locate the images that a COCO or BDD100K annotation file lists."""

import logging
import os
from collections import Counter
from collections.abc import Sequence

from acclimate.data.images import IMAGE_SUFFIXES
from acclimate.data.layout import Context, Entry
from acclimate.data.matching import PathIndex, split_components
from acclimate.data.model import evenly
from acclimate.data.splits import find_split_name, get_split_kind
from acclimate.data.tree import (
    IMAGE_DIRECTORIES,
    LABEL_DIRECTORIES,
    describe_paths,
    filter_suffix,
    get_name,
    get_parent,
    get_relative_path,
    is_inside,
    join_path,
    normalize_name,
)

_PROBE_COUNT = 20

log = logging.getLogger(__name__)


def locate_images(
    context: Context | None,
    annotation_file: str,
    split: str,
    names: Sequence[str],
    stated_directory: str | None = None,
) -> list[Entry]:
    """Return an entry for each of the file `names`. One that is not found keeps its stated path.

    Args:
        context: The resolution's shared state. With None, no directory is searched.
        annotation_file: The file that lists the images.
        split: The name of its split, which its image directory may have too.
        names: The paths as they are written, with forward slashes.
        stated_directory: The image directory that the file states, relative to the file.
    """
    directory = _select_directory(context, annotation_file, split, names, stated_directory)
    # A plain join is several times faster, and right for most names.
    paths = [
        join_path(directory, name)
        if "./" in name or "//" in name
        else os.path.join(directory, name)
        for name in names
    ]
    entries = list(map(Entry, names, paths))
    if context is None:
        return entries
    is_found = [
        os.path.isfile(path) and (not context.image_directory or is_inside(path, directory))
        for path in paths
    ]
    missing = [index for index, found in enumerate(is_found) if not found]
    if not missing:
        return entries
    claimed = {path for path, found in zip(paths, is_found, strict=True) if found}
    # Once names resolve in one directory, a file of the same name elsewhere is another image.
    scope = directory if claimed and any(is_inside(path, directory) for path in claimed) else None
    images = _list_search_images(context, annotation_file, split, names)
    if scope and any(is_inside(image, scope) for image in images):
        images = [image for image in images if is_inside(image, scope)]
    path_index = PathIndex(images)
    matches = {index: path_index.find_matches(names[index]) for index in missing}
    claim_counts = Counter(paths[0] for paths in matches.values() if len(paths) == 1)
    for index, candidates in matches.items():
        if (
            len(candidates) == 1
            and claim_counts[path := candidates[0]] == 1
            and path not in claimed
        ):
            entries[index] = Entry(_get_common_tail(names[index], path), path)
    if ambiguous := [index for index, candidates in matches.items() if len(candidates) > 1]:
        log.warning(
            "%s: %d file names match several images, as %s matches %s; give --image-directory",
            annotation_file,
            len(ambiguous),
            names[ambiguous[0]],
            describe_paths(matches[ambiguous[0]], get_parent(annotation_file)),
        )
    return entries


def _find_dataset_directory(annotation_file: str) -> str:
    """Return the parent of the label directory that holds the file, or else its own directory."""
    directory = ancestor = get_parent(annotation_file)
    for _ in range(3):
        if get_name(ancestor) in LABEL_DIRECTORIES:
            return get_parent(ancestor)
        ancestor = get_parent(ancestor)
    return directory


def _select_directory(
    context: Context | None,
    annotation_file: str,
    split: str,
    names: Sequence[str],
    stated_directory: str | None,
) -> str:
    """Return the stated directory, or the usual one that holds most of a sample of `names`."""
    directory, probes = get_parent(annotation_file), evenly(names, _PROBE_COUNT)
    dataset_directory = _find_dataset_directory(annotation_file)

    def count_images(candidate: str) -> int:
        return sum(os.path.isfile(os.path.join(candidate, name)) for name in probes)

    stated = [] if stated_directory is None else [join_path(directory, stated_directory)]
    if context and context.image_directory:
        bases = [context.image_directory]
    elif stated and count_images(stated[0]):
        return stated[0]
    else:
        parents = dict.fromkeys([directory, dataset_directory, get_parent(directory)])
        children = ("images/100k", "images", ".", "data")
        bases = [join_path(parent, child) for parent in parents for child in children]
    candidates = []
    for base in filter(os.path.isdir, bases):
        candidates += [
            os.path.join(base, name) for name in (split, split.rpartition("_")[2]) if name
        ]
        is_own = context and (context.image_directory or is_inside(base, dataset_directory))
        if context and is_own and (kind := get_split_kind(split)):
            subdirectories = context.tree.list_directory(base).directories
            candidates += [d for d in subdirectories if get_split_kind(os.path.basename(d)) == kind]
        candidates.append(base)
    best = max(candidates, key=count_images)
    if count_images(best):
        return best
    return bases[0] if len(bases) == 1 else next(iter(stated), os.path.join(directory, "images"))


def _list_search_images(
    context: Context, annotation_file: str, split: str, names: Sequence[str]
) -> list[str]:
    """Return the images among which a name that is not at its stated path is searched."""
    tree, root = context.tree, context.image_directory or _find_dataset_directory(annotation_file)
    if context.image_directory or is_inside(root, context.root):
        images = tree.list_images(root)
        if not images and not context.image_directory:
            images = tree.list_images(root := context.root)
    else:
        # A file that is named directly may be in any directory, so only likely ones are entered.
        stated = {normalize_name(c) for name in names for c in split_components(name)[:-1]}
        listing = tree.list_directory(root)
        images = filter_suffix(listing.files, IMAGE_SUFFIXES)
        for child in listing.directories:
            name = normalize_name(os.path.basename(child))
            if (
                name in stated
                or name in IMAGE_DIRECTORIES
                or name == "data"
                or get_split_kind(name)
            ):
                images += tree.list_images(child)
    kind = get_split_kind(split)
    kinds = {
        directory: get_split_kind(
            find_split_name(get_relative_path(directory, root).split("/")) or ""
        )
        for directory in set(map(get_parent, images))
    }
    if kind and kind in kinds.values():
        return [image for image in images if kinds[get_parent(image)] in (kind, None)]
    return images


def _get_common_tail(stated_path: str, path: str) -> str:
    """Return the trailing components of `path` that `stated_path` has too, or its last one."""
    actual, stated = path.split("/")[::-1], split_components(stated_path)[::-1]
    length, max_length = 1, min(len(actual), len(stated))
    while length < max_length and normalize_name(actual[length]) == normalize_name(stated[length]):
        length += 1
    return "/".join(actual[:length][::-1])
