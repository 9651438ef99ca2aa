"""Give samples the upright size of their image files, and move their boxes to match."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from acclimate.data.images import ImageHeader, read_image_header
from acclimate.data.model import Floats, Sample
from acclimate.errors import AcclimateError

STORED, UPRIGHT = "stored", "upright"

# For each EXIF orientation: whether the axes swap, and whether x and y are then mirrored.
_TRANSFORMS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
# A box may overflow the image by this fraction of a side, and still fit it.
_FIT_TOLERANCE = 0.02


def align_with_files(
    samples: Sequence[Sample], box_orientation: str | None = None, *, is_fractional: bool = False
) -> list[Sample]:
    """Return `samples` with the upright sizes of their files, and with upright boxes in pixels.

    A sample whose file is missing is unchanged, because evaluation needs no pixels.

    Args:
        samples: Images that one tool labelled, with the sizes that it stated, or 0.
        box_orientation: "stored" or "upright": the pixels on which the boxes of images with an
            EXIF orientation were drawn. By default, the stated sizes and the boxes decide.
        is_fractional: The boxes are fractions of the image.

    Raises:
        AcclimateError: A stated size differs from the file's, or the orientation is ambiguous.
    """
    headers = [read_image_header(s.path) if s.path.is_file() else None for s in samples]
    pairs = list(zip(samples, headers, strict=True))
    evidence = [header and _infer_orientation(sample, header) for sample, header in pairs]
    observed = set(filter(None, evidence))
    default = box_orientation or (observed.pop() if len(observed) == 1 else None)
    aligned = []
    for (sample, header), orientation in zip(pairs, evidence, strict=True):
        if header is None:
            if is_fractional:
                read_image_header(sample.path)  # raises: fractions mean nothing without a size
            aligned.append(sample)
            continue
        boxes, size = sample.boxes, (header.width, header.height)
        states_upright_size = _swaps_axes(header) and (sample.width, sample.height) == size
        if header.orientation in _TRANSFORMS and len(boxes) and not states_upright_size:
            orientation = box_orientation or orientation or default
            if orientation is None and _states_stored_size(sample, header):
                raise AcclimateError(
                    f"{sample.path}: the image has EXIF orientation {header.orientation}, and its "
                    f"boxes may be drawn on the stored {sample.width} x {sample.height} pixels or "
                    f"the upright {header.width} x {header.height}; "
                    f"give --box-orientation {STORED} or --box-orientation {UPRIGHT}"
                )
            if orientation == STORED:
                boxes = _transform_boxes(
                    boxes, header.orientation, (1, 1) if is_fractional else size
                )
        if is_fractional:
            boxes = boxes * (size * 2)
        if boxes is not sample.boxes or (sample.width, sample.height) != size:
            sample = replace(sample, width=header.width, height=header.height, boxes=boxes)
        aligned.append(sample)
    return aligned


def _swaps_axes(header: ImageHeader) -> bool:
    return header.orientation >= 5 and header.width != header.height


def _states_stored_size(sample: Sample, header: ImageHeader) -> bool:
    return _swaps_axes(header) and (sample.height, sample.width) == (header.width, header.height)


def _infer_orientation(sample: Sample, header: ImageHeader) -> str | None:
    """Check the stated size. Unless it is upright, return the orientation that the boxes fit."""
    stated, upright = (sample.width, sample.height), (header.width, header.height)
    if stated == upright:
        return None
    if 0 not in stated and not _states_stored_size(sample, header):
        raise AcclimateError(
            f"{sample.path}: the image is {header.width} x {header.height}, "
            f"but its annotation says {sample.width} x {sample.height}"
        )
    if not _swaps_axes(header) or not len(sample.boxes):
        return None
    extent = sample.boxes[:, 2:].max(axis=0) / (1 + _FIT_TOLERANCE)
    fits_upright, fits_stored = (bool((extent <= size).all()) for size in (upright, upright[::-1]))
    return None if fits_upright == fits_stored else UPRIGHT if fits_upright else STORED


def _transform_boxes(boxes: Floats, orientation: int, upright_size: tuple[int, int]) -> Floats:
    swaps_axes, *mirrors = _TRANSFORMS[orientation]
    boxes = boxes[:, [1, 0, 3, 2] if swaps_axes else [0, 1, 2, 3]]
    for axis in np.flatnonzero(mirrors):
        boxes[:, [axis, axis + 2]] = upright_size[axis] - boxes[:, [axis + 2, axis]]
    return boxes
