"""Each test runs on NumPy arrays, on CPU tensors and, where there is a GPU, on CUDA tensors."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from acclimate import AcclimateError, _core, difficulty
from helpers import python

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
anywhere = pytest.mark.parametrize("place", ["numpy", "cpu", pytest.param("cuda", marks=needs_gpu)])


def scored(place, *arrays, **options):
    if place == "numpy":
        return difficulty(*arrays, **options)
    result = difficulty(*(torch.as_tensor(np.array(a), device=place) for a in arrays), **options)
    assert result.device.type == place
    return result.cpu().numpy()


def random_lists(counts, dtype="f4"):
    rng = np.random.default_rng(counts[:20])
    corners, sides = rng.uniform(2, 500, (2, sum(counts), 2))
    boxes = np.hstack([corners, corners + sides]).astype(dtype)
    return boxes, np.cumsum([0, *counts]), rng.random(len(boxes), "f4").round(1)


def by_numpy(boxes, offsets, kept=True):
    kept = np.broadcast_to(kept, len(boxes))
    image = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))[kept]
    areas = np.prod(boxes[kept, 2:] - boxes[kept, :2], axis=1).astype(float)
    n, area = (np.bincount(image, weights, len(offsets) - 1) for weights in (None, areas))
    return np.divide(n * n, area, out=np.full(len(n), np.inf), where=area > 0)


def check(place, counts, dtype="f4"):
    boxes, offsets, scores = random_lists(counts, dtype)
    np.testing.assert_allclose(scored(place, boxes, offsets), by_numpy(boxes, offsets), rtol=1e-11)
    found = scored(place, boxes, offsets, scores, threshold=0.7)
    np.testing.assert_allclose(found, by_numpy(boxes, offsets, scores >= 0.7), rtol=1e-11)


@anywhere
@given(
    counts=st.lists(st.integers(0, 30) | st.sampled_from([0, 512, 2048, 65536, 70001]), max_size=9),
    dtype=st.sampled_from(["f4", "f8", "i4"]),
)
def test_scores_match_numpy(place, counts, dtype):
    check(place, counts, dtype)


@anywhere
def test_one_huge_image_among_many_empty_ones(place):
    check(place, [3, *[0] * 20_000, 1_000_000, *[0] * 20_000, 5, 0])


def test_threads_and_simd_levels_change_no_bit():
    code = """
import sys, numpy as np, acclimate
boxes = np.random.default_rng(0).random((400_000, 4), "f4").cumsum(axis=1)
print(acclimate.difficulty(boxes, [0, 13, 700, 300_001, 400_000], n_jobs=int(sys.argv[1])).tolist())
"""
    levels = enumerate([*_core.simd_levels(), ""], start=1)
    assert len({python(code, threads, ACCLIMATE_SIMD=level) for threads, level in levels}) == 1


@anywhere
@pytest.mark.parametrize(
    ("boxes", "offsets", "cause"),
    [
        ([[0, 0, 1, 1]], [0, 2], "end at the number of boxes"),
        ([[0, 0, 1, 1]], [0], "end at the number of boxes"),
        ([[0, 0, 1, 1]], [0, 5, 1], "must not decrease"),
        ([[0, 0, 1, 1]], [0.0, 1.0], "must be integers"),
        ([[0, 0, 1, 1]], [], "one more entry"),
        ([[0, 0, 1, 1], [2, 2, 1, 1]], [0, 2], "box 1 is inverted"),
        ([[0, 0, np.nan, 1]], [0, 1], "not finite"),
        ([[0, 0, np.inf, 0]], [0, 1], "not finite"),
        ([[0, 0, 1]], [0, 1], r"\(N, 4\)"),
    ],
)
def test_bad_input_names_the_cause(place, boxes, offsets, cause):
    with pytest.raises(AcclimateError, match=cause):
        scored(place, boxes, offsets)


@anywhere
@pytest.mark.parametrize(
    ("scores", "threshold", "cause"),
    [([np.nan], 0.5, "score is NaN"), ([1, 1], 0.5, "shape"), ([1], None, "give both")],
)
def test_bad_scores_name_the_cause(place, scores, threshold, cause):
    with pytest.raises(AcclimateError, match=cause):
        scored(place, [[0, 0, 1, 1]], [0, 1], scores, threshold=threshold)


@pytest.mark.parametrize("place", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_tensors_as_a_model_gives_them(place):
    rows = torch.tensor([[9.0, 0, 0, 2, 4]] * 2, device=place, requires_grad=True)
    for boxes in (rows[:1, 1:], rows[1:, 1:], rows.bfloat16()[:1, 1:]):
        assert difficulty(boxes, [0, 1]).tolist() == [1 / 8]


@needs_gpu
def test_a_gpu_works_on_the_callers_stream_without_waiting():
    boxes, offsets = torch.zeros(9, 4, device="cuda"), torch.tensor([0, 9], device="cuda")
    difficulty(boxes, offsets)
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(2_000_000_000)
        boxes[:, 2:].fill_(3)
        result = difficulty(boxes, offsets, check=False)
        assert not stream.query()
    stream.synchronize()
    assert result.tolist() == [1]
