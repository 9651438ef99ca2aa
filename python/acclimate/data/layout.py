"""A data set that is resolved but not parsed: its format, splits, images and label files."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from acclimate.data.identification import identify_file
from acclimate.data.model import Dataset
from acclimate.data.tree import FileTree

IMAGES_FORMAT = "images"


class Entry(NamedTuple):
    """An image's sample name, its path, and its own label file if it has one."""

    name: str
    image: str
    label: str | None = None


@dataclass(frozen=True, eq=False)
class Subset:
    """Files that one call of `parse` turns into samples.

    Attributes:
        format: The name of the label format.
        parse: Returns the boxes, with the image sizes that the labels state, or 0.
        entries: The images, unless `annotation_files` list them.
        annotation_files: Files that each label many images.
        unmatched_labels: Label files that cannot be used, because they match no image.
        name_root: If set, samples are named by their paths relative to this directory.
    """

    format: str
    parse: Callable[[Subset], Dataset]
    entries: Sequence[Entry] = ()
    annotation_files: Sequence[str] = ()
    unmatched_labels: Sequence[str] = ()
    name_root: str | None = None

    def list_label_files(self) -> list[str]:
        """Return every label file that `parse` opens."""
        return [*self.annotation_files, *(entry.label for entry in self.entries if entry.label)]


@dataclass(frozen=True, eq=False)
class Layout:
    """The result of resolving a path.

    Attributes:
        subsets: The whole data set.
        splits: The subsets of each split. Splits may overlap, and need not cover `subsets`.
        split_errors: For each split that a file states but that cannot be read, the message.
        metadata_files: Descriptions, class lists and split lists.
        is_scored: The labels are a COCO file in which every box has a score.
    """

    subsets: Sequence[Subset]
    splits: Mapping[str, Sequence[Subset]] = field(default_factory=dict)
    split_errors: Mapping[str, str] = field(default_factory=dict)
    metadata_files: Sequence[str] = ()
    is_scored: bool = False

    @property
    def format(self) -> str:
        """The name of the format, or of each if the splits differ."""
        return " + ".join(dict.fromkeys(subset.format for subset in self.subsets))

    def list_label_files(self) -> list[str]:
        """Return the label files of every split."""
        return [file for subset in self.subsets for file in subset.list_label_files()]


@dataclass(frozen=True, eq=False)
class Context:
    """What the resolvers of all formats share.

    Attributes:
        root: The file or directory that the user named.
        format: The lower-case name of the format that the user stated.
        image_directory: The directory that the user stated.
        accept_detections: Take a file from `detect` as labels if there are no others.
        bbox_format: What the user stated that a COCO `bbox` holds.
    """

    root: str
    format: str | None = None
    image_directory: str | None = None
    accept_detections: bool = False
    bbox_format: str | None = None
    tree: FileTree = field(default_factory=FileTree)
    _formats: dict[str, str | None] = field(default_factory=dict)

    def identify_file(self, path: str) -> str | None:
        """Return the label format of the file at `path`, which is opened at most once."""
        if path not in self._formats:
            self._formats[path] = identify_file(path)
        return self._formats[path]
