"""Export a detector as one ONNX file, once onnxruntime has reproduced its detections."""

import copy
import json
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor, nn
from torchvision.transforms.functional import pil_to_tensor

from acclimate.data import DataLike, Sample, read_images
from acclimate.data.images import open_image
from acclimate.data.model import evenly
from acclimate.deep.detector import DeepDetector
from acclimate.deep.inference import Predictor
from acclimate.deep.scaling import resize_to_input_scale
from acclimate.deep.tiling import LABEL, SCORE, get_max_tile_side
from acclimate.errors import AcclimateError
from acclimate.files import PathLike, write_bytes
from acclimate.outputs import Output, OutputKind, check_outputs

# One image is traced, and the others verify the result.
_IMAGE_COUNT, _CANDIDATE_COUNT = 3, 12
_COMPARED_COUNT = 10
_SCORE_TOLERANCE, _CORNER_TOLERANCE = 0.02, 0.02  # the second is a fraction of the box's size
# Rounding can reorder near-equal scores, and NMS then keeps another box.
_MAX_UNMATCHED_FRACTION = 0.2


def export(
    run: PathLike | DeepDetector,
    out: PathLike,
    *,
    images: DataLike | None = None,
    scale: float | None = None,
    max_detections: int | None = None,
    overwrite: bool = False,
    network: nn.Module | None = None,
) -> None:
    """Write a detector as ONNX, with its class names, input scale, tiles and limits inside.

    Args:
        run: A finished run directory, or a detector.
        out: The ONNX file to write.
        images: Images to verify the export on. By default, synthetic ones are used.
        scale: A fixed input scale, as in `DeepDetector.with_options`.
        max_detections: A fixed number of rows for each image.
        overwrite: Whether `out` may be an existing file that is not an earlier export.
        network: The network to load `run` into, for a detector of the user's own.

    Raises:
        AcclimateError: `out` may not be written, the network cannot be traced, it detects nothing
            in any verification image, or onnxruntime gives other boxes, labels or scores.
    """
    image_set = None if images is None else read_images(images)
    inputs = [None if isinstance(run, DeepDetector) else run, image_set]
    check_outputs([Output(out, OutputKind.ONNX)], inputs, overwrite=overwrite)
    detector = run if isinstance(run, DeepDetector) else DeepDetector.load(run, network)
    detector = copy.deepcopy(detector).with_options(scale=scale, max_detections=max_detections)
    detector.network.cpu()
    samples = image_set.samples if image_set else ()

    if len(frames := _select_frames(detector, samples)) == _IMAGE_COUNT:
        content = _build_verified_model(detector, frames)
    else:
        # Every proposal is then a detection, and the graphs differ in that one constant.
        permissive = copy.deepcopy(detector)
        for module in permissive.network.modules():
            if hasattr(module, "score_thresh"):
                module.score_thresh = 0.0  # type: ignore[assignment]
        if len(frames := _select_frames(permissive, samples)) < _IMAGE_COUNT:
            raise AcclimateError(
                "the export cannot be verified, as the network detects nothing in the test "
                "images; give images that hold objects with --images"
            )
        _build_verified_model(permissive, frames)
        content = _build_verified_model(detector, frames)
    write_bytes(out, content)


def _select_frames(detector: DeepDetector, samples: Sequence[Sample]) -> list[Image.Image]:
    """Return up to `_IMAGE_COUNT` images, of different sizes, in which something is detected."""
    originals = (
        open_image(sample.path, sample.pixel_range or detector.pixel_range)
        for sample in evenly(samples, _CANDIDATE_COUNT)
    )
    # Some backbones keep the size that they were traced at, so each crop has another size.
    crops = (
        image.crop((0, 0, max(1, image.width - 36 * step), max(1, image.height - 20 * step)))
        for image in originals
        for step in range(_IMAGE_COUNT)
    )
    candidates = chain(crops, _draw_synthetic_frames())
    return list(
        islice((frame for frame in candidates if len(detector.detect(frame))), _IMAGE_COUNT)
    )


def _draw_synthetic_frames() -> Iterator[Image.Image]:
    rng = np.random.default_rng(0)
    for index in range(_CANDIDATE_COUNT):
        size = np.array([200, 136]) + index % _IMAGE_COUNT * np.array([46, 57])
        frame = Image.fromarray(rng.integers(0, 256, (8, 8, 3), np.uint8)).resize(size.tolist())
        for corner, sides in rng.uniform(
            [(0, 0), (8, 8)], np.array([0.8 * size, (90, 90)]), (8, 2, 2)
        ):
            colour = tuple(rng.integers(0, 256, 3).tolist())
            ImageDraw.Draw(frame).rounded_rectangle([*corner, *(corner + sides)], 4, colour)
        yield frame


def _build_verified_model(detector: DeepDetector, frames: Sequence[Image.Image]) -> bytes:
    """Trace on the first of `frames`, verify on the others, and return the file's bytes."""
    import onnx
    import onnxruntime

    from acclimate.deep.onnx_graph import build_onnx_model

    predictor = Predictor(detector.network, detector.config.model)
    example = resize_to_input_scale(frames[0], predictor.model)
    example.thumbnail((get_max_tile_side(predictor.model),) * 2)
    metadata = {"classes": detector.classes, "pixel_range": detector.pixel_range}
    try:
        model = build_onnx_model(predictor, pil_to_tensor(example).float())
        onnx.helper.set_model_props(model, {k: json.dumps(v) for k, v in metadata.items() if v})
        content = bytes(model.SerializeToString())
        session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        outputs = [session.run(None, {"images": np.asarray(frame)[None]}) for frame in frames[1:]]
    except Exception as error:  # the tracer's and the runtime's errors share no other class
        cause = str(error).strip().partition("\n")[0]
        raise AcclimateError(f"this network cannot be exported to ONNX: {cause}") from error
    for frame, (boxes, scores, labels) in zip(frames[1:], outputs, strict=True):
        actual = torch.from_numpy(np.column_stack([boxes[0], scores[0], labels[0]])[labels[0] >= 0])
        (expected,) = predictor.predict([frame])
        if not (_contains_top_rows(actual, expected) and _contains_top_rows(expected, actual)):
            raise AcclimateError(
                "this network cannot be exported: in ONNX it gives other detections "
                f"on a {frame.width} x {frame.height} image"
            )
    return content


def _contains_top_rows(rows: Tensor, reference: Tensor) -> bool:
    """Return whether `rows` has the box, label and score of the top detections of `reference`."""
    top = reference[reference[:, SCORE].argsort(descending=True)[:_COMPARED_COUNT], None]
    differences = (top - rows).abs()
    corner_tolerance = 0.5 + _CORNER_TOLERANCE * (top[..., 2:4] - top[..., :2]).amax(dim=-1)
    matches = differences[..., :4].amax(dim=-1) <= corner_tolerance
    matches &= (differences[..., SCORE] <= _SCORE_TOLERANCE) & (differences[..., LABEL] == 0)
    return int((~matches.any(dim=1)).sum()) <= _MAX_UNMATCHED_FRACTION * len(top)
