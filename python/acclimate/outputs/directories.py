"""Output directories: the marker by which readers skip them, and how they are replaced.

The marker of a directory from `write_directory` is a manifest with a digest of each file, so that
a rerun can tell its own files from those that a user has edited.
"""

import fcntl
import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from fnmatch import fnmatch
from pathlib import Path

from acclimate.errors import AcclimateError
from acclimate.files import (
    TEMPORARY_PREFIX,
    PathLike,
    sync_directory,
    translate_write_errors,
    write_bytes,
)
from acclimate.outputs.kinds import OutputKind

_MARKER = ".acclimate-output"
_STAGING = ".acclimate-staging"
_MAX_RUN_DESCRIPTION_BYTES = 16 << 20

# Patterns of the top-level entries that each kind of directory writes.
_ENTRY_PATTERNS = {
    OutputKind.YOLO: ("images", "labels", "data.yaml"),
    OutputKind.VOC: ("JPEGImages", "Annotations"),
    OutputKind.DRAWINGS: ("[!.]*.jpg",),
    OutputKind.NEW_DIRECTORY: ("*",),
    OutputKind.RUN_DIRECTORY: (
        "run.json",
        "*.safetensors",
        "metrics.csv",
        "report.html",
        "pseudo-labels.json",
        "labeller.json",
        "labeller-on-source.json",
        "translated",
        ".*",
    ),
}


@dataclass(frozen=True)
class _Manifest:
    """`digests` lists the valid digests of each file: the old and the new until `is_complete`."""

    kinds: list[str]
    digests: dict[str, list[str]]
    is_complete: bool


_EMPTY_MANIFEST = _Manifest([], {}, is_complete=False)


def is_run_directory(path: Path) -> bool:
    """Return whether `path` holds a run, finished or not, from any version."""
    description = path / "run.json"
    try:
        if not description.is_file() or description.stat().st_size > _MAX_RUN_DESCRIPTION_BYTES:
            return False
        return any(path.glob("*.safetensors")) or {"format", "classes", "config"} <= set(
            json.loads(description.read_bytes())
        )
    except (OSError, ValueError, TypeError, RecursionError):
        return False


def is_output_directory(path: PathLike) -> bool:
    """Return whether acclimate wrote the directory `path`: it has a marker, or holds a run."""
    return os.path.isfile(Path(path, _MARKER)) or is_run_directory(Path(path))


def mark_output_directory(path: PathLike) -> None:
    """Create the directory `path` if needed, and make `is_output_directory(path)` true.

    Raises:
        AcclimateError: The directory or its marker cannot be written.
    """
    with translate_write_errors(path):
        os.makedirs(os.path.realpath(path), exist_ok=True)
        Path(path, _MARKER).touch()


def is_reserved_name(name: str, kind: OutputKind) -> bool:
    """Return whether a directory of `kind` writes a top-level entry called `name`."""
    return any(fnmatch(name, pattern) for pattern in _ENTRY_PATTERNS[kind])


def check_directory_content(path: Path, kind: OutputKind, overwrite: bool) -> list[Path]:
    """Check that writing a `kind` into the existing directory `path` loses nothing.

    Returns:
        The top-level entries that the write deletes.

    Raises:
        AcclimateError: `path` holds foreign or edited files, or an output of another kind.
    """
    entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
    manifest = _read_manifest(path)
    if not entries or (
        kind == OutputKind.RUN_DIRECTORY and manifest is None and is_output_directory(path)
    ):
        return []
    if manifest is None or kind in (OutputKind.NEW_DIRECTORY, OutputKind.RUN_DIRECTORY):
        raise AcclimateError(
            f"{path}: exists and is not an empty directory (it holds {entries[0].name}); "
            "choose another output"
        )
    kinds = [kind, *map(OutputKind, manifest.kinds)]
    replaced = [e for e in entries if any(is_reserved_name(e.name, k) for k in kinds)]
    digests = _compute_digests(path, replaced)
    edits = [name for name, value in digests.items() if value not in manifest.digests.get(name, ())]
    # Deleting a label file or an image is an edit too; deleting a drawing is not.
    if digests and manifest.is_complete and manifest.kinds != [OutputKind.DRAWINGS]:
        edits += [name for name in manifest.digests if name not in digests]
    if edits:
        raise AcclimateError(
            f"{path}: {min(edits)} was edited, added or deleted after this directory was written; "
            "choose another output, or delete the directory"
        )
    if digests and kind not in manifest.kinds and not overwrite:
        raise AcclimateError(
            f"{path}: holds a {manifest.kinds[0]}, not a {kind}; "
            "choose another output, or replace it with --overwrite"
        )
    return replaced


