"""Match two lists of image names that may differ in their root directory or Unicode form."""

from collections import defaultdict
from collections.abc import Sequence
from urllib.parse import unquote

from acclimate.data.matching import split_components
from acclimate.data.tree import normalize_name
from acclimate.errors import AcclimateError


def match_image_names(
    names: Sequence[str], candidates: Sequence[str], origin: str
) -> dict[int, int]:
    """Match each of `names` with at most one of `candidates`.

    Equal names match first. The others match if they are equal, or one is a path suffix of the
    other, whatever their Unicode form, case, whitespace and URL encoding: macOS stores decomposed
    names, and tools name images from different roots.

    Args:
        names: Image paths.
        candidates: Image paths.
        origin: The source of `candidates`, for the error message.

    Returns:
        The index in `candidates` for each index in `names` that has a match.

    Raises:
        AcclimateError: A name has several matches.
    """
    unmatched = {candidate: index for index, candidate in enumerate(candidates)}
    matches = {index: unmatched.pop(name) for index, name in enumerate(names) if name in unmatched}
    if len(matches) == len(names):
        return matches

    by_name, by_suffix = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
    for candidate, index in unmatched.items():
        suffixes = _list_path_suffixes(candidate)
        by_name[suffixes[0]].append(index)
        for suffix in suffixes[1:]:
            by_suffix[suffix].append(index)
    pending = {i: _list_path_suffixes(name) for i, name in enumerate(names) if i not in matches}
    for index, suffixes in pending.items():
        if len(by_name.get(suffixes[0], ())) == 1:
            matches[index] = by_name.pop(suffixes[0])[0]

    exact, claimed = set(matches.values()), set[int]()
    for index, suffixes in pending.items():
        if index in matches:
            continue
        indices = [i for i in by_suffix.get(suffixes[0], ()) if i not in exact]
        indices = indices or next((by_name[s] for s in suffixes if s in by_name), [])
        if len(indices) > 1:  # Names that differ only in case are different files.
            file_name = names[index].rpartition("/")[2]
            indices = [i for i in indices if candidates[i].endswith(file_name)] or indices
        if len(indices) > 1 or claimed.intersection(indices):
            raise AcclimateError(
                f"{origin}: the image name {names[index]} is ambiguous: several directories hold it"
            )
        if indices:
            matches[index] = indices[0]
            claimed.add(indices[0])
    return matches


def _list_path_suffixes(name: str) -> list[str]:
    """Return the keys of `a/b/c.jpg`, `b/c.jpg` and `c.jpg` for the first."""
    parts = split_components(" ".join(normalize_name(unquote(name)).split())) or [""]
    return ["/".join(parts[start:]) for start in range(len(parts))]
