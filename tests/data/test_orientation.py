"""Boxes on images that have an EXIF orientation."""

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from acclimate import AcclimateError, read_dataset
from label_files import SIZE, build_coco, list_boxes, write_files, write_image, write_json

AMBIGUOUS_BBOX, STORED_BBOX, UPRIGHT_BBOX = (10, 20, 30, 40), (150, 20, 30, 40), (10, 150, 30, 40)


def write_rotated_image(path, orientation=6):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return write_image(path, exif=exif)


def compute_upright_box(path, stored_bbox):
    """Return where Pillow moves the pixels of `stored_bbox`."""
    x, y, width, height = stored_bbox
    with Image.open(path) as image:
        mask = image.point(lambda _: 0)
        mask.info["exif"] = image.info["exif"]
    mask.paste("white", (x, y, x + width, y + height))
    return list(ImageOps.exif_transpose(mask).getbbox())


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_that_fit_only_the_stored_pixels_are_rotated(tmp_path, orientation):
    path = write_rotated_image(tmp_path / "a.jpg", orientation)
    labels = read_dataset(write_json(tmp_path / "a.json", build_coco(["a.jpg"], STORED_BBOX)))
    assert list_boxes(labels) == [[compute_upright_box(path, STORED_BBOX)]]
    assert (labels.samples[0].height, labels.samples[0].width) == SIZE


@pytest.mark.parametrize("orientation", [2, 3, 4, 6])
def test_the_option_applies_to_every_orientation_and_to_yolo(tmp_path, orientation):
    path = write_rotated_image(tmp_path / "a.jpg", orientation)
    files = {"a.json": build_coco(["a.jpg"]), "a.txt": "0 .125 .4 .15 .4", "classes.txt": "car"}
    for format in ("coco", "yolo"):
        labels = read_dataset(
            write_files(tmp_path, files), data_format=format, box_orientation="stored"
        )
        np.testing.assert_allclose(
            list_boxes(labels), [[compute_upright_box(path, AMBIGUOUS_BBOX)]]
        )


def test_boxes_that_fit_only_upright_stay_and_decide_for_their_file(tmp_path):
    document = build_coco(["a.jpg", "b.jpg"], AMBIGUOUS_BBOX)
    document["annotations"][1]["bbox"] = UPRIGHT_BBOX
    for name in ("a.jpg", "b.jpg"):
        write_rotated_image(tmp_path / name)
    labels = read_dataset(write_json(tmp_path / "result.json", document))
    assert list_boxes(labels) == [[[10, 20, 40, 60]], [[10, 150, 40, 190]]]


def test_boxes_that_fit_both_ways_need_the_option(tmp_path):
    write_rotated_image(tmp_path / "a.jpg")
    write_json(tmp_path / "result.json", build_coco(["a.jpg"], AMBIGUOUS_BBOX))
    with pytest.raises(AcclimateError, match=r"a\.jpg: .*--box-orientation upright"):
        read_dataset(tmp_path)
    assert list_boxes(read_dataset(tmp_path, box_orientation="upright")) == [[[10, 20, 40, 60]]]


@pytest.mark.parametrize("size", [(100, 200), (0, 0), (30, 30)])
def test_the_stated_size_is_upright_absent_or_wrong(tmp_path, size):
    write_rotated_image(tmp_path / "a.jpg")
    document = build_coco(["a.jpg"], AMBIGUOUS_BBOX)
    document["images"][0] |= {"width": size[0], "height": size[1]}
    path = write_json(tmp_path / "a.json", document)
    if size == (30, 30):
        with pytest.raises(AcclimateError, match=r"a\.jpg.*100 x 200.*30 x 30"):
            read_dataset(path)
    else:
        assert list_boxes(read_dataset(path)) == [[[10, 20, 40, 60]]]
