"""Decode image files and Pillow images upright, at their full bit depth.

Pillow decodes every 8-bit file. It has no mode for colour above 8 bits and misreads some TIFF
sample types, so other libraries decode those into arrays. They are imported on first use.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from acclimate.errors import AcclimateError
from acclimate.files import PathLike

if TYPE_CHECKING:
    from tifffile import TiffPage

# A Pillow image with 8 bits per channel, or an array of shape (height, width[, channels]).
DecodedImage = Image.Image | NDArray[Any]

_Tag = ExifTags.Base
# For each EXIF orientation: Pillow's operation, and the same as the steps over the stored rows
# and columns. Orientations from 5 then swap the axes.
_ORIENTATIONS = {
    2: (Image.Transpose.FLIP_LEFT_RIGHT, 1, -1),
    3: (Image.Transpose.ROTATE_180, -1, -1),
    4: (Image.Transpose.FLIP_TOP_BOTTOM, -1, 1),
    5: (Image.Transpose.TRANSPOSE, 1, 1),
    6: (Image.Transpose.ROTATE_270, -1, 1),
    7: (Image.Transpose.TRANSVERSE, -1, -1),
    8: (Image.Transpose.ROTATE_90, 1, -1),
}
_SWAPPING_ORIENTATIONS = (5, 6, 7, 8)
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_TIFF_MIN_IS_WHITE, _TIFF_MIN_IS_BLACK, _TIFF_RGB = 0, 1, 2
_TIFF_GREY_OR_RGB = (_TIFF_MIN_IS_WHITE, _TIFF_MIN_IS_BLACK, _TIFF_RGB)
# Metadata after a PNG's pixels is looked for in this many bytes at the end of the file.
_PNG_TAIL_BYTES = 80_000
_PNG_ORIENTATION_MARKERS = (b"eXIf", b"Raw profile type exif", b"XML:com.adobe.xmp")


class ImageHeader(NamedTuple):
    """The upright size in pixels, and the EXIF orientation (1 to 8) of the stored pixels."""

    width: int
    height: int
    orientation: int


def read_image_header(path: PathLike) -> ImageHeader:
    """Return the upright size and the orientation of an image file, from its metadata.

    Raises:
        AcclimateError: The file is missing, is no image, or is over the size limit.
    """
    with _translate_errors(path), open(path, "rb") as file:
        image = _open_with_pillow(file)
        if image is None:
            with _open_tiff_page(file, 0) as page:
                size, orientation = (page.imagewidth, page.imagelength), _get_tiff_orientation(page)
        elif image.format == "HEIF":  # the size is upright, and the EXIF tag has been reset
            return ImageHeader(*image.size, image.info.get("original_orientation") or 1)
        elif image.format == "TIFF":  # the size is upright
            return ImageHeader(*image.size, _read_orientation(image))
        else:
            size, orientation = image.size, _read_orientation(image)
    width, height = size[::-1] if orientation in _SWAPPING_ORIENTATIONS else size
    return ImageHeader(width, height, orientation)


def decode_file(path: PathLike) -> DecodedImage:
    """Decode the first image of a file, or raise an `AcclimateError` that names `path`."""
    with _translate_errors(path), open(path, "rb") as file:
        image = _open_with_pillow(file)
        if image is None:
            return _decode_tiff(file, 0)
        return _decode_values(image) if _is_lossy_in_pillow(image) else _load_upright(image)


def decode_pillow_image(image: Image.Image) -> DecodedImage:
    """Decode `image` as its file would be. The result may be `image`, which is not modified."""
    path = getattr(image, "filename", None)
    with _translate_errors(path or "the Pillow image"):
        if isinstance(image, ImageFile.ImageFile) and image.tile:
            if image.fp is None or image.fp.closed:
                raise ValueError("it was closed before its pixels were loaded")
            if _is_lossy_in_pillow(image):
                return _decode_values(image)
        elif path and image.format in ("PNG", "PPM", "TIFF") and os.path.isfile(path):
            # Loading may have discarded bits. The file has them, unless either has since changed.
            with suppress(OSError, EOFError), Image.open(path) as original:
                original.seek(image.tell())
                if _is_lossy_in_pillow(original):
                    values = _decode_values(original)
                    expected, actual = (np.asarray(_load_upright(i)) for i in (original, image))
                    if np.array_equal(expected, actual, equal_nan=True):
                        return values
        return _load_upright(image)


@contextmanager
def _translate_errors(name: PathLike) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the decoders' errors on corrupt files have no narrower base class
        cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or repr(error)
        raise AcclimateError(f"{name}: cannot read the image: {cause}") from error


def _open_with_pillow(file: IO[bytes]) -> ImageFile.ImageFile | None:
    """Parse the header. Return None for a TIFF file whose sample layout Pillow does not know."""
    try:
        return Image.open(file)
    except UnidentifiedImageError:
        file.seek(0)
        signature = file.read(12)
    if signature.startswith(_TIFF_SIGNATURES):
        return None
    if not signature[4:].startswith((b"ftyphe", b"ftypmif1", b"ftypmsf1")):
        raise ValueError("unknown format or corrupt header" if signature else "the file is empty")
    try:
        from pillow_heif import HeifImageFile
    except ImportError as error:
        raise ValueError("HEIC needs a decoder: pip install 'acclimate[heic]'") from error
    file.seek(0)
    # This registers no plugin in the caller's Pillow.
    image: ImageFile.ImageFile = HeifImageFile(file)  # type: ignore[no-untyped-call]
    _check_size(*image.size)
    return image


def _check_size(width: int, height: int, channel_count: int = 4) -> None:
    """Apply Pillow's limit on the pixel count, in which a pixel has up to four channels."""
    max_pixels = 2 * (Image.MAX_IMAGE_PIXELS or np.inf)
    if width * height * max(channel_count / 4, 1) > max_pixels:
        raise ValueError(
            f"{width} x {height} x {channel_count} is over the limit of {max_pixels:,} pixels"
        )


