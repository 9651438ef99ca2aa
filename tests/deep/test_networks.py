import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import scaled_dot_product_attention
from torchvision.ops import MultiScaleRoIAlign

from acclimate.deep import backbones, resolve_config
from acclimate.deep.attention import PiecewiseAttention
from acclimate.deep.config import ModelConfig
from acclimate.deep.networks import build_labeller, build_network, train_on_best_proposals
from acclimate.deep.roi_align import GatherRoIAlign
from acclimate.deep.trainer import _parameter_groups
from tiny import TINY, tiny


@given(st.integers(0, 999), st.sampled_from([(64, 96), (160, 128)]))
def test_gathering_matches_torchvisions_roi_align(seed, size):
    torch.manual_seed(seed)
    maps = {
        str(i): torch.randn(2, 3, size[0] // (4 << i), size[1] // (4 << i), requires_grad=True)
        for i in range(4)
    }
    corners = torch.rand(12, 2) * 120 - 10
    boxes = list(torch.cat([corners, corners + 2 ** (torch.rand(12, 2) * 8)], 1).split([5, 7]))
    upstream, results = torch.randn(12, 3, 7, 7), []
    for pooler in (GatherRoIAlign, MultiScaleRoIAlign):
        pooled = pooler(list(maps), 7, 2, canonical_scale=56)(maps, boxes, [size] * 2)
        gradients = torch.autograd.grad(pooled, [*maps.values()], upstream, materialize_grads=True)
        results.append((pooled, *gradients))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("detector", "head"),
    [
        ("faster-rcnn", "rpn.head.cls_logits"),
        ("faster-rcnn", "roi_heads.box_predictor.cls_score"),
        ("retinanet", "head.classification_head.cls_logits"),
    ],
)
def test_an_ignored_region_is_never_taught_as_background(detector, head):
    """Only background pushes the object's logit down, which is a positive gradient."""
    network = build_network(
        resolve_config("cpu", tiny(model={"detector": detector})).model, 1, False
    )
    outputs = []
    network.get_submodule(head).register_forward_hook(lambda *call: outputs.append(call[2]))

    def pushed_down(ignored):
        torch.manual_seed(0)
        outputs.clear()
        target = {
            "boxes": torch.tensor([[8.0, 8, 40, 40]]),
            "labels": torch.tensor([1]),
            "ignored": torch.tensor(ignored).reshape(-1, 4),
        }
        loss = sum(network([torch.rand(3, 96, 96)], [target]).values())
        gradients = torch.autograd.grad(loss, outputs)
        if head != "rpn.head.cls_logits":
            gradients = [gradient[:, 1::2] for gradient in gradients]  # label 0 is no object
        return sum(int((gradient > 0).sum()) for gradient in gradients)

    assert pushed_down([]) > 0
    assert pushed_down([-999.0, -999, 999, 999]) == 0


@pytest.mark.parametrize("backbone", ["test_vit", "test_convnext", "swin_tiny_patch4_window7_224"])
def test_any_kind_of_backbone_gives_the_pyramids_strides(backbone):
    config = resolve_config("cpu", tiny(model={"backbone": backbone})).model
    levels = build_network(config, 1, False).backbone(torch.rand(1, 3, 128, 192))
    assert [level.shape[1:] for level in levels.values()] == [
        (16, 128 // stride, 192 // stride) for stride in (4, 8, 16, 32, 64)
    ]


def test_a_pretrained_backbone_of_small_weights_learns_more_slowly():
    def share(size, **model):
        network = build_network(resolve_config("cpu", TINY).model, 1, pretrained=False)
        for weight in network.backbone.body.parameters():
            torch.nn.init.constant_(weight, size)
        groups = _parameter_groups(network, ModelConfig(**model), share=1, peak_rate=1e-3)
        return [group["share"] for group in groups if group["params"]]

    assert share(0.02) == pytest.approx([0.1, 1])
    assert share(0.3) == share(0.02, pretrained=False) == [1, 1]
    assert share(0.02, detector="custom") == pytest.approx([0.1])


def test_the_labeller_moves_a_box_twice_and_lets_its_neighbours_vote():
    config = resolve_config("cpu", tiny())
    heads = build_labeller(config.model, config.labeller, 2).roi_heads.eval()
    for layer in heads.box_predictor.children():
        layer.weight.data.zero_(), layer.bias.data.zero_()
    heads.box_predictor.cls_score.bias.data = torch.tensor([1.0, 1, 6]).log()
    heads.box_predictor.bbox_pred.bias.data[8] = 1  # class 2 moves right by a tenth of the width
    maps = {str(i): torch.rand(2, 16, 32 >> i, 32 >> i) for i in range(4)}
    proposals = [torch.tensor([[0.0, 0, 40, 40], [0, 2, 40, 42]]), torch.zeros(0, 4)]
    (found, nothing), _ = heads(maps, proposals, [(128, 128)] * 2)
    assert (found["labels"].tolist(), len(nothing["boxes"])) == ([2], 0)
    torch.testing.assert_close(found["boxes"], torch.tensor([[8.0, 1, 48, 41]]))
    torch.testing.assert_close(found["scores"], torch.tensor([0.75]))


def test_the_labellers_features_do_not_depend_on_how_a_batch_is_split(monkeypatch):
    config = resolve_config("cpu", tiny())
    backbone = build_labeller(config.model, config.labeller, 1).backbone.eval()
    images = torch.rand(3, 3, 64, 96)
    whole = backbone(images)
    monkeypatch.setattr(backbones, "_FEW_TOKENS", 2 * 4 * 6)
    torch.testing.assert_close(backbone(images), whole, atol=0.02, rtol=0)


@given(st.integers(1, 3), st.sampled_from([1, 37, 900]), st.booleans())
def test_attention_in_pieces_matches_torchs(images, tokens, masked):
    torch.manual_seed(tokens)
    parts = torch.randn(images, tokens, 3, 2, 8).bfloat16().permute(2, 0, 3, 1, 4)
    mask = torch.eye(tokens, dtype=torch.bool) if masked else None
    wanted = scaled_dot_product_attention(*parts.double(), attn_mask=mask)
    with PiecewiseAttention():
        found = scaled_dot_product_attention(*parts, attn_mask=mask, dropout_p=0.0)
    torch.testing.assert_close(found.double(), wanted, atol=0.04, rtol=0)


def test_a_tiny_first_image_changes_no_later_detection():
    image, results = torch.rand(3, 96, 128), []
    for first in (image, image[:, :34]):
        torch.manual_seed(0)
        network = build_network(resolve_config("cpu", tiny()).model, 1, False).eval()
        network([first])
        results.append(network([image]))
    torch.testing.assert_close(*results)


def test_fewer_proposals_reach_the_roi_head_in_training_alone():
    torch.manual_seed(0)
    network, counts = build_network(ModelConfig(**TINY["model"]), 1, False), []
    network.rpn.register_forward_hook(lambda *call: counts.append(len(call[2][0][0])))
    nothing = torch.zeros(0, 4)
    target = {"boxes": nothing, "labels": torch.zeros(0).long(), "ignored": nothing}
    train_on_best_proposals(network, 7)
    for training in (True, False):
        network.train(training)([torch.rand(3, 128, 128)], [target])
    assert counts == [7, TINY["model"]["proposals"]]
