"""`acclimate inspect`."""

import json
from dataclasses import fields
from typing import get_args

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from acclimate import AcclimateError, read_images
from acclimate.cli.commands import app
from acclimate.cli.read_options import ReadOptions
from label_files import (
    BOXES,
    WRITERS,
    YOLO_ROW,
    format_kitti_row,
    write_files,
    write_image,
    write_kitti_set,
    write_text,
    write_yolo_set,
)


def run_inspect(*arguments):
    command = ["inspect", *map(str, arguments)]
    return CliRunner().invoke(app, command, catch_exceptions=False).stdout


def test_sizes_and_empty_images_are_reported(tmp_path):
    write_yolo_set(tmp_path, BOXES)
    write_image(tmp_path / "train/images/empty.jpg", (64, 48))
    summary = json.loads(run_inspect(tmp_path, "--json"))
    assert summary["image_sizes"]["width"] == {"min": 64, "median": 132, "max": 200}
    assert summary["common_image_sizes"] == {"200x100": 1, "64x48": 1}
    assert summary["box_sizes"]["width"] == {"min": 40, "median": 60, "max": 80}
    assert summary["images_without_boxes"] == summary["images_without_label_file"] == 1
    text = run_inspect(tmp_path)
    assert "YOLO: 2 images, 2 boxes, 0 ignored regions" in text
    assert "Box sizes: width 40 to 80 px (median 60), height 80 to 80 px" in text
    assert "Images with no boxes: 1" in text


def test_every_file_is_read_or_counted(tmp_path):
    for split in ("train", "valid"):
        write_yolo_set(tmp_path, BOXES, split)
    files = {"README.md": "", ".DS_Store": "", "train/labels/deleted.txt": YOLO_ROW}
    write_files(tmp_path, files | {"figures/plot.png": None, "boxes.csv": "name,xmin,ymin"})
    assert json.loads(run_inspect(tmp_path, "--split", "train", "--json"))["unread_files"] == {
        "hidden or system entries": 1,
        "files that are neither images nor labels": 1,
        "label files that match no image": 1,
        "images that no label or split lists": 1,
        "files of CSV labels, unread": 1,
        "files outside the split": 2,
    }
    assert "Not read: 1 files of CSV labels, unread: boxes.csv" in run_inspect(tmp_path)


def test_classes_are_ignored_renamed_selected_and_drawn(tmp_path):
    names = "Car", "Van", "Tram", "Misc"
    rows = (format_kitti_row([index, 0, 50, 50], name) for index, name in enumerate(names))
    write_text(write_kitti_set(tmp_path, []), "".join(rows))
    options = (
        "--map",
        "van=car",
        "--class",
        "car",
        "--ignore-class",
        "misc",
        "--data-format",
        "kitti",
    )
    summary = json.loads(run_inspect(tmp_path, "--json", "--sheet", tmp_path / "a.png", *options))
    assert (summary["classes"], summary["ignored"]) == ({"Car": 2}, 1)
    assert (np.asarray(Image.open(tmp_path / "a.png")) == (0, 230, 118)).all(axis=2).any()


def test_the_sheet_never_replaces_an_input_or_becomes_one(tmp_path):
    for split in ("train", "valid"):
        write_yolo_set(tmp_path, BOXES, split)
    for image in ("train/images/train.jpg", "valid/images/valid.jpg"):
        with pytest.raises(AcclimateError, match="would replace the input"):
            run_inspect(tmp_path, "--split", "train", "--sheet", tmp_path / image, "--overwrite")
    foreign = write_image(tmp_path / "photo.jpg")
    with pytest.raises(AcclimateError, match="--overwrite"):
        run_inspect(tmp_path, "--sheet", foreign)
    run_inspect(tmp_path, "--sheet", foreign, "--overwrite")
    for _ in range(2):
        assert "2 images" in run_inspect(tmp_path, "--sheet", tmp_path / "train/images/sheet.jpg")
    assert len(read_images(tmp_path)) == 2


def test_the_format_option_offers_every_format():
    (annotation,) = (field.type for field in fields(ReadOptions) if field.name == "data_format")
    assert set(get_args(get_args(annotation.__origin__)[0])) == {*WRITERS, "images"}
