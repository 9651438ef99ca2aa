"""A run directory: `run.json` (classes and config), `model.safetensors` and `metrics.csv`."""

import csv
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from acclimate.deep.config import Config
from acclimate.errors import AcclimateError
from acclimate.files import TEMPORARY_PREFIX, resolve_path, translate_write_errors, write_bytes
from acclimate.outputs import Output, OutputKind, check_outputs

# Format 1 fingerprints an image by its byte count, and has no fitted `[model]` settings.
FORMAT_VERSION = 2
DESCRIPTION, WEIGHTS, METRICS = "run.json", "model.safetensors", "metrics.csv"
LABELLER, LABELLER_PROBE = "labeller.json", "labeller-on-source.json"
PSEUDO_LABELS, TRANSLATED, REPORT = "pseudo-labels.json", "translated", "report.html"
LOCK = ".lock"
# The run directory of `translate`, hidden inside the data set that it writes.
TRANSLATION_STATE = ".translation"

# They change no result, so a run may be resumed with other values.
_FREE_SETTINGS = ("training.loader_workers", "training.checkpoint_every")

# For each name, its value at each step.
Series = dict[str, dict[int, float]]


@dataclass(frozen=True)
class Description:
    """What a run is. `inputs` holds a fingerprint of each thing that it learns from."""

    classes: tuple[str, ...]
    config: Config
    inputs: Mapping[str, str]
    format_version: int = FORMAT_VERSION

    def get_identity(self) -> dict[str, Any]:
        """Return, by name, every value that must be equal for the run to resume."""
        return {"classes": self.classes, **dict(_flatten(self.config.model_dump())), **self.inputs}


def _flatten(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        elif prefix + name not in _FREE_SETTINGS:
            yield prefix + name, value


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create `directory`, and hold a lock on it that the kernel releases if the process dies.

    Directories that this created are removed again if the block leaves them empty.

    Raises:
        AcclimateError: Another command holds the lock, or `directory` is not writable.
    """
    resolved = resolve_path(directory)
    created = list(takewhile(lambda path: not path.exists(), (resolved, *resolved.parents)))
    lock = FileLock(resolved / LOCK, blocking=False)
    with translate_write_errors(directory):
        resolved.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise AcclimateError(
                f"{directory}: in use by another command that is still running; "
                "wait for it or stop it, or choose another output directory"
            ) from None
    try:
        yield
    finally:
        (resolved / LOCK).unlink(missing_ok=True)
        lock.release()
        with suppress(OSError):
            for path in created:
                path.rmdir()


def open_run(run: Path, expected: Description) -> None:
    """Start a run in an empty directory, or accept a directory that holds the `expected` run."""
    stored = find_description(run)
    if stored is None:
        check_outputs([Output(run, OutputKind.NEW_DIRECTORY)], [])
        description = {
            "format": expected.format_version,
            "classes": expected.classes,
            "config": expected.config.model_dump(),
            "inputs": expected.inputs,
        }
        write_bytes(run / DESCRIPTION, json.dumps(description, indent=2).encode())
        return
    old, new = stored.get_identity(), expected.get_identity()
    if changes := [name for name in old | new if old.get(name) != new.get(name)]:
        raise AcclimateError(
            f"{run}: holds a run that differs in {', '.join(changes)}; "
            "repeat its command to resume it, or choose another output directory"
        )


def remove_temporary_files(directory: Path) -> None:
    """Delete the partial writes of a killed job. The caller holds the lock on `directory`."""
    # The second pattern is that of safetensors' own temporary files.
    for pattern in (f"{TEMPORARY_PREFIX}*", ".tmp??????"):
        for path in directory.glob(pattern):
            path.unlink(missing_ok=True)


def is_finished(run: Path) -> bool:
    return (run / WEIGHTS).is_file()


def rewind_metrics(run: Path, size: int) -> None:
    """Drop the rows after the first `size` bytes, which are about to be written again."""
    with translate_write_errors(run / METRICS), (run / METRICS).open("ab") as file:
        if not file.truncate(min(size, file.tell())):
            file.write(b"stage,step,name,value\n")


def record(run: Path, stage: str, step: int, values: Mapping[str, float]) -> None:
    path = run / METRICS
    with translate_write_errors(path), path.open("a", newline="", encoding="utf-8") as file:
        rows = ((stage, step, name, f"{value:.6g}") for name, value in values.items())
        csv.writer(file, lineterminator="\n").writerows(rows)


def read_metrics(run: Path) -> dict[str, Series]:
    """By stage. The warm-up and the curriculum count as one, "Detector"."""
    stages: dict[str, Series] = defaultdict(lambda: defaultdict(dict))
    with (run / METRICS).open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            stage = (
                "Detector" if row["stage"].startswith(("Warm-up", "Curriculum")) else row["stage"]
            )
            stages[stage][row["name"]][int(row["step"])] = float(row["value"])
    return stages


def encode_weights(network: nn.Module) -> bytes:
    # Copies, as safetensors rejects weights that a network ties together.
    weights = network.state_dict().items()
    return save({name: tensor.cpu().contiguous().clone() for name, tensor in weights})


def save_weights(run: Path, network: nn.Module) -> None:
    write_bytes(run / WEIGHTS, encode_weights(network))


def find_description(run: Path) -> Description | None:
    """Return the description of the run in `run`, or None if none was started there."""
    return read_description(run) if (run / DESCRIPTION).is_file() else None


def read_description(run: Path) -> Description:
    path = run / DESCRIPTION
    if not path.is_file():
        raise AcclimateError(f"{run}: not a run directory: it has no {DESCRIPTION}")
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] not in range(1, FORMAT_VERSION + 1):
            raise ValueError(f"format {stored['format']} needs a newer acclimate")
        config = Config.model_validate(stored["config"])
        inputs = dict(stored.get("inputs", {}))
        return Description(tuple(stored["classes"]), config, inputs, stored["format"])
    except (ValueError, KeyError, TypeError) as error:
        raise AcclimateError(f"{path}: cannot read the run: {error}") from error


def load_weights(run: Path, network: nn.Module) -> None:
    path = run / WEIGHTS
    if not path.is_file():
        raise AcclimateError(f"{run}: the run did not finish; repeat its command to resume it")
    try:
        network.load_state_dict(load_file(path))
    except SafetensorError as error:
        raise AcclimateError(f"{path}: corrupt weights: {error}") from error
    except RuntimeError as error:
        raise AcclimateError(f"{path}: not the network that {DESCRIPTION} describes") from error
