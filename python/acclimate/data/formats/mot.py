"""MOT: a sequence's frames in img1, and gt/gt.txt with a line for each box, in 1-based pixels."""

import os
import re
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from acclimate.data.formats.parsing import (
    BoxCollector,
    parse_lines,
    parse_number,
    read_class_list,
    read_lines,
)
from acclimate.data.identification import MAX_SET_BYTES, MOT
from acclimate.data.images import IMAGE_SUFFIXES
from acclimate.data.layout import Context, Entry, Layout, Subset
from acclimate.data.matching import group_by
from acclimate.data.model import Dataset
from acclimate.data.splits import get_split_kind
from acclimate.data.tree import (
    IMAGE_DIRECTORIES,
    filter_suffix,
    get_name,
    get_parent,
    get_relative_path,
    get_stem,
    join_path,
)
from acclimate.errors import AcclimateError

_CLASS_NAMES = {1: "person", 3: "car", 4: "bicycle", 5: "motorbike", 6: "non-motorised vehicle"}
# Riders, static people, distractors and reflections. MOT20 adds non-motorised vehicles.
_DISTRACTORS = frozenset({2, 7, 8, 12})
_MOT20_DISTRACTORS = _DISTRACTORS | {6}
_PERSON, _CROWD = 1, 13

# The frame number, the class id, the box, and whether the box is evaluated.
type Row = tuple[int, int, list[float], bool]


def resolve_layout(context: Context, path: str) -> Layout | None:
    """Return the layout of the gt.txt, sequence or directory of sequences at `path`, or None."""
    if not os.path.isdir(path):
        if get_name(path) != "gt.txt" and context.format != MOT.lower():
            return None
        directory = get_parent(path)
        root = get_parent(directory) if get_name(directory) == "gt" else directory
        sequences = {root: path}
    else:
        root = path
        directories = context.tree.list_directory(path).directories
        sequences = _find_sequences([path]) or _find_sequences(directories)
    if not sequences:
        return None
    subsets, files = {}, list[str]()
    for sequence, annotation_file in sequences.items():
        info_file = os.path.join(sequence, "seqinfo.ini")
        class_list = os.path.join(get_parent(annotation_file), "labels.txt")  # from CVAT
        files += filter(os.path.isfile, (info_file, class_list))
        info = _read_sequence_info(info_file) if info_file in files[-2:] else {}
        frames = _list_frames(context, sequence, info.get("imdir", "img1"), len(sequences))
        base = os.path.commonpath([root, *frames[:1]])
        entries = [Entry(get_relative_path(frame, base), frame) for frame in frames]
        hints = (info.get("name", ""), *Path(sequence).parts[::-1])
        year = next(
            filter(None, (re.search(r"MOT[-_]?(\d\d)", name, re.I) for name in hints)), None
        )
        parse = partial(
            _parse_sequence,
            class_list if class_list in files[-2:] else None,
            _MOT20_DISTRACTORS if year and year[1] == "20" else _DISTRACTORS,
        )
        subsets[sequence] = Subset(MOT, parse, entries, [annotation_file])
    names = [os.path.basename(sequence) for sequence in sequences if sequence != root]
    groups = group_by(names, get_split_kind)
    splits = {
        kind: [subsets[f"{root}/{n}"] for n in group] for kind, group in groups.items() if kind
    }
    return Layout(list(subsets.values()), splits, metadata_files=files)


def _find_sequences(directories: Sequence[str]) -> dict[str, str]:
    return {d: file for d in directories if os.path.isfile(file := os.path.join(d, "gt/gt.txt"))}


def _read_sequence_info(path: str) -> dict[str, str]:
    rows = (line.partition("=") for line in read_lines(path))
    return {key.strip().lower(): value.strip(" \t\"'") for key, _, value in rows if value.strip()}


def _list_frames(
    context: Context, sequence: str, stated_name: str, sequence_count: int
) -> list[str]:
    tree = context.tree
    if context.image_directory:
        subdirectory = os.path.basename(sequence) if sequence_count > 1 else "."
        return tree.list_images(join_path(context.image_directory, subdirectory))
    others = tree.find_directories(sequence, IMAGE_DIRECTORIES | {"img1"})
    listings = map(tree.list_directory, (join_path(sequence, stated_name), *others, sequence))
    return next(filter(None, (filter_suffix(item.files, IMAGE_SUFFIXES) for item in listings)), [])


