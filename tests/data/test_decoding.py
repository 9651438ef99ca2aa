"""Every container, bit depth and orientation decodes to the same upright image."""

import io
import struct
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import ExifTags, Image, ImageOps

from acclimate import AcclimateError
from acclimate.data.images import open_image, read_ahead, read_image, read_image_header
from helpers import noise, sample

RGB = noise(24, 16)
GREY = RGB[..., 0]
GREY_AS_RGB = np.dstack([GREY] * 3)
RADIOMETRIC_RANGE = (29000, 31040)
# The stored pixels of an upright image, from the EXIF standard's table of row 0 and column 0.
STORE = {
    1: lambda pixels: pixels,
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: np.rot90,
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: lambda pixels: np.rot90(pixels, -1),
}


def encode_radiometric(pixels):
    return 29000 + 8 * pixels.astype(np.uint16)


def add_alpha(values):
    return np.dstack([values, np.full(values.shape[:2], 65535, values.dtype)])


def make_exif(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


def write_png(path, values, orientation=1, *, exif_last=False):
    values = np.atleast_3d(values)
    height, width, channel_count = values.shape
    colour_type = {1: 0, 2: 4, 3: 2, 4: 6}[channel_count]
    header = struct.pack(">IIBBxxx", width, height, 8 * values.itemsize, colour_type)
    rows = b"".join(b"\0" + row.astype(f">u{values.itemsize}").tobytes() for row in values)
    body = [(b"eXIf", make_exif(orientation).tobytes()[6:]), (b"IDAT", zlib.compress(rows))]
    chunks = [(b"IHDR", header), *(body[::-1] if exif_last else body), (b"IEND", b"")]
    path.write_bytes(
        b"\x89PNG\r\n\x1a\n"
        + b"".join(
            struct.pack(">I", len(data)) + tag + data + struct.pack(">I", zlib.crc32(tag + data))
            for tag, data in chunks
        )
    )


def write_tiff(path, values, orientation=1, **options):
    options.setdefault("photometric", "rgb" if values.ndim == 3 else "minisblack")
    tifffile.imwrite(path, values, extratags=[(274, "H", 1, orientation)], **options)


def write_netpbm(path, values, max_value=65535, *, plain=False):
    height, width = values.shape[:2]
    magic = values.ndim + (0 if plain else 3)
    body = " ".join(map(str, values.flat)).encode() if plain else values.astype(">u2").tobytes()
    path.write_bytes(f"P{magic}\n# comment\n{width} {height}\n{max_value}\n".encode() + body)


def make_pillow_writer(file_format, encode=np.asarray, **options):
    def write_image(path, pixels, orientation):
        image = Image.fromarray(encode(pixels))
        image.save(path, file_format, exif=make_exif(orientation), **options)

    return write_image


def write_heic(path, pixels, orientation):
    heif = pillow_heif.from_bytes("RGB", pixels.shape[1::-1], pixels.tobytes())
    heif.save(path, exif=make_exif(orientation).tobytes(), quality=-1, chroma=444)


def assert_all_sources_decode_to(path, expected, pixel_range=RADIOMETRIC_RANGE, tolerance=0):
    sources = {"path": path, "string": str(path)}
    try:
        sources["unloaded"] = Image.open(io.BytesIO(path.read_bytes()))
        with Image.open(path) as sources["loaded"], Image.open(path) as sources["transposed"]:
            sources["loaded"].load()
            ImageOps.exif_transpose(sources["transposed"], in_place=True)
    except Image.UnidentifiedImageError:
        pass
    sources["decoded"] = open_image(path, pixel_range)
    for name, source in [*sources.items()] * 2:
        actual = read_image(source, pixel_range)
        assert actual.dtype == np.uint8
        np.testing.assert_allclose(actual.astype(int), expected, atol=tolerance, err_msg=name)
    assert read_image_header(path)[:2] == expected.shape[1::-1]


ORIENTED_WRITERS = {
    "jpeg": make_pillow_writer("JPEG", quality=100),
    "png": make_pillow_writer("PNG"),
    "png-exif-last": lambda p, v, o: write_png(p, v, o, exif_last=True),
    "png-grey16": lambda p, v, o: write_png(p, encode_radiometric(v[..., 0]), o),
    "png-rgb16": lambda p, v, o: write_png(p, encode_radiometric(v), o, exif_last=True),
    "webp": make_pillow_writer("WEBP", lossless=True),
    "avif": make_pillow_writer("AVIF", quality=100, speed=10),
    "heic": write_heic,
    "tiff": write_tiff,
    "tiff-grey": lambda p, v, o: write_tiff(p, v[..., 0], o),
    "tiff-lzw": make_pillow_writer("TIFF", compression="tiff_lzw"),
    "tiff-grey16": lambda p, v, o: write_tiff(p, encode_radiometric(v[..., 0]), o),
    "tiff-rgb16": lambda p, v, o: write_tiff(p, encode_radiometric(v), o, compression="zlib"),
    "tiff-float64": lambda p, v, o: write_tiff(p, encode_radiometric(v).astype(float), o),
}


@pytest.mark.parametrize("orientation", STORE)
@pytest.mark.parametrize("container", ORIENTED_WRITERS)
def test_orientation_is_applied_once(tmp_path, container, orientation):
    path = tmp_path / "image"
    ORIENTED_WRITERS[container](
        path, np.ascontiguousarray(STORE[orientation](GREY_AS_RGB)), orientation
    )
    tolerance = 3 if container in ("jpeg", "avif", "heic") else 0
    assert_all_sources_decode_to(path, GREY_AS_RGB, tolerance=tolerance)
    assert read_image_header(path) == (24, 16, orientation)


@pytest.mark.parametrize("container", ["jpeg", "png", "webp", "tiff", "png-grey16"])
def test_derived_pillow_images_are_upright(tmp_path, container):
    path = tmp_path / "image"
    ORIENTED_WRITERS[container](path, np.ascontiguousarray(STORE[6](GREY_AS_RGB)), 6)
    with Image.open(path) as image:
        for derived in (image.copy(), ImageOps.exif_transpose(image)):
            np.testing.assert_array_equal(read_image(derived), read_image(path))


def test_manually_rotated_photo_is_not_rotated_again(tmp_path):
    exif = make_exif(6)
    exif.get_ifd(ExifTags.IFD.Exif).update({0xA002: 16, 0xA003: 24})
    Image.fromarray(STORE[6](RGB)).save(tmp_path / "a.jpg", exif=exif)
    with Image.open(tmp_path / "a.jpg") as image:
        for derived in (image.rotate(-90, expand=True), image.convert("RGB")):
            np.testing.assert_array_equal(read_image(derived), read_image(tmp_path / "a.jpg"))


@pytest.mark.parametrize("orientation", [0, 9])
def test_invalid_orientation_is_ignored(tmp_path, orientation):
    write_png(tmp_path / "a.png", RGB, orientation)
    assert_all_sources_decode_to(tmp_path / "a.png", RGB)


@pytest.mark.parametrize("orientation", [1, 6])
def test_callers_image_is_not_modified(tmp_path, orientation):
    write_png(tmp_path / "a.png", RGB, orientation)
    with Image.open(tmp_path / "a.png") as image:
        open_image(image).paste("red", (0, 0, 9, 9))
        np.testing.assert_array_equal(image, RGB)
        assert image.getexif()[ExifTags.Base.Orientation] == orientation
    values = np.where(GREY > 9, GREY, np.nan)
    values.flags.writeable = False
    assert read_image(values).shape == RGB.shape


HIGH_BIT_DEPTH_WRITERS = {
    "png": write_png,
    "png-alpha": lambda p, v: write_png(p, add_alpha(v)),
    "netpbm": write_netpbm,
    "netpbm-15-bit": lambda p, v: write_netpbm(p, v, 32767),
    "netpbm-plain": lambda p, v: write_netpbm(p, v, plain=True),
    "tiff-big-endian": lambda p, v: write_tiff(p, v, byteorder=">"),
    "tiff-lzw-tiled": lambda p, v: write_tiff(
        p, v, compression="lzw", predictor=True, tile=(16, 16)
    ),
    "bigtiff": lambda p, v: write_tiff(p, v, bigtiff=True),
    "tiff-alpha": lambda p, v: write_tiff(
        p, add_alpha(v), photometric="rgb" if v.ndim == 3 else "minisblack", extrasamples=[2]
    ),
    **{
        f"tiff-{dtype}": lambda p, v, dtype=dtype: write_tiff(p, v.astype(dtype))
        for dtype in ("uint16", "int16", "uint32", "int32", "float32", "float64")
    },
}


@pytest.mark.parametrize("is_colour", [False, True])
@pytest.mark.parametrize("container", HIGH_BIT_DEPTH_WRITERS)
def test_high_bit_depth_files_keep_their_low_bits(tmp_path, container, is_colour):
    pixels, expected = (RGB, RGB) if is_colour else (GREY, GREY_AS_RGB)
    HIGH_BIT_DEPTH_WRITERS[container](tmp_path / "image", encode_radiometric(pixels))
    assert_all_sources_decode_to(tmp_path / "image", expected)
    assert_all_sources_decode_to(tmp_path / "image", expected, None, tolerance=1)


@pytest.mark.parametrize(
    ("values", "options", "pixel_range", "expected"),
    [
        ((GREY - 128.0).astype(np.int8), {}, (-128, 127), GREY_AS_RGB),
        (GREY.astype(np.uint32) << 24, {}, (0, 255 << 24), GREY_AS_RGB),
        (GREY.astype(np.float16), {}, (0, 255), GREY_AS_RGB),
        (GREY.astype(np.uint16) * 16, {"bitspersample": 12}, (0, 4080), GREY_AS_RGB),
        (~(GREY.astype(np.uint16) * 257), {"photometric": "miniswhite"}, None, GREY_AS_RGB),
        (encode_radiometric(RGB).transpose(2, 0, 1), {"planarconfig": "separate"}, None, RGB),
        (
            encode_radiometric(np.dstack([RGB, RGB[..., :2]])),
            {"photometric": "minisblack", "planarconfig": "contig"},
            None,
            RGB,
        ),
        (
            np.dstack([GREY, GREY * 0 + 255]),
            {"photometric": "minisblack", "extrasamples": [1]},
            None,
            GREY_AS_RGB,
        ),
    ],
    ids=["int8", "uint32", "float16", "packed", "inverted", "planar", "5-band", "premultiplied"],
)
def test_other_tiff_layouts(tmp_path, values, options, pixel_range, expected):
    write_tiff(tmp_path / "a.tif", values, **options)
    assert_all_sources_decode_to(tmp_path / "a.tif", expected, pixel_range)


def test_declared_no_data_value_does_not_set_the_range(tmp_path):
    values = np.hstack([encode_radiometric(GREY), np.full_like(GREY, 1234, np.uint16)])
    tifffile.imwrite(tmp_path / "a.tif", values, extratags=[(42113, "s", 0, "1234")])
    expected = np.hstack([GREY, 0 * GREY]).astype(int)
    np.testing.assert_allclose(read_image(tmp_path / "a.tif")[..., 0], expected, atol=1)


def test_pillow_image_decodes_its_current_tiff_page(tmp_path):
    write_tiff(tmp_path / "a.tif", encode_radiometric(np.stack([RGB, ~RGB])), photometric="rgb")
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), RGB)
    with Image.open(tmp_path / "a.tif") as image:
        image.seek(1)
        np.testing.assert_array_equal(read_image(image), ~RGB)
        image.load()
        np.testing.assert_array_equal(read_image(image), ~RGB)


