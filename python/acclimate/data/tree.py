"""Cached directory listings that follow symlinks and record the entries that they skip.

Paths are absolute strings here and in a `Layout`: a data set may hold a million files, for which
`pathlib` is several times slower.
"""

import heapq
import os
import unicodedata
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from acclimate.data.images import IMAGE_SUFFIXES
from acclimate.data.splits import get_split_kind
from acclimate.outputs import is_output_directory

UNREADABLE_DIRECTORY = "directories that cannot be listed"
OWN_OUTPUT = "outputs of acclimate"
REPEATED_DIRECTORY = "directories that are read under another path"

# Lower-case names of directories that say what a file is, not which scene or split it is from.
IMAGE_DIRECTORIES = frozenset({"images", "image", "imgs", "img", "jpegimages", "image_2"})
LABEL_DIRECTORIES = frozenset(
    {"labels", "label", "label_2", "annotations", "annotation", "xmls", "xml", "jsons", "json"}
)
ROLE_DIRECTORIES = IMAGE_DIRECTORIES | LABEL_DIRECTORIES

# The siblings of these directories hold masks, depth maps or a second camera.
_PHOTOGRAPH_DIRECTORIES = ("jpegimages", "leftimg8bit", "leftimg8bit_foggy", "image_2")
_MASK_DIRECTORIES = ("gtfine", "gtcoarse")
_SYSTEM_ENTRIES = ("__MACOSX", "Thumbs.db", "desktop.ini", "@eaDir")


class Listing(NamedTuple):
    """The files and subdirectories of one directory, in name order."""

    files: list[str]
    directories: list[str]


def normalize_name(name: str) -> str:
    """Return the key by which file names match whatever their case and Unicode form."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


def get_name(path: str) -> str:
    """Return the last component of `path`, in lower case."""
    return path.rpartition("/")[2].lower()


def get_stem(path: str) -> str:
    """Return the last component of `path` without its suffix."""
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] or name


def get_parent(path: str) -> str:
    """Return the directory of the absolute `path`."""
    return path.rpartition("/")[0] or "/"


def get_relative_path(path: str, directory: str) -> str:
    """Return `path` relative to `directory`."""
    prefix = directory.rstrip("/") + "/"
    return path[len(prefix) :] if path.startswith(prefix) else os.path.relpath(path, directory)


def is_inside(path: str, directory: str) -> bool:
    """Return whether `path` is `directory` or lies under it."""
    return f"{path}/".startswith(directory.rstrip("/") + "/")


def join_path(directory: str, relative_path: str) -> str:
    """Return the normalized join. If that is absent, `..` leaves a symlink's target."""
    joined = os.path.join(directory, relative_path.replace("\\", "/"))
    path = os.path.normpath(joined)
    if ".." in relative_path and not os.path.exists(path) and os.path.exists(joined):
        return os.path.realpath(joined)
    return path


def filter_suffix(paths: Iterable[str], suffixes: str | Iterable[str]) -> list[str]:
    """Return the `paths` that end in one of the lower-case `suffixes`, in any case."""
    endings = (suffixes,) if isinstance(suffixes, str) else tuple(suffixes)
    return [path for path in paths if path.lower().endswith(endings)]


def sort_paths(paths: Iterable[str]) -> list[str]:
    """Return the distinct `paths`, ordered component by component."""
    return sorted(set(paths), key=lambda path: path.replace("/", "\0"))


def describe_paths(paths: Collection[str], directory: str) -> str:
    """Return the first three `paths`, relative to `directory`, for a message."""
    names = [get_relative_path(path, directory) for path, _ in zip(paths, range(3), strict=False)]
    return ", ".join(names) + (f" and {len(paths) - 3} more" if len(paths) > 3 else "")


