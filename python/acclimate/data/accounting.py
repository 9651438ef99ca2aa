"""Account for every file of a data set that was not read, with the reason."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from acclimate.data.formats.coco import has_usual_name
from acclimate.data.identification import FORMATS, PREDICTION_FORMATS
from acclimate.data.images import IMAGE_SUFFIXES
from acclimate.data.layout import Context, Layout
from acclimate.data.matching import group_by
from acclimate.data.tree import (
    LABEL_DIRECTORIES,
    filter_suffix,
    get_parent,
    get_stem,
    is_inside,
)

OTHER_SPLIT = "files outside the split"
UNMATCHED_LABELS = "label files that match no image"
DETECTION_FILES = "files of detections, which are read only when named"
# The end of each reason for files that hold labels.
UNREAD_LABELS = "labels, unread"

_LABEL_SUFFIXES = (".txt", ".xml", ".yaml", ".yml", ".names", ".data", ".ini")
# Of more files with one directory and suffix, only the first ones are opened.
_MAX_IDENTIFIED_SIBLINGS = 20


def find_unread_files(
    context: Context, layout: Layout, read_files: Collection[str], is_whole: bool
) -> dict[str, list[str]]:
    """Return, by reason, the files of the data set that are not among `read_files`.

    The data set is everything under a directory that was named, and every directory that holds an
    image or an image's label file. `is_whole` says that no split was chosen.
    """
    tree, root = context.tree, context.root
    files = tree.list_files(root) if os.path.isdir(root) else []
    directories = {get_parent(file) for file in read_files if file != root}
    if not os.path.isdir(root) and len(read_files) <= 2:  # one image and its label file
        directories.clear()
    for directory in sorted(d for d in directories if not is_inside(d, root)):
        files += tree.list_directory(directory).files

    reasons = {
        path: reason
        for path, reason in tree.skipped.items()
        if is_inside(path, root) or get_parent(path) in directories
    }
    known = {*read_files, *layout.metadata_files}
    remaining = [file for file in files if file not in known]
    if remaining:
        entries = [entry for subset in layout.subsets for entry in subset.entries]
        unlabelled = {e.image for e in entries if e.label is None} if is_whole else set()
        members = {*layout.list_label_files(), *(entry.image for entry in entries)}
        unmatched = {label for subset in layout.subsets for label in subset.unmatched_labels}
        images = set(filter_suffix(remaining, IMAGE_SUFFIXES))
        for file in remaining:
            if file in unlabelled:
                reasons.setdefault(file, "images with no label file")
            elif file in members:
                reasons[file] = OTHER_SPLIT
            elif file in unmatched:
                reasons[file] = UNMATCHED_LABELS
            elif file in images:
                reasons[file] = "images that no label or split lists"
        others = [file for file in remaining if file not in reasons]
        for siblings in group_by(others, lambda f: (get_parent(f), f.rpartition(".")[2])).values():
            reasons |= _identify_siblings(context, siblings)
    by_reason = defaultdict[str, list[str]](list)
    for path, reason in reasons.items():
        by_reason[reason].append(path)
    return dict(by_reason)


def _identify_siblings(context: Context, files: Sequence[str]) -> dict[str, str]:
    names = [context.identify_file(file) for file in files[:_MAX_IDENTIFIED_SIBLINGS]]
    names += [next(filter(None, names), None)] * (len(files) - len(names))
    return {file: _get_reason(name) for file, name in zip(files, names, strict=True)}


def _get_reason(format: str | None) -> str:
    if format is None:
        return "files that are neither images nor labels"
    if format in PREDICTION_FORMATS:
        return DETECTION_FILES
    return f"{'other ' if format in FORMATS else ''}files of {format} {UNREAD_LABELS}"


def select_label_files_by_name(files: Sequence[str], images: Iterable[str]) -> list[str]:
    """Return those of `files` whose names show them to be labels, lists or descriptions."""
    json_files = filter_suffix(files, ".json")
    stems = set(map(get_stem, images)) if json_files else set()
    return filter_suffix(files, _LABEL_SUFFIXES) + [
        file
        for file in json_files
        if has_usual_name(file)
        or get_stem(file) in stems
        or file.endswith("_polygons.json")
        or not LABEL_DIRECTORIES.isdisjoint(get_parent(file).lower().split("/")[-2:])
    ]
