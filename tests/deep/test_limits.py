import pytest
import torch
from torchvision.models.detection.rpn import RegionProposalNetwork

from acclimate.deep.config import ModelConfig
from acclimate.deep.limits import copy_with_limits
from acclimate.deep.networks import build_network
from tiny import TINY

MODEL = ModelConfig(**TINY["model"])
ANCHOR_COUNTS, SHAPES = [900, 100], [(4000, 4000)] * 2


def draw_anchors(seed, confident_count):
    """Two images with disjoint anchors, of which the first has `confident_count` confident ones."""
    corners = 100 * torch.cartesian_prod(torch.arange(40.0), torch.arange(25.0))
    boxes = torch.cat([corners, corners + 50], dim=1).expand(2, -1, -1)
    logits = -5 * torch.rand(2, 1000, generator=torch.Generator().manual_seed(seed))
    logits[0, :confident_count] += 7
    return boxes, logits.view(-1, 1), SHAPES, ANCHOR_COUNTS


@pytest.mark.parametrize("seed", range(3))
def test_proposals_are_torchvisions_in_an_uncrowded_image(seed):
    proposer, arguments = build_network(MODEL, 1, False).rpn.eval(), draw_anchors(seed, 6)
    expected = RegionProposalNetwork.filter_proposals(proposer, *arguments)
    torch.testing.assert_close(proposer.filter_proposals(*arguments), expected)


def test_proposals_grow_in_the_crowded_image_alone():
    boxes, _ = build_network(MODEL, 1, False).rpn.eval().filter_proposals(*draw_anchors(0, 289))
    assert list(map(len, boxes)) == [3 * 289, MODEL.proposals]


def test_other_limits_share_the_weights_and_leave_the_network_unchanged():
    network = build_network(MODEL, 1, False).eval()
    limited = copy_with_limits(network, MODEL.model_copy(update={"max_detections": 300}))
    assert list(map(id, limited.parameters())) == list(map(id, network.parameters()))
    assert (limited.roi_heads.detections_per_img, limited.rpn.post_nms_top_n()) == (300, 600)
    assert (network.roi_heads.detections_per_img, network.rpn.post_nms_top_n()) == (100, 20)
