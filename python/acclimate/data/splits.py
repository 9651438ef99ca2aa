"""Split names: what each one stands for, and which one an option or training selects."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from acclimate.errors import AcclimateError

ALL_SPLITS = "all"
HELD_OUT_KINDS = ("val", "test")

_KINDS = {
    word: kind
    for kind, words in {
        "train": "train training trainset",
        "val": "val valid validation validate valset minival dev eval evaluation",
        "test": "test testing testset testdev holdout",
        "trainval": "trainval",
    }.items()
    for word in words.split()
}


@lru_cache(maxsize=4096)
def get_split_kind(name: str) -> str | None:
    """Return "train", "val", "test" or "trainval" for a name such as `obj_valid_data`, or None."""
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+", name)
    kinds = [_KINDS[word] for word in map(str.lower, words) if word in _KINDS]
    return "trainval" if {"train", "val"} <= set(kinds) else next(iter(kinds), None)


def find_split_name(components: Iterable[str]) -> str | None:
    """Return the split that the relative path `components` name: a plain `val` before `val_a`."""
    names = [name for name in components if get_split_kind(name)]
    return next((name for name in names if name.lower() in _KINDS), names[0] if names else None)


def match_split(origin: str, requested: str, splits: Collection[str]) -> str | None:
    """Return the one of `splits` that `requested` names, or None for `all`.

    Raises:
        AcclimateError: No split matches, or several do.
    """
    key, kind = requested.lower(), _KINDS.get(requested.lower())
    for matches in (
        [name for name in splits if name == requested],
        [name for name in splits if name.lower() == key],
        [None] if key == ALL_SPLITS else [],
        [name for name in splits if kind and _KINDS.get(name.lower()) == kind],
        [name for name in splits if kind and get_split_kind(name) == kind],
        [name for name in splits if name.lower().startswith(key)],
    ):
        if len(matches) == 1:
            return matches[0]
    available = f"its splits are {', '.join(splits)}" if splits else "it has none"
    raise AcclimateError(f"{origin}: no split named {requested!r}; {available}")


def select_training_split(origin: str, splits: Collection[str]) -> str | None:
    """Return the split to train on, or None if the data set has no splits.

    Raises:
        AcclimateError: No split, or more than one, is named for training.
    """
    matches = (
        [name for name in splits if _KINDS.get(name.lower()) == "train"]
        or [name for name in splits if get_split_kind(name) == "train"]
        or [name for name in splits if get_split_kind(name) == "trainval"]
        or [name for name in splits if len(splits) == 1 and not get_split_kind(name)]
    )
    # In `source` and `target-train`, the second is not the train split of the whole.
    is_unclear = len(splits) > 1 and not all(map(get_split_kind, splits))
    if is_unclear and not any(name.lower().startswith("train") for name in matches):
        matches = list(splits) if matches else []
    if splits and len(matches) != 1:
        cause = "several possible train splits" if matches else "no train split"
        raise make_training_split_error(origin, splits, cause)
    return matches[0] if matches else None


def make_training_split_error(origin: str, splits: Collection[str], cause: str) -> AcclimateError:
    """Return the error that asks which of `splits` to train on."""
    return AcclimateError(
        f"{origin}: it has {cause}; choose one of its splits with --split: "
        f"{', '.join(splits)}, or {ALL_SPLITS}"
    )
