import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import box_iou

from acclimate.data.geometry import areas, shared_areas, voted_corners

kinds = st.sampled_from([np.asarray, torch.as_tensor])


def drawn(seed, count):
    corners, sides = np.random.default_rng(seed).uniform(1, 9, (2, count, 2))
    return np.hstack([corners, corners + 3 * sides])


def overlaps(first, second):
    return box_iou(torch.as_tensor(first), torch.as_tensor(second)).numpy()


@given(st.integers(0, 999), st.integers(0, 5), st.integers(0, 5), kinds)
def test_shared_areas_give_torchvisions_overlaps(seed, rows, columns, kind):
    first, second = kind(drawn(seed, rows)), kind(drawn(seed + 1, columns) + 5)
    shared = shared_areas(first, second)
    union = areas(first)[:, None] + areas(second) - shared
    np.testing.assert_allclose(shared / union, overlaps(first, second))


@given(st.integers(0, 999), kinds)
def test_only_close_boxes_of_the_same_class_vote(seed, kind):
    boxes, votes, labels = drawn(seed, 12), np.arange(1.0, 13), np.arange(12) % 2
    voted = voted_corners(*map(kind, (boxes, votes, labels, [3, 0])), 0.4)
    for row, kept in zip(voted, (3, 0), strict=True):
        voters = (overlaps(boxes, boxes)[kept] >= 0.4) & (labels == labels[kept])
        np.testing.assert_allclose(row, np.average(boxes[voters], 0, votes[voters]))
