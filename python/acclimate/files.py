"""Atomic file writes: a reader sees the old content or the new, never a part of either."""

import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from acclimate.errors import AcclimateError

PathLike = str | os.PathLike[str]

TEMPORARY_PREFIX = ".acclimate-tmp-"


def resolve_path(path: PathLike) -> Path:
    """Return the absolute `path` with every symlink followed. It need not exist."""
    return Path(os.path.realpath(path))


def stat_destination(path: PathLike) -> os.stat_result | None:
    """Return the status of the regular file at `path`, or None if nothing is there.

    Raises:
        AcclimateError: `path` is a directory, device, pipe or socket.
        OSError: `path` cannot be resolved.
    """
    try:
        # The kernel follows a link to an unnamed pipe; only `resolve_path` follows absent/../x.
        status = os.stat(path if os.path.exists(path) else resolve_path(path))
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(status.st_mode):
        raise AcclimateError(
            f"{path}: the output must be a plain file, not a directory, device or pipe"
        )
    return status


@contextmanager
def translate_write_errors(path: PathLike) -> Iterator[None]:
    """Re-raise an OSError from the block as an AcclimateError that names `path`."""
    try:
        yield
    except OSError as error:
        raise AcclimateError(f"{path}: cannot write: {error.strerror or error}") from error


def sync_directory(directory: Path) -> None:
    """Flush the entries of `directory` to disk, where its file system supports that."""
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def write_atomically(path: PathLike) -> Iterator[Path]:
    """Yield an empty temporary file, which is renamed to `path` if the block succeeds.

    Missing parent directories are created. A symlink is written through. An existing file keeps
    its mode and, where permitted, its owner; a new file gets the umask's mode.

    Args:
        path: The destination. The temporary file has the same suffix.

    Raises:
        AcclimateError: `path` is not a regular file, or the write failed. `path` is unchanged.
    """
    with translate_write_errors(path):
        destination = resolve_path(path)
        previous = stat_destination(path)
        destination.parent.mkdir(parents=True, exist_ok=True)
        temporary = destination.with_name(TEMPORARY_PREFIX + uuid.uuid4().hex + Path(path).suffix)
        try:
            temporary.touch(0o600 if previous else 0o666, exist_ok=False)
            # Read now: some libraries replace the temporary file with one of mode 0600.
            mode = stat.S_IMODE((previous or temporary.stat()).st_mode)
            yield temporary
            with temporary.open("rb+") as file:
                _set_permissions(temporary, mode, previous)
                os.fsync(file.fileno())
            temporary.replace(destination)
        finally:
            temporary.unlink(missing_ok=True)
        sync_directory(destination.parent)


def _set_permissions(path: Path, mode: int, previous: os.stat_result | None) -> None:
    # An unprivileged process may set the group but not the user, and FAT stores no permissions.
    if previous:
        for user_id, group_id in ((-1, previous.st_gid), (previous.st_uid, -1)):
            with suppress(OSError):
                os.chown(path, user_id, group_id)
    with suppress(OSError):
        path.chmod(mode)


def write_bytes(path: PathLike, content: bytes) -> None:
    """Write `content` to `path`, with the guarantees and errors of `write_atomically`."""
    with write_atomically(path) as temporary:
        temporary.write_bytes(content)
