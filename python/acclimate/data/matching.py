"""Match label files with images, and the paths that a file states with the files that exist."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache, lru_cache, partial
from urllib.parse import unquote

from acclimate.data.images import IMAGE_SUFFIXES
from acclimate.data.splits import get_split_kind
from acclimate.data.tree import ROLE_DIRECTORIES, get_parent, get_stem, normalize_name

_IMAGE_ENDINGS = tuple(IMAGE_SUFFIXES)


def group_by[T, K: Hashable](items: Iterable[T], get_key: Callable[[T], K]) -> dict[K, list[T]]:
    """Return the `items` of each key, in their order."""
    groups = defaultdict[K, list[T]](list)
    for item in items:
        groups[get_key(item)].append(item)
    return dict(groups)


def strip_image_suffix(name: str) -> str:
    """Return `name` without its suffix, if that is an image's."""
    return name.rpartition(".")[0] if name.lower().endswith(_IMAGE_ENDINGS) else name


def split_components(path: str) -> list[str]:
    """Split a POSIX or Windows path, or a Label Studio URL, into names."""
    return [name for name in re.split(r"[\\/]|\?d=", path) if name not in ("", ".", "..")]


class PathIndex:
    """Finds the file that a path from another machine or exporter stands for."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_name = group_by(paths, lambda path: normalize_name(path.rpartition("/")[2]))
        self._by_tail: dict[str, dict[tuple[str, ...], list[str]]] = {}

    def find_matches(self, stated_path: str) -> list[str]:
        """Return the paths that share the most trailing components with `stated_path`.

        A path in another split, such as `val/a.jpg` for `train/a.jpg`, is no match.
        """
        components = split_components(stated_path)
        keys = tuple(map(normalize_name, components))
        if not keys or keys[-1] not in self._by_name:
            decoded = unquote(stated_path)
            return [] if decoded == stated_path else self.find_matches(decoded)
        matches, length = self._by_name[keys[-1]], 1
        if len(matches) > 1:
            by_tail = self._index_tails(keys[-1])
            length = max(n for n in range(1, len(keys) + 1) if keys[-n:] in by_tail)
            matches = by_tail[keys[-length:]]
        if len(matches) > 1:
            return [path for path in matches if path.endswith(components[-1])] or matches
        differences = (
            (get_split_kind(stated), get_split_kind(actual))
            for stated, actual in zip(components[::-1], matches[0].split("/")[::-1], strict=False)
            if normalize_name(stated) != normalize_name(actual)
        )
        stated_kind, actual_kind = next(differences, (None, None))
        return [] if stated_kind and actual_kind and stated_kind != actual_kind else matches

    def _index_tails(self, name: str) -> dict[tuple[str, ...], list[str]]:
        if name not in self._by_tail:
            by_tail = self._by_tail[name] = defaultdict(list)
            for path in self._by_name[name]:
                keys = tuple(normalize_name(path).split("/"))
                for start in range(1, len(keys)):
                    by_tail[keys[start:]].append(path)
        return self._by_tail[name]


@lru_cache(maxsize=1024)
def get_scene_key(directory: str) -> tuple[str, ...]:
    """Return the key that `images/cam1` and `Labels/cam1` share: the path without its roles."""
    return tuple(n for n in normalize_name(directory).split("/") if n not in ROLE_DIRECTORIES)


def pair_labels(images: Sequence[str], labels: Sequence[str]) -> dict[str, str]:
    """Return the label file of each image that has one.

    A label has its image's stem, in the same directory or in a parallel one. Directories that are
    left with no such pair are then matched by stem, where the match is unique. Beside
    parallel directories only a split's name can match, as other labels may be a model's output.
    """
    # Where two files have one key, that in `labels` wins over one beside the image.
    labels = sorted(labels, key=lambda label: "/labels/" in label.lower())
    pairs: dict[str, str] = {}
    for normalize in (str, normalize_name):
        used = set(pairs.values())
        label_by_key = {
            (get_scene_key(get_parent(label)), normalize(get_stem(label))): label
            for label in labels
            if label not in used
        }
        for image in (image for image in images if label_by_key and image not in pairs):
            scene, name = get_scene_key(get_parent(image)), image.rpartition("/")[2]
            label = label_by_key.get((scene, normalize(name)))  # a.jpg.txt
            if label := label or label_by_key.get((scene, normalize(get_stem(name)))):
                pairs[image] = label
    paired_scenes = {get_scene_key(get_parent(image)) for image in pairs}
    images, labels = (
        [path for path in paths if get_scene_key(get_parent(path)) not in paired_scenes]
        for paths in (images, labels)
    )
    return pairs | _pair_by_stem(images, labels, require_split=bool(pairs))


def _pair_by_stem(
    images: Sequence[str], labels: Sequence[str], require_split: bool
) -> dict[str, str]:
    images_by_stem = {
        stem: group_by(paths, get_parent)
        for stem, paths in group_by(images, lambda path: normalize_name(get_stem(path))).items()
    }
    directories_by_stem = {stem: frozenset(groups) for stem, groups in images_by_stem.items()}
    select_directory = cache(partial(_select_image_directory, require_split))
    claims = defaultdict[str, list[str]](list)
    for label in labels:
        stem = normalize_name(strip_image_suffix(get_stem(label)))
        if directory := select_directory(get_parent(label), directories_by_stem.get(stem, ())):
            for image in images_by_stem[stem][directory]:
                claims[image].append(label)
    return {image: claimants[0] for image, claimants in claims.items() if len(claimants) == 1}


def _select_image_directory(
    require_split: bool, label_directory: str, candidates: Iterable[str]
) -> str | None:
    """Return the one of `candidates` whose path is most like `label_directory`, if unique.

    With `require_split`, the two must differ in how they spell one split, as `val` and `valid` do.
    """
    label_names = set(get_scene_key(label_directory))
    scores = {}
    for directory in candidates:
        image_names = set(get_scene_key(directory))
        label_kinds, image_kinds = (
            set(filter(None, map(get_split_kind, names)))
            for names in (label_names - image_names, image_names - label_names)
        )
        if label_kinds & image_kinds or not (require_split or (label_kinds and image_kinds)):
            scores[directory] = len(label_names & image_names) + len(label_kinds & image_kinds)
    max_score = max(scores.values(), default=0)
    best = [directory for directory, score in scores.items() if score == max_score]
    return best[0] if len(best) == 1 else None
