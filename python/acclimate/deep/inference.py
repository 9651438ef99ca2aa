"""Run a network over frames of any size and with any number of objects."""

from collections.abc import Sequence
from itertools import batched

import torch
from PIL import Image
from torch import Tensor, nn
from torchvision.transforms.functional import pil_to_tensor

from acclimate.deep import limits, tiling
from acclimate.deep.config import ModelConfig
from acclimate.deep.scaling import resize_to_input_scale
from acclimate.errors import AcclimateError

# A CPU gains nothing from batches whose activations far exceed its cache.
BATCH_PIXELS = {"cpu": 500_000, "cuda": 6_000_000}
_MAX_SCALED_PIXELS = 200_000_000


def _convert_to_rows(output: dict[str, Tensor]) -> Tensor:
    """Return a network's output as ranked detection rows with 0-based labels, less empty boxes."""
    boxes, labels = output["boxes"].float(), output["labels"]
    is_valid = (labels > 0) & (boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1])
    columns = [boxes, output["scores"].float()[:, None], (labels - 1).float()[:, None]]
    rows = torch.cat(columns, dim=1)[is_valid]
    # The exporter has no stable sort, but ONNX's TopK breaks ties by index as well.
    stable = {} if torch.onnx.is_in_onnx_export() else {"stable": True}
    return rows[rows[:, tiling.SCORE].sort(descending=True, **stable).indices]


class Predictor:
    """Applies the scale and the limits of `model` to `network`. Results are rows on the CPU."""

    def __init__(self, network: nn.Module, model: ModelConfig) -> None:
        self.model = model
        self.device = next(network.parameters()).device
        self.base_limit = limits.get_base_limit(network, model)
        self.max_limit = limits.get_max_limit(network, model)
        self.network = limits.copy_with_limits(network, model)

    def run_network(self, pixels: Sequence[Tensor]) -> list[Tensor]:
        """Return the detections of each (3, height, width) tensor of values from 0 to 255."""
        outputs = self.network([image / 255 for image in pixels])
        results = [_convert_to_rows(output) for output in outputs]
        return [limits.apply_limit(rows, self.base_limit)[: self.max_limit] for rows in results]

    @torch.inference_mode()
    def predict(self, images: Sequence[Image.Image]) -> list[Tensor]:
        """Return the detections of each RGB image, in its pixels."""
        if not any(tiling.needs_pyramid(*image.size, self.model) for image in images):
            return self._predict_whole_frames(images)
        if len(images) > 1:
            return [self.predict([image])[0] for image in images]
        return [tiling.merge_levels(*self.scan_pyramid(images[0]), self.model)]

    @torch.inference_mode()
    def scan_pyramid(self, image: Image.Image) -> tuple[Tensor, tiling.Pyramid]:
        """Return the mapped detections of the levels that the search reaches, and the pyramid."""
        pyramid = tiling.build_pyramid(torch.tensor(image.size, dtype=torch.float64), self.model)
        if image.width * image.height * pyramid.scales[-1] ** 2 > _MAX_SCALED_PIXELS:
            raise AcclimateError(
                f"a {image.width} x {image.height} image at scale {pyramid.scales[-1]:g} exceeds "
                f"the limit of {_MAX_SCALED_PIXELS:,} pixels; lower the scale"
            )
        rows = torch.zeros(0, tiling.LEVEL + 1)
        for level in pyramid.levels.unique():
            indices = torch.where(pyramid.levels == level)[0]
            tile_pixels = int(pyramid.sizes[indices[0]].prod())
            batch_size = max(1, BATCH_PIXELS.get(self.device.type, 0) // tile_pixels)
            for batch in batched(indices, batch_size):
                results = self._run_on_images([_extract_tile(image, pyramid, i) for i in batch])
                pairs = zip(results, batch, strict=True)
                rows = torch.cat(
                    [rows, *(tiling.map_to_frame(*p, pyramid, self.model) for p in pairs)]
                )
            if tiling.is_search_finished(tiling.compute_evidence(rows, pyramid), level, pyramid):
                break
        return rows, pyramid

    def _predict_whole_frames(self, images: Sequence[Image.Image]) -> list[Tensor]:
        inputs = [resize_to_input_scale(image, self.model) for image in images]
        results = self._run_on_images(inputs)
        for rows, image, resized in zip(results, images, inputs, strict=True):
            rows[:, :4] *= torch.tensor(image.size * 2) / torch.tensor(resized.size * 2)
        return results

    def _run_on_images(self, images: Sequence[Image.Image]) -> list[Tensor]:
        inputs = [pil_to_tensor(image).to(self.device) for image in images]
        return [rows.cpu() for rows in self.run_network(inputs)]


def _extract_tile(image: Image.Image, pyramid: tiling.Pyramid, index: Tensor) -> Image.Image:
    left, top, right, bottom = pyramid.regions[index].long().tolist()
    size = pyramid.sizes[index].long().tolist()
    return image.crop((left, top, right, bottom)).resize(size, Image.Resampling.BILINEAR)
