"""Find the label files that belong to images which were read without their labels."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from acclimate.data.accounting import select_label_files_by_name
from acclimate.data.identification import COCO, MAX_SET_BYTES, PREDICTION_FORMATS, identify_file
from acclimate.data.model import Dataset
from acclimate.data.reading import read_dataset
from acclimate.data.splits import get_split_kind
from acclimate.data.tree import IMAGE_DIRECTORIES, LABEL_DIRECTORIES, normalize_name
from acclimate.errors import AcclimateError
from acclimate.files import resolve_path

_IMAGE_DIRECTORIES = IMAGE_DIRECTORIES | {"img1", "leftimg8bit", "leftimg8bit_foggy"}
_LABEL_DIRECTORIES = LABEL_DIRECTORIES | {"gt", "gtfine", "gtcoarse", "imagesets"}
_DESCRIPTION_STEMS = frozenset({"data", "dataset", "classes", "obj", "seqinfo"})
_IMAGE_NAME = re.compile(rb'"(?:file_name|name|image)"\s*:\s*("(?:[^"\\]|\\.)*")')


def is_label_file(path: Path, images: Dataset) -> bool:
    """Return whether the existing file `path` labels or describes the data set of `images`.

    It must lie where the layouts put labels, in any split. No directory is listed.
    """
    location = resolve_path(path.parent) / path.name
    for root in _list_roots(images):
        if location.is_relative_to(root):
            directories = location.parent.relative_to(root).parts
            if (not directories or _is_layout_directory(directories[0])) and _holds_labels(
                location, directories, images
            ):
                return True
    return False


def find_coco_file(images: Dataset) -> Path:
    """Return the one COCO label file of the data set of `images` that lists any of them.

    Raises:
        AcclimateError: No file lists them, or several do.
    """
    candidates = {
        resolve_path(file): file
        for root in _list_roots(images)
        for file in _list_json_files(root)
        if identify_file(str(file)) == COCO and _lists_any_image(file, images)
    }
    files = sorted(candidates.values())
    if len(files) > 1:  # splits may reuse file names, so compare the paths
        paths = {resolve_path(sample.path) for sample in images.samples}
        files = [
            file
            for file in files
            if any(resolve_path(sample.path) in paths for sample in read_dataset(file).samples)
        ]
    if len(files) != 1:
        cause = f"several list them ({', '.join(map(str, files[:3]))})" if files else "none is near"
        raise AcclimateError(
            f"{images.origin}: coco-results needs the ids of one COCO file of these images, and "
            f"{cause}; name it with --ground-truth"
        )
    return files[0]


def _list_roots(images: Dataset) -> set[Path]:
    """Return each image directory, its parent, and the ancestors up to the data set's root."""
    roots = set()
    for parent in {os.path.dirname(sample.path) for sample in images.samples}:
        for directory in (Path(os.path.abspath(parent)), resolve_path(parent)):
            ancestors = [directory, *directory.parents]
            # The root is above images/val/city, and above val/images.
            indices = [
                i for i, a in enumerate(ancestors[:3]) if a.name.lower() in _IMAGE_DIRECTORIES
            ]
            root_index = max(indices, default=0) + 1
            if indices and get_split_kind(ancestors[root_index].name):
                root_index += 1
            roots.update(ancestors[: root_index + 1])
    return set(map(resolve_path, roots))


def _is_layout_directory(name: str) -> bool:
    return name.lower() in _IMAGE_DIRECTORIES | _LABEL_DIRECTORIES or bool(get_split_kind(name))


def _holds_labels(path: Path, directories: tuple[str, ...], images: Dataset) -> bool:
    image_paths = [sample.path for sample in images.samples]
    has_label_name = bool(select_label_files_by_name([str(path)], map(str, image_paths)))
    format = identify_file(str(path))
    if path.suffix.lower() == ".json":
        # Under any other name, a file with scores is a model's output, perhaps edited since.
        return has_label_name or bool(
            format and _lists_any_image(path, images) and b'"score"' not in path.read_bytes()
        )
    if format is not None:
        return format not in PREDICTION_FORMATS
    return has_label_name and (
        not _LABEL_DIRECTORIES.isdisjoint(map(str.lower, directories))
        or path.stem.lower() in _DESCRIPTION_STEMS
        or get_split_kind(path.stem) is not None
        or any(image.stem == path.stem for image in image_paths)
    )


def _list_json_files(root: Path) -> Iterator[Path]:
    for directory in (root, *(d for d in root.glob("*/") if d.name.lower() in LABEL_DIRECTORIES)):
        yield from filter(Path.is_file, directory.glob("[!.]*.json", case_sensitive=False))


def _lists_any_image(path: Path, images: Dataset) -> bool:
    """Compare file names without parsing `path`, which may be another split's and large."""
    if path.stat().st_size > MAX_SET_BYTES:
        return False
    try:
        names = json.loads(b"[%b]" % b",".join(_IMAGE_NAME.findall(path.read_bytes())))
    except ValueError:
        return False
    base_names = {normalize_name(re.split(r"[/\\]", name)[-1]) for name in names}
    return any(normalize_name(sample.path.name) in base_names for sample in images.samples)