def test_edited_pillow_image_is_not_replaced_by_its_file(tmp_path):
    write_png(tmp_path / "a.png", encode_radiometric(RGB))
    with Image.open(tmp_path / "a.png") as image:
        image.paste("red", (0, 0, 9, 9))
        np.testing.assert_array_equal(read_image(image), image)


@pytest.mark.parametrize(
    ("suffix", "modes"),
    [
        ("png", ["1", "L", "LA", "P", "RGB", "RGBA"]),
        ("tif", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "YCbCr"]),
        ("jpg", ["L", "RGB", "CMYK"]),
        ("bmp", ["1", "L", "P", "RGB"]),
        ("ppm", ["1", "L", "RGB"]),
    ],
)
def test_8_bit_files_decode_as_in_pillow_and_ignore_the_range(tmp_path, suffix, modes):
    for mode in modes:
        path = tmp_path / f"{mode}.{suffix}"
        Image.fromarray(RGB // 4).convert(mode).save(path)
        with Image.open(path) as image:
            assert_all_sources_decode_to(path, np.asarray(image.convert("RGB")))


def test_cmyk_jpeg_has_the_original_colours(tmp_path):
    Image.fromarray(RGB).convert("CMYK").save(tmp_path / "a.jpg", quality=100)
    assert_all_sources_decode_to(tmp_path / "a.jpg", RGB, tolerance=3)


@pytest.mark.parametrize("container", ["png", "netpbm", "tiff-float64", "tiff-lzw-tiled", "heic"])
@pytest.mark.parametrize("fraction", [0, 0.02, 0.7])
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_truncated_file_is_named_in_one_line(tmp_path, container, fraction):
    path = tmp_path / "image"
    if container == "heic":
        write_heic(path, RGB, 1)
    else:
        HIGH_BIT_DEPTH_WRITERS[container](path, encode_radiometric(RGB))
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    with pytest.raises(AcclimateError, match=r"^\S+image: cannot read the image: .+$"):
        read_image(path)


@pytest.mark.parametrize("container", ["png-rgb16", "tiff-float64", "heic"])
def test_size_limit_applies_to_every_decoder(tmp_path, monkeypatch, container):
    ORIENTED_WRITERS[container](tmp_path / "image", RGB, 1)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    with pytest.raises(AcclimateError, match="limit of 200 pixels"):
        read_image(tmp_path / "image")


def test_heic_without_its_decoder_names_the_extra(tmp_path, monkeypatch):
    write_heic(tmp_path / "a.heic", RGB, 1)
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(AcclimateError, match=r"a\.heic: .*acclimate\[heic\]"):
        read_image_header(tmp_path / "a.heic")


def test_read_ahead_yields_an_error_and_continues(tmp_path):
    write_png(tmp_path / "b.png", RGB)
    (_, error), (_, pixels) = read_ahead([sample(str(tmp_path / n)) for n in ("a.png", "b.png")])
    assert isinstance(error, AcclimateError)
    assert "a.png: cannot read the image: No such file" in str(error)
    np.testing.assert_array_equal(pixels, RGB)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.dstack([RGB, GREY]), RGB),
        (GREY, GREY_AS_RGB),
        (RGB[..., :2], GREY_AS_RGB),
        (RGB[:, ::-1], np.fliplr(RGB)),
        (RGB / 255, RGB),
        (RGB.astype(np.float32), RGB),
        (RGB.tolist(), RGB),
        (encode_radiometric(RGB).astype(">u2"), RGB),
    ],
)
def test_arrays_become_contiguous_rgb(values, expected):
    np.testing.assert_array_equal(read_image(values), expected)
    np.testing.assert_array_equal(open_image(values), expected)
    assert read_image(values).flags.c_contiguous


@pytest.mark.parametrize("values", [RGB[None], RGB[:0], RGB.transpose(2, 0, 1), RGB > 9, None])
def test_other_arrays_are_rejected(values):
    with pytest.raises(AcclimateError, match="an image must be a path, a Pillow image, or an"):
        read_image(values)
