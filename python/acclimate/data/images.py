"""Image files, Pillow images and arrays as upright 8-bit RGB. docs/images.md has the rules."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from acclimate.data.decoding import ImageHeader, decode_file, decode_pillow_image, read_image_header
from acclimate.data.model import Dataset, PixelRange, Pixels, Sample
from acclimate.data.pixel_range import convert_to_uint8, validate_pixel_range
from acclimate.errors import AcclimateError
from acclimate.files import PathLike
from acclimate.progress import track

__all__ = [
    "IMAGE_SUFFIXES",
    "ImageHeader",
    "ImageLike",
    "check_images",
    "open_image",
    "open_sample",
    "read_ahead",
    "read_image",
    "read_image_header",
]

ImageLike = PathLike | Image.Image | ArrayLike

# Lower-case suffixes of the files that are read as images.
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".avif"}
    | {".ppm", ".pgm", ".pnm", ".heic", ".heif", ".hif"}
)


def read_image(source: ImageLike, pixel_range: PixelRange | None = None) -> Pixels:
    """Decode an image into an upright, contiguous uint8 RGB array of shape (height, width, 3).

    Args:
        source: A path, a Pillow image, or an array of integers or floats with the shape
            (height, width) or (height, width, channels): grey or RGB, with optional alpha.
            It is not modified. An array that is already in the result's form is not copied.
        pixel_range: The values of a high-bit-depth image that map to 0 and 255. By default they
            are estimated from the image. 8-bit images are never rescaled.

    Raises:
        AcclimateError: The image cannot be decoded, or `pixel_range` is invalid.
    """
    decoded = _decode_8_bit(source, pixel_range)
    if isinstance(decoded, Image.Image) and decoded.mode != "RGB":
        decoded = decoded.convert("RGB")
    return np.ascontiguousarray(decoded)


def open_image(source: ImageLike, pixel_range: PixelRange | None = None) -> Image.Image:
    """As `read_image`, but return a new RGB Pillow image with no metadata."""
    decoded = _decode_8_bit(source, pixel_range)
    if not isinstance(decoded, Image.Image):
        return Image.fromarray(decoded)
    image = decoded.convert("RGB")  # a copy, even of an RGB image
    image.info = {}  # an orientation tag would be applied again
    return image


def open_sample(sample: Sample) -> Image.Image:
    """Return `open_image` of `sample.path` with `sample.pixel_range`."""
    return open_image(sample.path, sample.pixel_range)


def read_ahead(samples: Sequence[Sample]) -> Iterator[tuple[Sample, Pixels | AcclimateError]]:
    """Yield each sample with its pixels or its decoding error, decoding one image ahead."""

    def read_sample(sample: Sample) -> Pixels | AcclimateError:
        try:
            return read_image(sample.path, sample.pixel_range)
        except AcclimateError as error:
            return AcclimateError(str(error))  # the traceback would keep the pixels in memory

    with ThreadPoolExecutor(1) as pool:
        reads = (pool.submit(read_sample, sample) for sample in samples)
        for sample, (read, _) in zip(samples, pairwise(chain(reads, [None])), strict=True):
            assert read is not None
            yield sample, read.result()


def check_images(dataset: Dataset) -> None:
    """Decode every image of `dataset`, and raise an `AcclimateError` for the first corrupt one."""
    pool = ThreadPoolExecutor(4)
    try:
        sizes = pool.map(lambda sample: open_sample(sample).size, dataset.samples)
        for _ in track(sizes, "Checking images", len(dataset)):
            pass
    finally:
        pool.shutdown(cancel_futures=True)


def _decode_8_bit(source: ImageLike, pixel_range: PixelRange | None) -> Image.Image | Pixels:
    """Return an RGB array, or a Pillow image of an 8-bit mode, which may be `source` itself."""
    pixel_range = validate_pixel_range(pixel_range)
    if isinstance(source, str | os.PathLike):
        source = decode_file(source)
    elif isinstance(source, Image.Image):
        source = decode_pillow_image(source)
    if isinstance(source, Image.Image):
        return source.convert("LA") if source.mode == "La" else source  # La has no RGB conversion

    values = np.asarray(source)
    is_image = values.ndim == 2 or (values.ndim == 3 and values.shape[2] <= 4)
    if not is_image or not values.size or values.dtype.kind not in "uif":
        raise AcclimateError(
            "an image must be a path, a Pillow image, or an array of integers or floats of shape "
            f"(height, width[, 1 to 4]), not {values.dtype} of shape {values.shape}"
        )
    values = np.atleast_3d(values)
    if values.shape[2] < 3:
        return convert_to_uint8(values[..., :1], pixel_range).repeat(3, 2)
    return convert_to_uint8(values[..., :3], pixel_range)
