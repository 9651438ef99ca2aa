"""Output directories: reruns, kills and users' edits."""

import os
import shutil
from pathlib import Path

import pytest

from acclimate import AcclimateError
from acclimate.outputs import (
    Output,
    OutputKind,
    check_outputs,
    is_output_directory,
    mark_output_directory,
    write_directory,
)

STORED_RUNS = Path(__file__).parents[1] / "stored/run-format-1"
OLD = {"labels/a.txt": "old a", "labels/b.txt": "old b", "data.yaml": "old"}
NEW = {"labels/a.txt": "new a", "labels/c.txt": "new c", "data.yaml": "new"}


def write_output(path, files, kind=OutputKind.YOLO, overwrite=False, on_staged=lambda: None):
    check_outputs([Output(path, kind)], [], overwrite=overwrite)
    with write_directory(path, kind) as staging:
        for name, text in files.items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(text)
        on_staged()


def read_files(path):
    files = (file for file in path.rglob("*") if file.is_file())
    return {
        file.relative_to(path).as_posix(): file.read_text()
        for file in files
        if file.name != ".acclimate-output"
    }


def test_rerun_replaces_its_own_files_and_keeps_others(tmp_path):
    write_output(tmp_path, OLD)
    (tmp_path / "notes.txt").write_text("notes")
    (tmp_path / "labels/.DS_Store").touch()
    write_output(tmp_path, NEW)
    assert read_files(tmp_path) == NEW | {"notes.txt": "notes"}


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels/a.txt", "fixed"),
        ("labels/z.txt", "added"),
        ("labels/b.txt", None),
        ("data.yaml", ""),
    ],
)
def test_edited_labels_are_never_replaced(tmp_path, name, text, overwrite):
    write_output(tmp_path, OLD)
    if text is None:
        (tmp_path / name).unlink()
    else:
        (tmp_path / name).write_text(text)
    expected = read_files(tmp_path)
    with pytest.raises(AcclimateError, match=f"{name} was edited"):
        write_output(tmp_path, NEW, overwrite=overwrite)
    assert read_files(tmp_path) == expected


def test_label_edited_while_the_command_runs_is_kept(tmp_path):
    write_output(tmp_path, OLD)
    with pytest.raises(AcclimateError, match="was edited"):
        write_output(tmp_path, NEW, on_staged=lambda: (tmp_path / "labels/a.txt").write_text("x"))
    assert read_files(tmp_path) == OLD | {"labels/a.txt": "x"}


def test_deleted_drawing_does_not_block_the_rerun(tmp_path):
    drawings = {"a.jpg": "a", "b.jpg": "b"}
    write_output(tmp_path, drawings, OutputKind.DRAWINGS)
    (tmp_path / "a.jpg").unlink()
    write_output(tmp_path, drawings, OutputKind.DRAWINGS)
    assert read_files(tmp_path) == drawings


def test_output_of_another_kind_needs_overwrite(tmp_path):
    write_output(tmp_path, OLD)
    voc_files = {"Annotations/a.xml": "a"}
    with pytest.raises(AcclimateError, match=r"holds a YOLO data set.*--overwrite"):
        write_output(tmp_path, voc_files, OutputKind.VOC)
    write_output(tmp_path, voc_files, OutputKind.VOC, overwrite=True)
    assert read_files(tmp_path) == voc_files


@pytest.mark.parametrize("has_earlier_output", [False, True])
def test_kill_at_any_rename_does_not_block_the_rerun(tmp_path, monkeypatch, has_earlier_output):
    path, snapshots = tmp_path / "out", []
    if has_earlier_output:
        write_output(path, OLD)

    def snapshot_before(rename):
        def snapshot_and_rename(source, destination):
            snapshots.append(shutil.copytree(path, tmp_path / f"killed-{len(snapshots)}"))
            rename(source, destination)

        return snapshot_and_rename

    with monkeypatch.context() as patch:
        patch.setattr(os, "rename", snapshot_before(os.rename))
        patch.setattr(os, "replace", snapshot_before(os.replace))
        write_output(path, NEW)
    assert len(snapshots) >= 4
    for snapshot in snapshots:
        write_output(snapshot, OLD)
        assert read_files(snapshot) == OLD


def test_second_command_in_one_directory_is_rejected(tmp_path):
    def run_second_command():
        with pytest.raises(AcclimateError, match="another command"):
            write_output(tmp_path, OLD)

    write_output(tmp_path, NEW, on_staged=run_second_command)
    assert read_files(tmp_path) == NEW


def test_marked_directories_and_released_runs_are_output_directories(tmp_path):
    (tmp_path / "run.json").write_text('{"experiment": "of another tool"}')
    mark_output_directory(tmp_path / "a/b")
    assert is_output_directory(tmp_path / "a/b")
    assert not is_output_directory(tmp_path / "a")
    assert not is_output_directory(tmp_path)
    assert {path.name for path in STORED_RUNS.iterdir() if is_output_directory(path)} == {
        "finished",
        "interrupted-adaptation",
        "interrupted-training",
    }
