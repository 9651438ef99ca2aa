"""The linear map from high-bit-depth pixel values to 8 bits. docs/images.md states its rules."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acclimate.data.model import PixelRange, Pixels
from acclimate.errors import AcclimateError

# The range is estimated on a regular subsample with at most about this many pixels.
_MAX_SAMPLE_PIXELS = 1 << 19
# The white levels of 10-, 12-, 14- and 16-bit sensors, and of floating-point images.
_INTEGER_WHITE_LEVELS = (1023, 4095, 16383, 65535)
_FLOAT_WHITE_LEVELS = (1, 255)
# Values that span this fraction of the range from 0 to a white level are taken to use that range.
_MIN_SPAN_FRACTION = 0.25
# Fewer distinct values than this can share a divisor by chance.
_MIN_LEVEL_COUNT = 16
# An isolated value is an outlier beyond this fraction of the span of the other values.
_OUTLIER_MARGIN = 0.25
_GIS_NO_DATA = -9999
_BLOCK_ROW_COUNT = 256


def validate_pixel_range(pixel_range: Any) -> PixelRange | None:
    """Return `pixel_range` as two floats, or None if it is None.

    Raises:
        AcclimateError: It is not two finite numbers in ascending order.
    """
    if pixel_range is None:
        return None
    try:
        low, high = np.asarray(pixel_range, float).tolist()
        is_valid = 0 < high - low < math.inf
    except (TypeError, ValueError):
        is_valid = False
    if not is_valid:
        raise AcclimateError(
            f"pixel_range must be two finite numbers MIN < MAX, not {pixel_range!r}"
        )
    return low, high


def convert_to_uint8(values: NDArray[Any], pixel_range: PixelRange | None = None) -> Pixels:
    """Map `pixel_range` to 0 and 255, clipping the values outside it. NaN becomes 0.

    Args:
        values: Integers or floats of shape (height, width, channels). uint8 is returned as is.
        pixel_range: By default, the result of `estimate_pixel_range`.
    """
    if values.dtype == np.uint8:
        return values
    low, high = pixel_range or estimate_pixel_range(values)

    def scale_values(block: NDArray[Any]) -> Pixels:
        clipped = np.fmin(np.fmax(block, low, dtype=float), high)
        scaled: Pixels = np.rint((clipped - low) / (high - low) * 255).astype(np.uint8)
        return scaled

    is_uint16 = values.dtype.kind == "u" and values.itemsize == 2
    lookup_table = scale_values(np.arange(1 << 16)) if is_uint16 else None
    pixels = np.empty(values.shape, np.uint8)
    for start in range(0, len(values), _BLOCK_ROW_COUNT):  # bounds the 64-bit temporaries
        rows = slice(start, start + _BLOCK_ROW_COUNT)
        block = values[rows]
        pixels[rows] = scale_values(block) if lookup_table is None else lookup_table.take(block)
    return pixels


def estimate_pixel_range(values: NDArray[Any]) -> PixelRange:
    """Return the values of a (height, width, channels) image that should map to 0 and 255.

    A range that starts at 0 preserves brightness and contrast across frames, so it is preferred.
    Values in a narrow band far from 0, such as radiometric ones, are stretched.
    """
    stride = math.ceil(math.sqrt(values.size / _MAX_SAMPLE_PIXELS))
    levels = _find_inlier_levels(values[::stride, ::stride])
    if not len(levels):
        return 0, 255
    low, high = float(levels[0]), float(levels[-1])
    is_integer = bool((levels == np.rint(levels)).all()) and (values.dtype.kind != "f" or high > 1)

    # One quantization step maps to at most one grey level, so sensor noise is not amplified.
    min_span = 255 * _find_quantization_step(levels) if is_integer else 0
    if 0 <= low <= high <= min_span > 0:
        return 0, min_span
    if high - low <= min_span > 0:
        start = math.ceil((low + high - min_span) / 2)
        return start, start + min_span

    white_levels = _INTEGER_WHITE_LEVELS if is_integer else _FLOAT_WHITE_LEVELS
    white_level = next((level for level in white_levels if high <= level), math.inf)
    is_narrow = 0 < high - low < _MIN_SPAN_FRACTION * white_level
    if low >= 0 and white_level < math.inf and not is_narrow:
        return 0, white_level
    return (low, high) if high > low else (low - abs(low), high + abs(high))


def _find_inlier_levels(values: NDArray[Any]) -> NDArray[np.float64]:
    """Return the sorted distinct values, without no-data values and defective pixels."""
    is_valid = _find_valid_values(values)
    masked = np.where(is_valid, values, np.float32("nan"))  # float64 only if the values need it
    ordered = np.sort(masked, None)[: np.count_nonzero(is_valid)]
    if not len(ordered):
        return ordered
    # The bulk of the values, widened to every 3 x 3 patch: a small hot object is no outlier.
    tail_count = len(ordered) // 20
    patch_maxima, patch_minima = (_reduce_patches(f, masked) for f in (np.maximum, np.minimum))
    low = float(np.fmin.reduce(patch_maxima, None, initial=ordered[tail_count]))
    high = float(np.fmax.reduce(patch_minima, None, initial=ordered[-1 - tail_count]))
    margin = _OUTLIER_MARGIN * (high - low) or math.inf
    levels = ordered[np.append(True, ordered[1:] != ordered[:-1])].astype(float)
    return levels[(levels >= low - margin) & (levels <= high + margin)]


def _find_valid_values(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Mask out the values that mark missing data or saturation, unless they are too common."""
    limits = np.finfo(values.dtype) if values.dtype.kind == "f" else np.iinfo(values.dtype)
    is_valid: NDArray[np.bool_] = np.isfinite(values)
    max_fractions = {limits.min: 1, _GIS_NO_DATA: 1, 0: 0.5, limits.max: 0.001}
    for marker, max_fraction in max_fractions.items():
        if (is_marker := values == marker).mean() < max_fraction:
            is_valid &= ~is_marker
    return is_valid


def _reduce_patches(reduce: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
    """Return the minimum or maximum of each 3 x 3 patch, channel by channel."""
    columns = reduce(reduce(values[:-2], values[1:-1]), values[2:])
    return np.asarray(reduce(reduce(columns[:, :-2], columns[:, 1:-1]), columns[:, 2:]))


def _find_quantization_step(levels: NDArray[np.float64]) -> int:
    """Return 2**n for integers that were shifted left by n bits, or 257 for repeated bytes."""
    if len(levels) < _MIN_LEVEL_COUNT or levels[-1] - levels[0] >= 2**63:
        return 1
    divisor = int(np.gcd.reduce(np.diff(levels).astype(np.int64)))
    return 257 if divisor % 257 == 0 else min(divisor & -divisor, 256)
