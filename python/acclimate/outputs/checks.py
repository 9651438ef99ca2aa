"""Check a command's outputs against its inputs, each other and the files that exist."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import TYPE_CHECKING

from acclimate.errors import AcclimateError
from acclimate.files import PathLike, resolve_path, stat_destination, translate_write_errors
from acclimate.outputs.directories import (
    check_directory_content,
    is_reserved_name,
    is_run_directory,
)
from acclimate.outputs.kinds import OutputKind, is_earlier_output

if TYPE_CHECKING:
    from acclimate.data import Dataset

type Input = PathLike | Dataset


@dataclass(frozen=True)
class Output:
    """A file or directory of `kind` that a command will write. A `path` of None is skipped."""

    path: PathLike | None
    kind: OutputKind


def check_outputs(
    outputs: Iterable[Output], inputs: Iterable[Input | None], *, overwrite: bool = False
) -> None:
    """Reject a command that would lose data or could not write. Nothing is created or changed.

    An output may replace an empty file or an earlier output of its kind. It never replaces an
    input, a label file of the input images, a run's file, or foreign or edited files in a
    directory.

    Args:
        outputs: Everything that the command will write. A run directory stands for its files.
        inputs: Everything that it reads: paths of files and run directories, and `Dataset`s, which
            stand for their images and annotation files. None is skipped.
        overwrite: Allow replacing a file of another kind.

    Raises:
        AcclimateError: An output is rejected. The message names it and the cause.
    """
    requested = [(Path(o.path), OutputKind(o.kind)) for o in outputs if o.path is not None]
    sources = [source for source in inputs if source is not None]
    for (path, kind), (other_path, other_kind) in permutations(requested, 2):
        if _is_written_by(resolve_path(other_path), resolve_path(path), kind):
            raise AcclimateError(
                f"{other_path}: the {other_kind} collides with the {kind} {path}; "
                "give each output its own path"
            )
    for path, kind in requested:
        with translate_write_errors(path):
            if kind.is_directory:
                _check_directory(path, kind, sources, overwrite)
            else:
                _check_file(path, kind, sources, overwrite)


def _is_written_by(path: Path, output_path: Path, kind: OutputKind) -> bool:
    """Return whether writing a `kind` to `output_path` claims `path`. Both are resolved."""
    if not path.is_relative_to(output_path):
        return False
    parts = path.relative_to(output_path).parts
    return not parts or not kind.is_directory or is_reserved_name(parts[0], kind)


def _check_file(path: Path, kind: OutputKind, inputs: Sequence[Input], overwrite: bool) -> None:
    status = stat_destination(path)
    is_foreign = status is not None and not is_earlier_output(path, kind)
    if status:
        for input_path in _list_input_paths(inputs, include_unread=is_foreign):
            if _is_same_file(input_path, status):
                raise _make_input_error(path, input_path)
    _check_outside_runs(path, is_foreign)
    if is_foreign:
        _check_not_labels(path, inputs)
    if is_foreign and path.stat().st_size and not overwrite:
        raise AcclimateError(
            f"{path}: exists and is not an unedited {kind} from acclimate; "
            "choose another output, or replace it with --overwrite"
        )
    _check_writable(path, resolve_path(path).parent)


def _check_directory(
    path: Path, kind: OutputKind, inputs: Sequence[Input], overwrite: bool
) -> None:
    _check_outside_runs(path, is_foreign=False)
    destination = resolve_path(path)
    if destination.is_dir():
        for input_path in _list_input_paths(inputs, include_unread=False):
            if any(_is_written_by(p, destination, kind) for p in _get_locations(input_path)):
                raise _make_input_error(path, input_path)
        check_directory_content(path, kind, overwrite)
    _check_writable(path, destination)


def _list_input_paths(inputs: Sequence[Input], include_unread: bool) -> Iterator[Path]:
    """The `files` of bare images are unread: they are only named like label files."""
    for source in inputs:
        if isinstance(source, str | os.PathLike):
            yield (path := Path(source))
            if is_run_directory(path):
                run_kind = OutputKind.RUN_DIRECTORY
                yield from (e for e in path.iterdir() if is_reserved_name(e.name, run_kind))
        else:
            if include_unread or source.format != "images":
                yield from source.files
            yield from (sample.path for sample in source.samples)


def _is_same_file(path: Path, status: os.stat_result) -> bool:
    try:
        return os.path.samestat(path.stat(), status)
    except OSError:
        return False


def _get_locations(path: Path) -> set[Path]:
    """Return where `path` resolves to and, if it is a symlink, where the link itself is."""
    if path.is_symlink():
        return {resolve_path(path), resolve_path(path.parent) / path.name}
    return {resolve_path(path)}


def _make_input_error(path: Path, input_path: Path) -> AcclimateError:
    return AcclimateError(
        f"{path}: the output would replace the input {input_path}; choose another output"
    )


def _check_outside_runs(path: Path, is_foreign: bool) -> None:
    """Reject a name that a run reserves, and a foreign file directly in a run directory."""
    for location in _get_locations(path):
        for run in filter(is_run_directory, location.parents):
            if _is_written_by(location, run, OutputKind.RUN_DIRECTORY) or (
                is_foreign and run == location.parent
            ):
                raise AcclimateError(f"{path}: belongs to the run {run}; choose another output")


def _check_not_labels(path: Path, inputs: Sequence[Input]) -> None:
    from acclimate.data.label_files import is_label_file  # the readers import this package

    for dataset in (source for source in inputs if not isinstance(source, str | os.PathLike)):
        if any(is_label_file(location, dataset) for location in _get_locations(path)):
            raise AcclimateError(
                f"{path}: the output would replace a label file of {dataset.origin}; "
                "choose another output"
            )


def _check_writable(path: Path, directory: Path) -> None:
    ancestor = next(p for p in (directory, *directory.parents) if os.path.lexists(p))
    if not ancestor.is_dir():
        raise AcclimateError(f"{path}: cannot write: {ancestor} is not a directory")
    if not os.access(ancestor, os.W_OK | os.X_OK):
        raise AcclimateError(f"{path}: cannot write: the directory {ancestor} is not writable")
