"""torchvision's detectors on a timm backbone. Network label 0 is the background."""

from typing import Any, cast

import torch
from accelerate.utils import convert_to_fp32
from torch import Tensor, nn
from torchvision.models.detection import RetinaNet
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.generalized_rcnn import GeneralizedRCNN
from torchvision.models.detection.rpn import RPNHead
from torchvision.models.detection.transform import GeneralizedRCNNTransform

from acclimate.deep.backbones import FrozenTransformerBackbone, PyramidBackbone
from acclimate.deep.config import LabellerConfig, ModelConfig
from acclimate.deep.ignoring import IgnoringRetinaNetHead, IgnoringRoIHeads
from acclimate.deep.limits import DEFAULT_DETECTIONS, AdaptiveProposalNetwork
from acclimate.deep.roi_align import GatherRoIAlign
from acclimate.deep.second_look import SecondLookRoIHeads
from acclimate.errors import AcclimateError

MIN_SCORE = 0.01
_ASPECTS = (0.5, 1.0, 2.0)
_ROI_BINS = 7
# A transformer's tokens are alike all over an object, so only its surroundings show where it ends.
_LABELLER_CONTEXT = 0.2

Backbone = PyramidBackbone | FrozenTransformerBackbone


class _Normalise(GeneralizedRCNNTransform):
    """Normalises and pads only: images arrive at the scale they are meant to be seen at."""

    def __init__(self, backbone: Backbone) -> None:
        statistics = backbone.body.pretrained_cfg
        super().__init__(1, 1, statistics["mean"], statistics["std"])

    def resize(self, image: Tensor, target: Any = None) -> tuple[Tensor, Any]:
        return image, target


def _convert_output_to_float32(_module: nn.Module, _inputs: Any, output: Any) -> Any:
    return convert_to_fp32(output)


def _with_full_precision_output(head: nn.Module) -> nn.Module:
    """Boxes are decoded in the type of the head's output."""
    head.register_forward_hook(_convert_output_to_float32)
    return head


def _anchors(backbone: Backbone, scales: list[float]) -> AnchorGenerator:
    sizes = tuple(tuple(stride * scale for scale in scales) for stride in backbone.strides)
    return AnchorGenerator(sizes, (_ASPECTS,) * len(sizes))


def _faster_rcnn(
    backbone: Backbone, config: ModelConfig, labels: int, roi_heads: type = IgnoringRoIHeads
) -> Any:
    channels = backbone.out_channels
    proposer = AdaptiveProposalNetwork(
        _anchors(backbone, [config.anchor_scale]),
        _with_full_precision_output(RPNHead(channels, len(_ASPECTS))),
        fg_iou_thresh=0.7,
        bg_iou_thresh=0.3,
        batch_size_per_image=256,
        positive_fraction=0.5,
        pre_nms_top_n={"training": 2 * config.proposals, "testing": 2 * config.proposals},
        post_nms_top_n={"training": 2 * config.proposals, "testing": config.proposals},
        nms_thresh=0.7,
    )
    heads = roi_heads(
        GatherRoIAlign(list("0123"), _ROI_BINS, 2, canonical_scale=28 * config.anchor_scale),
        TwoMLPHead(channels * _ROI_BINS**2, config.head_width),
        _with_full_precision_output(FastRCNNPredictor(config.head_width, labels)),
        fg_iou_thresh=0.5,
        bg_iou_thresh=0.5,
        batch_size_per_image=config.training_rois,
        positive_fraction=0.25,
        bbox_reg_weights=None,
        score_thresh=MIN_SCORE,
        nms_thresh=0.5,
        detections_per_img=DEFAULT_DETECTIONS,
    )
    return GeneralizedRCNN(backbone, proposer, heads, _Normalise(backbone))


def _retinanet(backbone: Backbone, config: ModelConfig, labels: int) -> Any:
    anchors = _anchors(backbone, [config.anchor_scale * factor for factor in (0.5, 0.8, 1.26)])
    head = IgnoringRetinaNetHead(
        backbone.out_channels, anchors.num_anchors_per_location()[0], labels
    )
    network = RetinaNet(
        backbone,
        labels,
        anchor_generator=anchors,
        head=_with_full_precision_output(head),
        score_thresh=MIN_SCORE,
        detections_per_img=DEFAULT_DETECTIONS,
    )
    network.transform = _Normalise(backbone)
    return network


def build_network(config: ModelConfig, class_count: int, pretrained: bool) -> nn.Module:
    """A detector that follows torchvision's calling convention."""
    if config.detector == "custom":
        raise AcclimateError("model.detector: train your own detector yourself, then import it")
    build, levels = (_faster_rcnn, 4) if config.detector == "faster-rcnn" else (_retinanet, 3)
    network = build(PyramidBackbone(config, levels, pretrained), config, class_count + 1)
    laid_out: nn.Module = network.to(memory_format=torch.channels_last)
    return laid_out


def train_on_best_proposals(faster_rcnn: Any, count: int) -> None:
    """The RoI head then draws its negatives from the few boxes that look most like objects."""
    faster_rcnn.rpn._post_nms_top_n["training"] = count


def build_labeller(model: ModelConfig, labeller: LabellerConfig, class_count: int) -> nn.Module:
    """Faster R-CNN on the frozen transformer, with the heads that `model` gives."""
    backbone = FrozenTransformerBackbone(labeller, model.pyramid_channels, model.pretrained)
    network = _faster_rcnn(backbone, model, class_count + 1, SecondLookRoIHeads)
    network.roi_heads.box_roi_pool.context = _LABELLER_CONTEXT
    return cast(nn.Module, network)
