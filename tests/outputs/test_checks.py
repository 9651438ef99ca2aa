"""The rules of `check_outputs`."""

import json
import os
import shutil
from pathlib import Path

import pytest
from PIL import Image

from acclimate import AcclimateError, read_dataset
from acclimate.data import read_detections
from acclimate.data.writing import write_detections
from acclimate.outputs import Output, OutputKind, check_outputs, mark_output_directory
from helpers import coco, write_folder

STORED = Path(__file__).parents[1] / "stored"
RELEASED_FILES = {
    OutputKind.DETECTIONS: STORED / "outputs-0.1.0/detections.json",
    OutputKind.RANKING: STORED / "outputs-0.1.0/ranking.csv",
    OutputKind.CONTACT_SHEET: STORED / "outputs-0.1.0/sheet.jpg",
    OutputKind.REPORT: STORED / "outputs-0.1.0/report.html",
    OutputKind.FOREST: STORED / "format-1/rings.forest",
    OutputKind.KIT: STORED / "format-1/rings.kit",
}


@pytest.fixture(autouse=True)
def _work_in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check_output(path, kind=OutputKind.DETECTIONS, inputs=(), overwrite=False):
    check_outputs([Output(path, kind)], inputs, overwrite=overwrite)


def copy_run(name):
    return Path(shutil.copytree(STORED / "run-format-1" / name, "run"))


@pytest.mark.parametrize("kind", RELEASED_FILES)
def test_released_file_is_replaced_only_by_its_own_kind(kind):
    for existing_kind, source in RELEASED_FILES.items():
        shutil.copyfile(source, "out")
        if existing_kind is kind:
            check_output("out", kind)
        else:
            with pytest.raises(AcclimateError, match=r"^out: exists.*--overwrite"):
                check_output("out", kind)
        check_output("out", kind, overwrite=True)


@pytest.mark.parametrize("kind", [kind for kind in OutputKind if not kind.is_directory])
@pytest.mark.parametrize(
    "content",
    [b"\n", b"notes", b"[1, 2]", b'{"info": 1}', pytest.param(b"[" * 200_000, id="nested")],
)
def test_foreign_file_needs_overwrite(kind, content):
    Path("out").write_bytes(content)
    with pytest.raises(AcclimateError, match="--overwrite"):
        check_output("out", kind)


def test_white_image_with_the_width_of_a_sheet_is_not_a_sheet():
    Image.new("RGB", (800, 600), "white").save("out.jpg")
    with pytest.raises(AcclimateError, match="--overwrite"):
        check_output("out.jpg", OutputKind.CONTACT_SHEET)


EDITS = {
    "remove scores": lambda boxes: [box.pop("score") for box in boxes],
    "remove one score": lambda boxes: boxes[0].pop("score"),
    "add attributes": lambda boxes: boxes[0].update(attributes={"occluded": False}),
    "delete the first": lambda boxes: boxes.pop(0),
    "resize": lambda boxes: boxes[0].update(bbox=[1, 2, 3, 4]),
    "mark as crowd": lambda boxes: boxes[0].update(iscrowd=1),
}
EDITS_THAT_NEED_A_CHECKSUM = {
    "delete the last": lambda boxes: boxes.pop(),
    "change a class": lambda boxes: boxes[0].update(category_id=1),
}


@pytest.mark.parametrize(
    ("is_released", "edit"),
    [(True, name) for name in EDITS] + [(False, n) for n in EDITS | EDITS_THAT_NEED_A_CHECKSUM],
)
def test_edited_pre_labels_are_not_a_detections_file(is_released, edit):
    path = Path(shutil.copyfile(RELEASED_FILES[OutputKind.DETECTIONS], "d.json"))
    if not is_released:
        write_detections(read_detections(path), path)
    check_output(path)
    document = json.loads(path.read_text())
    (EDITS | EDITS_THAT_NEED_A_CHECKSUM)[edit](document["annotations"])
    path.write_text(json.dumps(document))
    with pytest.raises(AcclimateError, match="--overwrite"):
        check_output(path)


@pytest.mark.parametrize("alias", ["m.forest", "sub/../m.forest", "symlink", "hard", "here/hard"])
def test_input_is_never_replaced(tmp_path, alias):
    shutil.copyfile(RELEASED_FILES[OutputKind.FOREST], "m.forest")
    os.mkdir("sub")
    os.symlink("m.forest", "symlink")
    os.symlink(".", "here")
    os.link("m.forest", "hard")
    with pytest.raises(AcclimateError, match="would replace the input"):
        check_output(alias, OutputKind.FOREST, [None, tmp_path / "m.forest"], overwrite=True)


