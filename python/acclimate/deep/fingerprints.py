"""Digests of a run's inputs, by which a repeated command is told from a different one."""

import hashlib
import inspect
import json
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from acclimate.data import Dataset, Sample
from acclimate.deep.config import Config
from acclimate.deep.difficulty_scores import read_difficulty_scores
from acclimate.deep.measures import UserMeasure
from acclimate.deep.runs import encode_weights
from acclimate.references import get_reference_file, resolve_function

_DIGEST_LENGTH = 16


def fingerprint_dataset(dataset: Dataset, format_version: int) -> str:
    """Digest the images' names, content, labels and pixel ranges. Their directory may move.

    Format 1 takes an image's byte count for its content.
    """

    def describe_sample(sample: Sample) -> list[Any]:
        content = sample.path.stat().st_size if format_version == 1 else _hash_file(sample.path)
        labels = sample.boxes.tolist(), sample.labels.tolist(), sample.ignored.tolist()
        return [sample.name, content, labels, *map(float, sample.pixel_range or ())]

    return _hash_records(map(describe_sample, dataset.samples))


def fingerprint_weights(network: nn.Module) -> str:
    """Digest the state dict of `network`."""
    return hashlib.sha256(encode_weights(network)).hexdigest()[:_DIGEST_LENGTH]


def fingerprint_difficulty(config: Config, function: UserMeasure | None) -> dict[str, str]:
    """Digest, by input name, the user's code or scores that rank the target. It may be empty."""
    name = config.curriculum.difficulty
    if function is None and ":" in name:
        if (path := get_reference_file(name)) and path.is_file():
            return {"difficulty function": _hash_records([_hash_file(path)])}
        function = resolve_function(name)
    if function is not None:
        return {"difficulty function": _hash_records(_get_source_code(function))}
    if name == "regressor":
        samples, scores = read_difficulty_scores(config)
        rows = zip((_hash_file(sample.path) for sample in samples), scores, strict=True)
        return {"difficulty scores": _hash_records(rows)}
    return {}


def _get_source_code(function: Any) -> list[str]:
    """Return the source of `function` and of its module, or as much as Python can find.

    The main script is left out: it holds the call to `adapt`, and is edited between attempts.
    """
    while isinstance(function, partial):
        function = function.func
    definition = function if inspect.isroutine(function) else type(function)
    sources = []
    with suppress(OSError, TypeError):
        sources.append(inspect.getsource(definition))
        if definition.__module__ != "__main__":
            sources.append(_hash_file(Path(inspect.getfile(definition))))
    return sources


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _hash_records(records: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for record in records:
        digest.update(json.dumps(record).encode())
    return digest.hexdigest()[:_DIGEST_LENGTH]