def _read_orientation(image: Image.Image) -> int:
    """Return the EXIF or XMP orientation, or 1 if there is no valid one."""
    if isinstance(image, ImageFile.ImageFile) and image.format == "PNG" and image.tile:
        assert image.fp is not None
        size = image.fp.seek(0, os.SEEK_END)
        image.fp.seek(max(size - _PNG_TAIL_BYTES, image.tile[0].offset))
        tail = image.fp.read()
        if any(marker in tail for marker in _PNG_ORIENTATION_MARKERS):
            image = Image.open(image.fp)  # the caller's image stays unloaded
            image.load()  # Pillow parses the chunks after the pixels only then
    # PNG's own getexif would always decode the pixels.
    orientation = Image.Image.getexif(image).get(_Tag.Orientation)
    return int(orientation) if orientation in _ORIENTATIONS else 1


def _load_upright(image: Image.Image) -> DecodedImage:
    image.load()  # transposes a TIFF image, and removes its orientation tag
    orientation = _read_orientation(image)
    if orientation in _SWAPPING_ORIENTATIONS and _is_already_transposed(image):
        orientation = 1
    if image.mode.startswith(("I", "F")):
        return _apply_orientation(np.asarray(image), orientation)
    return image if orientation == 1 else image.transpose(_ORIENTATIONS[orientation][0])


def _is_already_transposed(image: Image.Image) -> bool:
    """Detect a result of Pillow's `rotate` or `transpose`, which keep the orientation tag."""
    if isinstance(image, ImageFile.ImageFile) or image.width == image.height:
        return False
    tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
    return image.size == (tags.get(_Tag.ExifImageHeight), tags.get(_Tag.ExifImageWidth))


