import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from acclimate.data import Sample
from acclimate.deep.augmentation import Augmentation
from acclimate.deep.config import ModelConfig


@pytest.fixture(scope="module")
def white_on_black(tmp_path_factory):
    path = tmp_path_factory.mktemp("views") / "a.png"
    pixels = np.zeros((300, 500, 3), np.uint8)
    pixels[100:180, 350:470] = 255
    Image.fromarray(pixels).save(path)
    boxes = np.array([[350.0, 100, 470, 180]])
    return Sample("a.png", path, 500, 300, boxes, np.array([0]), np.array([False]))


def view(sample, seed, crowding):
    image, target = Augmentation((96, 64), 1.5, crowding, ModelConfig(max_side=200))(
        [sample], np.random.default_rng(seed)
    )
    assert image.shape == (3, 64, 96)
    boxes = np.vstack([target["boxes"], target["ignored"]])
    grey = image.mean(0).numpy()
    return grey > grey.min() + max(0.1, np.ptp(grey) / 2), boxes


@given(st.integers(0, 9999))
def test_boxes_follow_the_pixels(white_on_black, seed):
    white, boxes = view(white_on_black, seed, crowding=0)
    if len(boxes) and (boxes[0, 2:] - boxes[0, :2]).min() > 3:
        ys, xs = np.nonzero(white)
        np.testing.assert_allclose(
            boxes, [[xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]], atol=1.5
        )
    else:
        assert white.mean() < 0.05


def test_every_pasted_object_is_boxed(white_on_black):
    counts = []
    for seed in range(30):
        white, boxes = view(white_on_black, seed, crowding=1)
        for left, top, right, bottom in boxes.round().astype(int):
            white[max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1] = False
        assert not white.any()
        counts.append(len(boxes))
    assert max(counts) > 2
