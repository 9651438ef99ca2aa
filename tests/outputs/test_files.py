"""Atomic writes."""

import os
import resource
import stat

import pytest

from acclimate import AcclimateError
from acclimate.files import write_atomically, write_bytes


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def interrupt_write(path):
    with write_atomically(path) as temporary:
        temporary.write_bytes(b"half")
        raise KeyboardInterrupt


def test_interrupted_write_leaves_only_the_old_file(tmp_path):
    write_bytes(tmp_path / "model", b"old")
    with pytest.raises(KeyboardInterrupt):
        interrupt_write(tmp_path / "model")
    assert read_directory(tmp_path) == {"model": b"old"}


def test_failed_write_names_the_destination_and_keeps_the_old_file(tmp_path):
    write_bytes(tmp_path / "model", b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(AcclimateError) as error:
            write_bytes(tmp_path / "model", bytes(2000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert str(error.value) == f"{tmp_path / 'model'}: cannot write: File too large"
    assert read_directory(tmp_path) == {"model": b"old"}


@pytest.mark.parametrize("target_exists", [True, False])
def test_symlink_is_written_through(tmp_path, target_exists):
    target, link = tmp_path / "store/target", tmp_path / "link"
    if target_exists:
        write_bytes(target, b"old")
    link.symlink_to("store/target")
    write_bytes(link, b"new")
    assert link.is_symlink()
    assert read_directory(target.parent) == {"target": b"new"}


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_mode_is_kept_and_content_is_never_more_readable(tmp_path, mode):
    path = tmp_path / "model"
    path.touch()
    path.chmod(mode)
    with write_atomically(path) as temporary:
        assert not get_mode(temporary) & 0o077
    assert get_mode(path) == mode


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to another user")
def test_owner_is_kept(tmp_path):
    path = tmp_path / "model"
    path.touch()
    os.chown(path, 1234, 5678)
    write_bytes(path, b"new")
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_new_file_gets_the_umask_mode_when_a_library_makes_it_private(tmp_path):
    previous_umask = os.umask(0o027)
    try:
        with write_atomically(tmp_path / "model") as temporary:
            temporary.unlink()
            temporary.touch(0o600)
    finally:
        os.umask(previous_umask)
    assert get_mode(tmp_path / "model") == 0o640


def test_file_is_synced_before_the_rename_and_directory_after_it(tmp_path, monkeypatch):
    path, synced = tmp_path / "model", []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, path.exists())))
    write_bytes(path, b"new")
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


@pytest.mark.parametrize("name", ["pipe", "link", "."])
def test_pipe_or_directory_is_never_renamed_over(tmp_path, name):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("pipe")
    with pytest.raises(AcclimateError, match="plain file"):
        write_bytes(tmp_path / name, b"new")
    assert sorted(os.listdir(tmp_path)) == ["link", "pipe"]
    assert (tmp_path / "link").is_fifo()