def test_input_is_found_behind_a_missing_directory():
    Path("model").touch()
    with pytest.raises(AcclimateError, match="would replace the input"):
        check_output("absent/../model", OutputKind.FOREST, ["model"], overwrite=True)


@pytest.mark.parametrize("name", ["annotations.json", "images/a.png"])
def test_dataset_stands_for_its_files(name):
    dataset = read_dataset(write_folder(Path("data"), coco([[1, 1, 5, 5]])))
    with pytest.raises(AcclimateError, match="would replace the input"):
        check_output(f"data/{name}", inputs=[dataset], overwrite=True)


@pytest.mark.parametrize(
    "name",
    ["run.json", "pseudo-labels.json", "translated/images/0000.jpg", "model.safetensors", "notes"],
)
def test_file_of_a_run_that_is_not_read_is_never_written(name):
    run = copy_run("interrupted-adaptation")
    (run / "notes").touch()
    os.symlink(run / name, "link")
    for path in (run / name, "link"):
        with pytest.raises(AcclimateError, match="belongs to the run"):
            check_output(path, overwrite=True)


def test_hard_link_to_a_file_of_an_input_run_is_never_replaced():
    os.link(copy_run("finished") / "model.safetensors", "weights")
    with pytest.raises(AcclimateError, match="would replace the input"):
        check_output("weights", inputs=["run"], overwrite=True)


def test_output_stored_in_a_run_directory_can_be_rewritten():
    run = copy_run("finished")
    check_output(run / "d.json", inputs=[run])
    shutil.copyfile(RELEASED_FILES[OutputKind.DETECTIONS], run / "d.json")
    check_output(run / "d.json", inputs=[run])
    check_output(run / "adapted", OutputKind.RUN_DIRECTORY, [run])


def test_run_directory_may_be_resumed_but_not_be_an_input():
    run = copy_run("interrupted-training")
    mark_output_directory("started")
    Path("started/checkpoint.safetensors").touch()
    for path in (run, "started"):
        check_output(path, OutputKind.RUN_DIRECTORY)
        with pytest.raises(AcclimateError, match="would replace the input"):
            check_output(path, OutputKind.RUN_DIRECTORY, [path])


@pytest.mark.parametrize("kind", [kind for kind in OutputKind if kind.is_directory])
def test_directory_output_never_replaces_foreign_files(kind):
    os.mkdir("out")
    Path("out/.gitkeep").touch()
    check_output("out", kind)
    Path("out/notes").touch()
    with pytest.raises(AcclimateError, match="not an empty directory"):
        check_output("out", kind, overwrite=True)
    with pytest.raises(AcclimateError, match="is not a directory"):
        check_output("out/notes", kind, overwrite=True)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (Output("a", OutputKind.DETECTIONS), Output("here/a", OutputKind.RANKING)),
        (Output("a", OutputKind.DETECTIONS), Output("a/b", OutputKind.DRAWINGS)),
        (Output("a", OutputKind.YOLO), Output("a", OutputKind.DRAWINGS)),
        (Output("a", OutputKind.YOLO), Output("a/images", OutputKind.DRAWINGS)),
        (Output("a/data.yaml", OutputKind.RANKING), Output("a", OutputKind.YOLO)),
    ],
)
def test_two_outputs_may_not_collide(first, second):
    os.symlink(".", "here")
    with pytest.raises(AcclimateError, match="collides"):
        check_outputs([first, second], [], overwrite=True)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("pipe", "plain file"),
        (".", "plain file"),
        ("file/out", "ot a directory"),
        ("loop", "symbolic links"),
        ("x" * 300, "too long"),
    ],
)
def test_unwritable_path_is_rejected_before_any_work(path, cause):
    os.mkfifo("pipe")
    os.symlink("loop", "loop")
    Path("file").touch()
    with pytest.raises(AcclimateError, match=cause):
        check_output(path, overwrite=True)


def test_check_creates_nothing():
    check_outputs([Output(f"new/{kind.name}", kind) for kind in OutputKind], [])
    assert not os.listdir()


def test_empty_file_is_replaced_unless_it_is_an_input(tmp_path):
    (path := tmp_path / "empty.txt").touch()
    check_outputs([Output(path, OutputKind.RANKING)], [])
    with pytest.raises(AcclimateError, match="would replace the input"):
        check_outputs([Output(path, OutputKind.RANKING)], [path])
