"""The mapping of high-bit-depth values to 8 bits, against the 8-bit image that they encode."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as array_strategies

from acclimate import AcclimateError
from acclimate.data.images import read_image

pytestmark = pytest.mark.filterwarnings("error")


def draw_frame(low=0, high=255, seed=0):
    """Return a horizontal ramp from `low` to `high` with noise, as floats."""
    ramp = np.linspace(low, high, 160) + np.random.default_rng(seed).normal(0, 1, (120, 160))
    return ramp.clip(low, high)


def read_grey(values, pixel_range=None):
    return read_image(values, pixel_range)[..., 0].astype(int)


@pytest.mark.parametrize("bit_count", [10, 12, 14, 16])
@pytest.mark.parametrize("levels", [(0, 255), (40, 120), (150, 230)])
def test_sensor_data_keeps_its_brightness_and_contrast(bit_count, levels):
    frame = draw_frame(*levels)
    values = np.rint(frame / 255 * (2**bit_count - 1)).astype(np.uint16)
    np.testing.assert_allclose(read_grey(values), frame, atol=1)


@pytest.mark.parametrize("factor", [1, 4, 16, 64, 256, 257])
@pytest.mark.parametrize("levels", [(0, 255), (2, 30), (200, 220)])
def test_widened_8_bit_data_is_restored_exactly(factor, levels):
    frame = np.rint(draw_frame(*levels)).astype(np.uint16)
    np.testing.assert_array_equal(read_grey(frame * factor), frame)


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (29000, 31040, "uint16"),
        (7000, 8100, "uint16"),
        (-2000, 3000, "int16"),
        (2_000_000_000, 2_000_001_000, "int32"),
        (18.5, 37.2, "float32"),
        (-12.5, 3, "float32"),
        (1e-6, 2e-6, "float64"),
    ],
)
def test_narrow_band_is_stretched(low, high, dtype):
    frame = draw_frame()
    values = (low + frame / 255 * (high - low)).astype(dtype)
    np.testing.assert_allclose(read_grey(values), frame, atol=1)


def test_sensor_noise_in_an_empty_frame_is_not_amplified():
    values = np.rint(29000 + draw_frame(0, 12)).astype(np.uint16)
    assert np.ptp(read_grey(values)) == 12


@pytest.mark.parametrize(
    ("region", "value", "dtype"),
    [
        (np.s_[::9, ::11], 60000, "uint16"),
        (np.s_[::9, ::11], 3, "uint16"),
        (np.s_[5:7, 5:7], 50000, "uint16"),
        (np.s_[5:9, 5:9], 65535, "uint16"),
        (np.s_[:, 70], 12, "uint16"),
        (np.s_[:30], 0, "uint16"),
        (np.s_[:90], -32768, "int16"),
        (np.s_[:90], -9999, "float32"),
        (np.s_[:90], np.nan, "float32"),
        (np.s_[:9], np.inf, "float32"),
    ],
)
def test_defective_and_missing_pixels_do_not_set_the_range(region, value, dtype):
    frame = draw_frame()
    values = (29000 + 8 * frame).astype(dtype)
    values[region], frame[region] = value, 255 if value > 31040 else 0
    np.testing.assert_allclose(read_grey(values), frame, atol=1)


def test_small_hot_object_is_not_clipped():
    frame = draw_frame(0, 40)
    frame[50:53, 50:53], frame[80:83, 80:83] = 255, 150
    np.testing.assert_allclose(read_grey((29000 + 8 * frame).astype(np.uint16)), frame, atol=1)


def test_colour_channels_share_one_range():
    frame = np.dstack([draw_frame(0, 80), draw_frame(60, 160), draw_frame(200, 255)])
    np.testing.assert_allclose(read_image((29000 + 8 * frame).astype(np.uint16)), frame, atol=1)


@pytest.mark.parametrize(
    ("value", "expected"), [(0, 0), (30000, 128), (0.25, 64), (1.0, 255), (293.5, 128), (np.nan, 0)]
)
def test_constant_frame_stays_constant(value, expected):
    np.testing.assert_allclose(read_grey(np.full((9, 9), value)), expected, atol=1)


def test_fixed_range_is_linear_and_clips():
    values = np.array([[-5, 100, 200, 350, 610, 9999]], np.int16)
    assert read_grey(values, (100, 610)).tolist() == [[0, 0, 50, 125, 255, 255]]


@pytest.mark.parametrize("pixel_range", [(5, 5), (9, 1), (0, np.inf), (np.nan, 1), (1,), 7, "01"])
def test_invalid_range_is_rejected(pixel_range):
    with pytest.raises(AcclimateError, match="pixel_range must be two finite numbers"):
        read_image(np.zeros((2, 2), np.uint16), pixel_range)


@given(
    array_strategies.arrays(
        st.sampled_from(["i1", "<u2", ">u2", "i2", "u4", "i4", "i8", "u8", "f2", "f4"]),
        array_strategies.array_shapes(min_dims=2, max_dims=2, max_side=8),
    )
)
def test_mapping_is_monotonic_for_any_values(values):
    is_number = ~np.isnan(values)
    assert (np.diff(read_grey(values)[is_number][np.argsort(values[is_number])]) >= 0).all()
