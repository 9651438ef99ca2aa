import numpy as np
import pytest
from PIL import ExifTags, Image

from acclimate import AcclimateError, read_dataset, read_images
from acclimate.data import read_image, read_training_set
from helpers import coco, noise, write_folder


def save_turned(folder, orientation):
    """Stored 40 x 20, with a white patch at x 4 to 12, y 2 to 8."""
    pixels = np.zeros((20, 40, 3), np.uint8)
    pixels[2:8, 4:12] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    (folder / "images").mkdir()
    Image.fromarray(pixels).save(folder / "images/a.jpg", exif=exif, quality=100)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_drawn_on_stored_pixels_follow_the_image_upright(tmp_path, orientation):
    save_turned(tmp_path, orientation)
    write_folder(tmp_path, coco([[4, 2, 8, 6]], name="a.jpg"))
    (sample,) = read_dataset(tmp_path, box_orientation="stored").samples
    pixels = read_image(sample.path)
    assert pixels.shape == (sample.height, sample.width, 3) == (40, 20, 3)
    ys, xs = np.nonzero(pixels[..., 0] > 128)
    assert sample.boxes.tolist() == [[xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]]


def test_boxes_drawn_upright_stay(tmp_path):
    save_turned(tmp_path, 6)
    write_folder(tmp_path, coco([[12, 4, 6, 8]], name="a.jpg", size=(20, 40)))
    assert read_dataset(tmp_path).samples[0].boxes.tolist() == [[12, 4, 18, 12]]


def test_a_size_that_fits_neither_way_names_the_file(tmp_path):
    save_turned(tmp_path, 6)
    write_folder(tmp_path, coco([[1, 1, 5, 5]], name="a.jpg", size=(30, 30)))
    with pytest.raises(AcclimateError, match=r"a\.jpg.*20 x 40.*30 x 30"):
        read_dataset(tmp_path)


def test_a_misleading_suffix_changes_nothing(tmp_path):
    for name in ("a.jpg", "b.png", "c.JPG"):
        Image.fromarray(noise(9, 7)).save(tmp_path / name, "JPEG")
    first, *others = (read_image(s.path) for s in read_images(tmp_path).samples)
    assert len(others) == 2
    np.testing.assert_array_equal(others, [first, first])


def test_a_truncated_image_is_named_before_training(tmp_path):
    path = write_folder(tmp_path, coco([[1, 1, 5, 5]])) / "images/a.png"
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(AcclimateError, match=r"a\.png: cannot read"):
        read_training_set(tmp_path)