class FileTree:
    """Lists each directory once. `skipped` maps each entry that is left out to the reason."""

    def __init__(self) -> None:
        self.skipped: dict[str, str] = {}
        self._listings: dict[str, Listing] = {}

    def list_directory(self, directory: str) -> Listing:
        """Return the entries of `directory`, or none if it does not exist."""
        if directory not in self._listings:
            listing = self._listings[directory] = Listing([], [])
            try:
                entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
            except (FileNotFoundError, NotADirectoryError):
                entries = []
            except OSError:
                entries, self.skipped[directory] = [], UNREADABLE_DIRECTORY
            for entry in entries:
                try:
                    is_directory = entry.is_dir()
                except OSError:  # a symlink to itself
                    is_directory = False
                if reason := _find_skip_reason(entry, is_directory):
                    self.skipped[entry.path] = reason
                else:
                    (listing.directories if is_directory else listing.files).append(entry.path)
        return self._listings[directory]

    def find_directories(self, directory: str, names: Collection[str]) -> list[str]:
        """Return the subdirectories of `directory` whose lower-case name is in `names`."""
        return [d for d in self.list_directory(directory).directories if get_name(d) in names]

    def list_files(
        self, directory: str, list_children: Callable[[str], list[str]] | None = None
    ) -> list[str]:
        """Return the files under `directory`. One that several symlinks lead to is listed once.

        `list_children` gives the subdirectories to enter; by default, all.
        """
        files: list[str] = []
        queue, visited = [((False, 0, False), directory)], set[str]()
        while queue:
            _, current = heapq.heappop(queue)
            if (target := os.path.realpath(current)) in visited:
                self.skipped[current] = REPEATED_DIRECTORY
                continue
            visited.add(target)
            listing = self.list_directory(current)
            files += listing.files
            for child in list_children(current) if list_children else listing.directories:
                heapq.heappush(queue, (_rank_directory(child), child))
        return sort_paths(files)

    def list_images(self, directory: str) -> list[str]:
        """Return the images under `directory`, without the masks of VOC, KITTI and Cityscapes."""
        return filter_suffix(self.list_files(directory, self._list_image_children), IMAGE_SUFFIXES)

    def find_photograph_directory(self, directory: str) -> str | None:
        """Return the one subdirectory in which a VOC, KITTI or Cityscapes root has its images."""
        for name in _PHOTOGRAPH_DIRECTORIES:
            if matches := self.find_directories(directory, [name]):
                return matches[0]
        training = self.find_directories(directory, ["training"])
        return next((d for t in training for d in self.find_directories(t, ["image_2"])), None)

    def _list_image_children(self, directory: str) -> list[str]:
        if photographs := self.find_photograph_directory(directory):
            return [photographs]
        children = self.list_directory(directory).directories
        return [child for child in children if get_name(child) not in _MASK_DIRECTORIES]


def _rank_directory(path: str) -> tuple[bool, int, bool]:
    """Return the sort key that decides under which of its paths a directory is listed.

    Links go last, except one such as `val -> night`, whose name alone says which split it is.
    """
    is_link = os.path.islink(path)
    is_split_link = is_link and bool(
        get_split_kind(get_name(path)) and not get_split_kind(get_name(os.path.realpath(path)))
    )
    return is_link and not is_split_link, path.count("/"), not is_split_link


def _find_skip_reason(entry: os.DirEntry[str], is_directory: bool) -> str | None:
    if entry.name.startswith(".") or entry.name in _SYSTEM_ENTRIES:
        return "hidden or system entries"
    if not is_directory:
        # A broken link is listed, so that it is reported as the file that it stands for.
        is_special = os.path.exists(entry) if not _is_file(entry) else False
        return "devices, pipes or sockets" if is_special else None
    if entry.is_symlink():
        target = os.path.realpath(entry.path)
        if any(is_inside(os.path.realpath(parent), target) for parent in Path(entry).parents):
            return "links to a directory that holds them"
    return OWN_OUTPUT if is_output_directory(entry.path) else None


def _is_file(entry: os.DirEntry[str]) -> bool:
    return os.path.isfile(entry) if entry.is_symlink() else entry.is_file()