def _apply_orientation(values: NDArray[Any], orientation: int) -> NDArray[Any]:
    if orientation not in _ORIENTATIONS:
        return values
    _, row_step, column_step = _ORIENTATIONS[orientation]
    values = values[::row_step, ::column_step]
    return values.swapaxes(0, 1) if orientation in _SWAPPING_ORIENTATIONS else values


def _is_lossy_in_pillow(image: ImageFile.ImageFile) -> bool:
    """Return whether Pillow may truncate, rescale or misread the values of an unloaded image."""
    if image.format == "TIFF":
        tags = image.getexif()
        return tags.get(_Tag.PhotometricInterpretation) in _TIFF_GREY_OR_RGB and bool(
            np.max(tags.get(_Tag.BitsPerSample, 1)) > 8
            or np.max(tags.get(_Tag.SampleFormat, 1)) > 1
        )
    if image.format == "PNG":
        return image.mode != "I;16" and str(image.tile[0].args).endswith(";16B")
    if image.format == "PPM":  # these two decoders take the header's maximum value last
        decoder, _, _, arguments = image.tile[0]
        return decoder != "raw" and isinstance(arguments, tuple) and arguments[-1] > 255
    return False


def _decode_values(image: ImageFile.ImageFile) -> NDArray[Any]:
    """Decode the file of an unloaded TIFF, PNG or Netpbm image into its stored values."""
    file = image.fp
    assert file is not None
    if image.format == "TIFF":
        return _decode_tiff(file, image.tell())
    if image.format == "PNG":
        from imagecodecs import png_decode

        file.seek(0)
        return _apply_orientation(png_decode(file.read()), _read_orientation(image))
    decoder, _, offset, _ = image.tile[0]
    file.seek(offset)
    count = image.width * image.height * len(image.getbands())
    if decoder == "ppm_plain":
        values = np.fromstring(file.read(), np.uint16, sep=" ")[:count]
    else:
        values = np.frombuffer(file.read(2 * count), ">u2")
    if len(values) < count:
        raise ValueError("the file is truncated")
    return values.reshape(image.height, image.width, -1)


@contextmanager
def _open_tiff_page(file: IO[bytes], page_index: int) -> Iterator["TiffPage"]:
    from tifffile import TiffFile

    file.seek(0)
    with TiffFile(file) as tiff:
        if not tiff.pages:
            raise ValueError("the TIFF file is truncated or holds no image")
        page = tiff.pages[page_index].aspage()
        _check_size(page.imagewidth, page.imagelength, page.samplesperpixel * page.imagedepth)
        yield page


def _get_tiff_orientation(page: "TiffPage") -> int:
    orientation = page.tags.valueof(_Tag.Orientation)
    return int(orientation) if orientation in _ORIENTATIONS else 1


def _decode_tiff(file: IO[bytes], page_index: int) -> NDArray[Any]:
    with _open_tiff_page(file, page_index) as page:
        if page.photometric not in _TIFF_GREY_OR_RGB:
            raise ValueError(
                f"unsupported TIFF: photometric interpretation {int(page.photometric)} "
                f"with {page.bitspersample} bits per sample"
            )
        ends = np.add(page.dataoffsets, page.databytecounts)
        if ends.max(initial=0) > page.parent.filehandle.size:  # tifffile would pad a short tile
            raise ValueError("the file is truncated")
        # The axes are planar channels, depth, rows, columns and interleaved channels.
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        values = np.moveaxis(planes, 0, -1).reshape(page.imagelength, page.imagewidth, -1)[..., :3]
        if "GDAL_NODATA" in page.tags and values.dtype != np.uint8:
            values = np.where(values == page.nodata, np.float32("nan"), values)
        if page.photometric == _TIFF_MIN_IS_WHITE:
            values = (2**page.bitspersample - 1 if values.dtype.kind == "u" else 0) - values
        return _apply_orientation(values, _get_tiff_orientation(page))
