"""The files that describe a YOLO data set: Ultralytics' `data.yaml` and Darknet's `obj.data`."""

import logging
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

from acclimate.data.formats.parsing import (
    parse_lines,
    parse_number,
    read_lines,
    translate_parse_errors,
)
from acclimate.data.images import IMAGE_SUFFIXES
from acclimate.data.layout import Context
from acclimate.data.matching import PathIndex, split_components
from acclimate.data.splits import get_split_kind
from acclimate.data.tree import (
    FileTree,
    describe_paths,
    filter_suffix,
    get_parent,
    get_stem,
    join_path,
    sort_paths,
)
from acclimate.errors import AcclimateError

DESCRIPTION_SUFFIXES = (".yaml", ".yml", ".data")

_MAX_BYTES = 1 << 20
_MAX_CLASS_COUNT = 100_000
_USUAL_STEMS = ("data", "dataset", "obj")
_RESERVED_KEYS = ("path", "names", "nc", "classes", "download", "backup", "eval", "results")
_NULLS = ("", "~", "null", "none", "true", "false")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Description:
    """What the file at `path` states.

    Attributes:
        root: The directory that the splits are relative to.
        root_error: The message if the stated root does not exist.
        splits: The directories, list files or images of each split, as they are written.
        names: The class of each id, or the path of the file that lists the classes.
        class_count: The stated number of classes, or 0.
        keypoint_values: How many numbers follow a box, in a pose data set.
        is_roboflow: Roboflow wrote it, with `../train` for `./train`.
    """

    path: str
    root: str
    root_error: str | None
    splits: Mapping[str, list[str]]
    names: Mapping[int, str] | str | None
    class_count: int
    keypoint_values: int | None
    is_roboflow: bool


def find_description(tree: FileTree, path: str) -> Description | None:
    """Return the description that `path` is or directly holds, or None.

    Raises:
        AcclimateError: The description is invalid, or a directory has several and no `data.yaml`.
    """
    if not os.path.isdir(path):
        if not filter_suffix([path], DESCRIPTION_SUFFIXES):
            return None
        if description := _read_description(path):
            return description
        raise AcclimateError(f"{path}: not a YOLO description: it has no list of 'names'")
    files = filter_suffix(tree.list_directory(path).files, DESCRIPTION_SUFFIXES)
    for file in sorted(files, key=lambda file: file.endswith(".data")):
        if get_stem(file).lower() in _USUAL_STEMS and (description := _read_description(file)):
            return description
    descriptions = list(filter(None, map(_read_if_valid, files)))
    if len(descriptions) > 1:
        names = describe_paths([description.path for description in descriptions], path)
        raise AcclimateError(f"{path}: holds several data set descriptions ({names}); name one")
    return descriptions[0] if descriptions else None


def _read_if_valid(path: str) -> Description | None:
    try:
        return _read_description(path)
    except AcclimateError:  # a file with an unusual name may be any configuration
        return None


def _read_description(path: str) -> Description | None:
    directory = get_parent(path)
    with translate_parse_errors(path, _MAX_BYTES):
        settings = _read_settings(path)
        splits = {
            key: locations
            for key, value in settings.items()
            if (locations := _parse_locations(directory, key, value))
        }
        # One of these alone also fits a model's or a training run's configuration.
        signs = ("nc" in settings, any(map(get_split_kind, splits)), get_stem(path) in _USUAL_STEMS)
        if "names" not in settings and sum(signs) < 2:
            return None
        root, root_error = directory, None
        if (stated_root := str(settings.get("path", "")).strip()).lower() not in _NULLS:
            located = _locate(path, directory, stated_root, is_root=True)
            root = located or directory
            root_error = None if located else f"{path}: path: {stated_root} does not exist"
        class_count = int(parse_number(settings.get("nc") or 0))
        if class_count > _MAX_CLASS_COUNT:
            raise ValueError(f"nc is {class_count}, over the limit of {_MAX_CLASS_COUNT:,}")
        shape = settings.get("kpt_shape")
        return Description(
            path,
            root,
            root_error,
            splits,
            _parse_names(path, settings.get("names")),
            class_count,
            None if shape is None else math.prod(int(parse_number(size)) for size in shape),
            "roboflow" in settings,
        )


def _read_settings(path: str) -> dict[str, Any]:
    if path.lower().endswith(".data"):
        rows = (line.partition("=") for line in read_lines(path) if not line.startswith("#"))
        return {key.strip(): value.strip() for key, separator, value in rows if separator}
    content = Path(path).read_bytes().replace(":\N{NO-BREAK SPACE}".encode(), b": ")
    try:
        # This loader keeps every value as text, so a class named `no` is not False.
        documents = yaml.load_all(content, yaml.BaseLoader)
        settings = next((document for document in documents if isinstance(document, dict)), {})
    except yaml.YAMLError as error:
        raise ValueError(f"not valid YAML: {' '.join(str(error).split())}") from error
    return {k.lower() if k.lower() in _RESERVED_KEYS else k: v for k, v in settings.items()}