def reserve_directory(path: PathLike) -> None:
    """Create `path` for a later `write_directory`, so that other outputs can be written into it."""
    mark_output_directory(path)
    if _read_manifest(Path(path)) is None:
        _write_manifest(Path(path), _EMPTY_MANIFEST)


@contextmanager
def write_directory(path: PathLike, kind: OutputKind) -> Iterator[Path]:
    """Yield an empty staging directory, whose entries move into `path` if the block succeeds.

    They replace the entries of an earlier output. Other entries stay. A process that is killed at
    any point leaves a directory that `check_outputs` accepts for the same command.

    Args:
        path: The destination, which `check_outputs` has accepted.
        kind: `OutputKind.YOLO`, `VOC` or `DRAWINGS`.

    Raises:
        AcclimateError: The write failed, or a file in `path` was edited since the check.
    """
    path = Path(path)
    staging = path / _STAGING
    reserve_directory(path)
    with translate_write_errors(path), _lock_directory(path):
        # What a killed process left.
        shutil.rmtree(staging, ignore_errors=True)
        for temporary in path.glob(f"{TEMPORARY_PREFIX}*"):
            temporary.unlink()
        try:
            (staging / "new").mkdir(parents=True)
            yield staging / "new"
            _commit_staging(path, kind)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def _lock_directory(path: Path) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise AcclimateError(f"{path}: another command is writing this directory") from None
        except OSError:  # the file system has no locks
            pass
        yield
    finally:
        os.close(descriptor)


def _commit_staging(path: Path, kind: OutputKind) -> None:
    staging = path / _STAGING
    new_entries = sorted((staging / "new").iterdir())
    new_digests = _compute_digests(staging / "new", new_entries, sync=True)
    old_entries = check_directory_content(path, kind, overwrite=True)
    previous = _read_manifest(path) or _EMPTY_MANIFEST
    digests = {name: [digest] for name, digest in new_digests.items()}
    both = previous.digests | {n: [*previous.digests.get(n, ()), *d] for n, d in digests.items()}
    _write_manifest(path, _Manifest([*previous.kinds, kind], both, is_complete=False))
    for entry in old_entries:
        entry.rename(staging / entry.name)
    for entry in new_entries:
        entry.rename(path / entry.name)
    sync_directory(path)
    _write_manifest(path, _Manifest([kind], digests, is_complete=True))


def _compute_digests(root: Path, entries: list[Path], sync: bool = False) -> dict[str, str]:
    """Return each file's SHA-256, or each symlink's target, by its path relative to `root`."""
    digests = {}
    pending = list(entries)
    while pending:
        entry = pending.pop()
        name = entry.relative_to(root).as_posix()
        if entry.is_symlink():
            digests[name] = os.readlink(entry)
        elif entry.is_dir():
            pending += entry.iterdir()
            if sync:
                sync_directory(entry)
        elif not entry.is_file():
            digests[name] = "special file"
        elif entry.name != ".DS_Store":
            with entry.open("rb") as file:
                digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
                if sync:
                    os.fsync(file.fileno())
    return digests


def _read_manifest(path: Path) -> _Manifest | None:
    try:
        return _Manifest(**json.loads((path / _MARKER).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def _write_manifest(path: Path, manifest: _Manifest) -> None:
    write_bytes(path / _MARKER, json.dumps(asdict(manifest)).encode())
