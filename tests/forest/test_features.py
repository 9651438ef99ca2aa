"""The cells against their definition in docs/forest.md, written in plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from acclimate import _core
from helpers import noise, python, run

RING = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]


def pattern_bin(code):
    bits = [code >> i & 1 for i in range(8)]
    starts = [i for i in range(8) if bits[i] and not bits[i - 1]]
    if len(starts) != 1:
        return {0: 28 + bits[0], 2: 30}.get(len(starts), 31)
    middle = starts[0] + (sum(bits) - 1) / 2
    return 4 * (sum(bits) - 1) + int(middle / 2 + 0.5) % 4


def pooled(votes, cell):
    """Sum votes under a tent on each cell. They start half a cell outside the image."""

    def tents(length):
        centres = cell * np.arange(1, length // cell)
        return (1 - abs(np.arange(length) + 0.5 - centres[:, None]) / cell).clip(0)

    return np.einsum(
        "ry,yxb,cx->rcb", *(tents(len(votes)), votes, tents(votes.shape[1])), optimize=True
    )


def reference_cells(pixels, cell):
    luma = np.floor(np.sqrt(pixels.astype(float) @ [77, 150, 29]))
    padded = np.pad(luma, cell // 2 + 1, "edge")
    ring = [np.roll(padded, (-dy, -dx), (0, 1))[1:-1, 1:-1] for dy, dx in RING]

    dx, dy = ring[0] - ring[4], ring[2] - ring[6]
    turn = np.arctan2(dy, dx)[..., None] * 8 / np.pi
    nearness = (1 - abs((turn - np.arange(16) + 8) % 16 - 8)).clip(0)
    signed = pooled(np.hypot(dx, dy)[..., None] * nearness, cell)
    unsigned = signed[..., :8] + signed[..., 8:]
    energy = np.pad((unsigned**2).sum(axis=2), 1, "edge")
    blocks = energy[1:, 1:] + energy[1:, :-1] + energy[:-1, 1:] + energy[:-1, :-1]
    norms = 1 / np.sqrt(blocks + cell**4)
    corners = (norms[:-1, :-1], norms[:-1, 1:], norms[1:, :-1], norms[1:, 1:])
    terms = np.array([np.dstack([signed, unsigned]) * n[..., None] for n in corners]).clip(0, 0.2)

    codes = sum((other > padded[1:-1, 1:-1] + 2) << bit for bit, other in enumerate(ring))
    bins = np.array([pattern_bin(code) for code in range(256)])[codes]
    return {
        (0, 24): terms.mean(axis=0) * 127 / 0.2,
        (24, 28): 80 * np.moveaxis(terms[..., 16:].sum(axis=3), 0, 2),
        (28, 29): 16 * np.sqrt(unsigned.sum(axis=2, keepdims=True)) / cell,
        (32, 64): 200 * np.sqrt(pooled(np.eye(32)[bins], cell)) / cell,
    }


@given(st.integers(1, 7), st.integers(1, 9), st.sampled_from([4, 6, 8]), st.integers(1, 6))
def test_cells_match_numpy(rows, cols, cell, grain):
    coarse = noise(cols * cell // grain + 1, rows * cell // grain + 1, seed=rows)
    pixels = np.array(Image.fromarray(coarse).resize((cols * cell, rows * cell)))
    cells = _core.cells(pixels, cell)
    for (first, end), expected in reference_cells(pixels, cell).items():
        # The kernel's arctangent is good to a quarter of a degree, which moves a few levels.
        np.testing.assert_allclose(cells[..., first:end], expected.clip(0, 127), atol=4)


def test_colour_channels_hold_luma_and_chroma():
    cells = _core.cells(np.full((16, 16, 3), (110, 100, 85), np.uint8), 8)
    luma = np.sqrt(77 * 110 + 150 * 100 + 29 * 85)
    np.testing.assert_allclose(cells[0, 0, 29:32], [luma / 2, 64 + 3 * 5, 64 - 3 * 10], atol=1)


FINGERPRINT = """
import hashlib, sys, numpy as np, acclimate
from acclimate.data import read_image
from acclimate.forest import ForestDetector, LocalExpertForest
data = acclimate.read_dataset(sys.argv[1])
detector = ForestDetector.train(data, classes=["car"], trees=2, rounds=1).adapt(data, "node")
found = detector.detect(np.hstack([read_image(sample.path) for sample in data.samples]))
X = np.random.default_rng(0).normal(size=(200, 100))
forest = LocalExpertForest(4, feature_grid=(2, 10, 5), random_state=0).fit(X, X[:, 3] > 0)
parts = detector._model.encode(), found.boxes, found.scores, forest.predict_proba(X)
print(acclimate._core.simd_level(), len(found), hashlib.sha256(b"".join(parts)).hexdigest())
"""


def test_every_simd_level_gives_the_baselines_bits(night):
    levels = _core.simd_levels()
    if len(levels) == 1:
        pytest.skip("this CPU has only the baseline")
    lines = [python(FINGERPRINT, night.origin, ACCLIMATE_SIMD=name).split() for name in levels]
    assert [line[0] for line in lines] == levels
    assert int(lines[0][1]) > 0
    assert len({line[2] for line in lines}) == 1


def test_an_unknown_simd_level_is_refused(night, tmp_path):
    done = run("forest", "train", night.origin, "--out", tmp_path / "a", ACCLIMATE_SIMD="mmx")
    assert done.returncode == 1
    assert "this CPU offers baseline" in done.stderr