def _parse_locations(directory: str, key: str, value: object) -> list[str]:
    """Return the paths of the split `key`, or none if it is another setting.

    CVAT uses each subset's own name as the key, so any key with a path may be a split.
    """
    values: list[Any] = value if isinstance(value, list) else [value]
    if key in _RESERVED_KEYS or not all(isinstance(item, str) for item in values):
        return []
    locations = [item.strip() for item in values if item.strip().lower() not in _NULLS]
    is_split = (get_split_kind(key) and key.replace("-", "").isalnum()) or any(
        item.endswith(".txt")
        or ("images" in item.lower() and os.path.isdir(join_path(directory, item)))
        for item in locations
    )
    return locations if is_split else []


def _parse_names(path: str, names: object) -> Mapping[int, str] | str | None:
    if not names or (isinstance(names, str) and names.lower() in _NULLS):
        return None
    if isinstance(names, str):
        class_list = _locate(path, get_parent(path), names)
        if class_list and os.path.isfile(class_list):
            return class_list
        if names.endswith((".names", ".txt")):
            return None  # the nearest class list stands in for it
        raise ValueError(f"'names' is {names[:40]!r}, not a list of classes or the path of one")
    assert isinstance(names, list | dict)
    pairs = enumerate(names) if isinstance(names, list) else names.items()
    by_id = {int(parse_number(class_id)): name for class_id, name in pairs}
    if not all(isinstance(name, str) and name.strip() for name in by_id.values()):
        raise ValueError("each of 'names' must be text that is not empty")
    return dict(sorted(by_id.items()))


def _locate(description_path: str, root: str, stated: str, is_root: bool = False) -> str | None:
    """Return the path that `stated` means: itself if it exists, else its tail in a moved data set.

    A missing sibling such as `../night` is another data set, and the local files never replace it.
    """
    if os.path.exists(path := join_path(root, stated)):
        return path
    names = split_components(stated)
    is_absolute = bool(PureWindowsPath(stated).root)
    if not is_absolute and not stated.startswith(".."):
        # Ultralytics also looks in its directory of data sets, and in the working directory.
        for base in (get_parent(root), os.getcwd()):
            if (is_root or len(names) > 2) and os.path.exists(path := join_path(base, stated)):
                return path
    min_length = 0 if is_root else 1 if is_absolute or "." in "".join(names[-1:]) else 2
    for start in range(max(1, len(names) + 1 - min_length)):
        tail = "/".join(names[start:])
        if not os.path.exists(path := join_path(root, tail or ".")):
            continue
        prefix = names[:start]
        # CVAT and Darknet put `data/` before each path.
        if prefix[-1:] in ([], [os.path.basename(root)]) or (start == 1 and stated[:5] == "data/"):
            return path
        stated_root = join_path(root, stated + "/.." * (len(names) - start))
        if stated.startswith("..") and os.path.isdir(get_parent(stated_root)):
            return None
        if os.path.exists(sibling := join_path(get_parent(root), f"{prefix[-1]}/{tail}")):
            raise AcclimateError(
                f"{description_path}: {stated} does not exist, and may mean {sibling} or {path}; "
                "correct the path"
            )
        log.warning("%s: %s does not exist; reading %s", description_path, stated, path)
        return path
    if is_absolute and len(names) > 2:  # a sibling of the data set, moved together with it
        siblings = (join_path(get_parent(root), "/".join(names[i:])) for i in range(len(names) - 2))
        return next(filter(os.path.exists, siblings), None)
    return None


def list_split_images(
    context: Context, description: Description, split: str
) -> tuple[list[str], list[str]]:
    """Return the images of `split`, and the list files that name them.

    Raises:
        AcclimateError: A stated path does not exist, or a listed image matches no single file.
    """
    if description.root_error:
        raise AcclimateError(description.root_error)
    images, list_files = [], []
    for stated in description.splits[split]:
        local_path = join_path(description.root, stated.removeprefix("../"))
        is_local = description.is_roboflow and os.path.exists(local_path)
        path = local_path if is_local else _locate(description.path, description.root, stated)
        if context.image_directory and not (path and os.path.isfile(path)):
            # The stated directory replaces the part up to `images`.
            tail = f"/{stated}/".replace("\\", "/").rpartition("/images/")[2]
            path = join_path(context.image_directory, tail.strip("/") or ".")
        if path is None or not os.path.exists(path):
            raise AcclimateError(f"{description.path}: {split}: {stated} does not exist")
        if os.path.isdir(path):
            images += context.tree.list_images(path)
        elif filter_suffix([path], IMAGE_SUFFIXES):
            images.append(path)
        else:
            images += _read_image_list(context, description.root, path)
            list_files.append(path)
    if not images:
        stated = ", ".join(description.splits[split])
        raise AcclimateError(f"{description.path}: {split}: {stated} has no images")
    return sort_paths(images), list_files


def _read_image_list(context: Context, root: str, list_path: str) -> list[str]:
    @cache
    def build_index() -> PathIndex:
        return PathIndex(context.tree.list_images(context.image_directory or root))

    def find_image(line: str) -> str:
        for base in () if context.image_directory else (get_parent(list_path), root):
            if os.path.isfile(path := join_path(base, line)):
                return path
        if len(matches := build_index().find_matches(line)) != 1:
            raise ValueError(f"{line[:120]!r} matches {len(matches) or 'no'} images")
        return matches[0]

    return parse_lines(list_path, find_image)