def _parse_sequence(
    class_list: str | None, distractors: Collection[int], subset: Subset
) -> Dataset:
    (path,) = subset.annotation_files
    rows = parse_lines(path, _parse_row, MAX_SET_BYTES)
    frames = _number_frames(path, subset.entries, {row[0] for row in rows})
    collector = BoxCollector()
    image_indices = {number: collector.add_image(entry) for number, entry in frames.items()}
    names = (
        read_class_list(class_list, (row[1] for row in rows), first_id=1) if class_list else None
    )
    for frame, class_id, box, is_evaluated in rows:
        if names is not None and class_id not in names:
            raise AcclimateError(f"{path}: class {class_id} is not in labels.txt")
        if frame not in image_indices:
            collector.dropped["in a frame with no image"] += 1
            continue
        add_box = partial(collector.add_box, image_indices[frame], box=box)
        if names is not None:
            add_box(names[class_id], difficult=not is_evaluated)
        elif class_id == _CROWD:
            add_box("person", crowd=True)
        elif class_id == _PERSON or class_id in distractors:
            add_box("person", difficult=class_id != _PERSON or not is_evaluated)
        elif is_evaluated and class_id in _CLASS_NAMES:
            add_box(_CLASS_NAMES[class_id])
        else:
            collector.dropped["that mark an occluder or a vehicle"] += 1
    return collector.build_dataset()


def _number_frames(path: str, entries: Sequence[Entry], labelled: set[int]) -> dict[int, Entry]:
    """Return each frame by its number in gt.txt: the number in its name, or else its position."""
    stems = {entry: re.split(r"(\d+)", get_stem(entry.image)) for entry in entries}
    ordered = sorted(
        entries, key=lambda e: [int(t) if i % 2 else t for i, t in enumerate(stems[e])]
    )
    by_position = dict(enumerate(ordered, start=1))
    # The frame number is the one group of digits that differs between all the names.
    columns = list(zip(*(stems[entry] for entry in ordered), strict=False))
    varying = [column for column in columns if len(set(column)) > 1] or columns[-2:-1]
    frames = by_position
    if len(varying) == 1 and varying[0][0].isdecimal():
        numbers = [int(text) for text in varying[0]]
        offset = int(numbers[0] == 0 and 0 not in labelled)
        by_number = {number + offset: entry for number, entry in zip(numbers, ordered, strict=True)}
        if len(by_number) < len(ordered):
            raise AcclimateError(f"{path}: several images of the sequence have one frame number")
        is_plain = all(get_stem(entry.image).isdecimal() for entry in entries)
        if numbers[0] <= 1 or labelled <= by_number.keys() or not labelled <= by_position.keys():
            frames = by_number
        elif labelled & by_number.keys():
            if not is_plain:
                raise AcclimateError(
                    f"{path}: frame {min(labelled)} has no image by number, and the first image is "
                    f"{ordered[0].name}; name the images by their frame numbers"
                )
            frames = by_number
    if labelled and not labelled & frames.keys():
        raise AcclimateError(
            f"{path}: none of its frames has an image in img1 or in seqinfo.ini's imDir; "
            "state the images with --image-directory"
        )
    return frames


def _parse_row(line: str) -> Row:
    separator = ";" if ";" in line else "," if "," in line else None
    fields = [parse_number(field.strip('" ')) for field in line.rstrip(",; ").split(separator)]
    if not 6 <= len(fields) <= 10:
        raise ValueError(f"{len(fields)} fields, where MOT has 6 to 10 with commas between")
    frame, _, left, top, width, height = fields[:6]
    box = [left - 1, top - 1, left - 1 + width, top - 1 + height]
    # With ten fields, as in MOT15, the last three are world coordinates.
    class_id = int(fields[7]) if len(fields) in (8, 9) and fields[7] > 0 else _PERSON
    return int(frame), class_id, box, fields[6:7] != [0]
