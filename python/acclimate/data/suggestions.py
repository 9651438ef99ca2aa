"""Suggest the `--map` options that would match a data set's classes with a model's."""

import difflib
import shlex
from collections.abc import Mapping, Sequence

_SYNONYMS = (
    {"person", "pedestrian", "people", "human", "pedestrians"},
    {"car", "vehicle", "automobile", "van"},
    {"bicycle", "bike", "cyclist"},
    {"motorcycle", "motorbike", "motor"},
    {"airplane", "aeroplane", "plane"},
    {"couch", "sofa"},
    {"tv", "tvmonitor"},
)
_MAX_SUGGESTIONS = 5


def suggest_renames(
    names: Sequence[str], model_classes: Sequence[str], unmatched_classes: Sequence[str]
) -> str:
    """Return options such as `--map pedestrian=person`, for a message.

    Args:
        names: The data set's classes that the model lacks.
        model_classes: All of the model's classes.
        unmatched_classes: Those of them that the data set lacks.
    """
    fallback = unmatched_classes[0] if len(unmatched_classes) == 1 else "CLASS"
    renames = find_renames(names, [*unmatched_classes, *model_classes])
    return format_renames(renames or {names[0]: fallback})


def find_renames(names: Sequence[str], classes: Sequence[str]) -> dict[str, str]:
    """Return the synonym or similar spelling among `classes` for each of `names` that has one."""
    by_key = {name.casefold(): name for name in classes}
    renames = {}
    for name in names[:100]:
        key = name.casefold()
        synonyms = [k for group in _SYNONYMS if key in group for k in by_key if k in group]
        if matches := synonyms or difflib.get_close_matches(key, by_key, 1, 0.75):
            renames[name] = by_key[matches[0]]
    return renames


def format_renames(renames: Mapping[str, str]) -> str:
    """Return the first few `renames` as `--map` options, quoted for a shell."""
    pairs = list(renames.items())[:_MAX_SUGGESTIONS]
    return " ".join(f"--map {shlex.quote(f'{old}={new}')}" for old, new in pairs)
