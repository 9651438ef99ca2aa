import json
import runpy

import pytest
import torch
from safetensors.torch import load_file

import acclimate
from acclimate import AcclimateError, deep
from acclimate.deep.custom import TorchvisionAdapter, check_calling_convention
from helpers import invoke
from tiny import tiny, write_toml

OWN_DETECTOR = """
import torch
from torchvision.models.detection import FCOS
from torchvision.models.detection.anchor_utils import AnchorGenerator

def build():
    torch.manual_seed(0)
    backbone = torch.nn.Conv2d(3, 32, 16, 16)
    backbone.out_channels = 32
    anchors = AnchorGenerator(((16,),), ((1.0,),))
    return FCOS(backbone, 3, 96, 160, anchor_generator=anchors, score_thresh=0.01)
"""
CONFIG = {name: v for name, v in tiny(translation={"steps": 0}).items() if name != "model"}


@pytest.fixture
def code(tmp_path):
    (tmp_path / "own.py").write_text(OWN_DETECTOR)
    return tmp_path / "own.py"


def test_a_users_detector_is_adapted_in_a_copy_of_the_same_shape(code, day, night, tmp_path):
    build = runpy.run_path(code)["build"]
    network = build()
    start = deep.DeepDetector.wrap(network, day.classes)
    deep.adapt(start, day, night, tmp_path / "run", preset="cpu", config=CONFIG)
    torch.testing.assert_close(network.state_dict(), build().state_dict())
    network.load_state_dict(load_file(tmp_path / "run/model.safetensors"))
    assert not torch.equal(network.backbone.weight, build().backbone.weight)
    with pytest.raises(AcclimateError, match="--network"):
        acclimate.load(tmp_path / "run")


def test_a_users_detector_from_the_command_line(code, day, night, tmp_path):
    own, a, b, found = f"{code}:build", tmp_path / "a", tmp_path / "b", tmp_path / "found.json"
    options = ["--preset=cpu", "--config", write_toml(tmp_path / "c.toml", CONFIG)]
    options += ["--source", day.origin, "--target", night.origin, "--network", own]
    for command in (
        ["deep", "import", own, "--class=person", "--class=car", "--out", a],
        ["deep", "adapt", a, "--out", b, *options],
        ["detect", b, night.samples[0].path, "--network", own, "--out", found],
    ):
        assert invoke(*command).exit_code == 0
    assert json.loads(found.read_text())["annotations"]


def test_ignored_regions_are_painted_out_but_not_the_objects_in_them():
    adapter = TorchvisionAdapter(lambda images, targets: (images[0][0], targets[0].keys()))
    boxes, ignored = torch.tensor([[[1.0, 0, 2, 1]], [[0, 0, 3, 1]]])
    shown, keys = adapter(
        [torch.ones(3, 1, 4)], [{"boxes": boxes, "labels": 1, "ignored": ignored}]
    )
    assert (shown[0] == 1).tolist() == [False, True, False, True]
    assert keys == {"boxes", "labels"}


class StubDetector(torch.nn.Module):
    def __init__(self, prediction=None, get_losses=lambda value: {"loss": value}):
        super().__init__()
        self.norm, self.get_losses = torch.nn.BatchNorm2d(3), get_losses
        empty = {"boxes": torch.zeros(0, 4), "scores": torch.zeros(0), "labels": torch.zeros(0)}
        self.prediction = empty | (prediction or {})

    def forward(self, images, targets=None):
        value = self.norm(torch.stack(images)).mean() + torch.rand(())
        return self.get_losses(value) if self.training else [self.prediction] * len(images)


def test_trial_call_changes_neither_model_nor_random_state():
    network, random_state = StubDetector().eval(), torch.get_rng_state()
    check_calling_convention(network, 2)
    assert not network.training
    torch.testing.assert_close(network.state_dict(), StubDetector().state_dict())
    assert torch.equal(torch.get_rng_state(), random_state)


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        (torch.nn.Conv2d(3, 3, 1), "eval mode failed with TypeError"),
        (torch.nn.Identity(), "no parameters"),
        (StubDetector({"scores": None}), "no tensor 'scores'"),
        (StubDetector({"boxes": torch.zeros(0, 5)}), "shapes"),
        (StubDetector(get_losses=lambda value: value), "training mode.*not a dict"),
        (StubDetector(get_losses=lambda value: {"loss": value.repeat(2)}), "not a scalar"),
        (StubDetector(get_losses=lambda value: {"loss": value.detach()}), "no loss has a gradient"),
    ],
)
def test_trial_call_states_the_convention(network, cause):
    with pytest.raises(AcclimateError, match=f"{cause}.*torchvision's convention"):
        check_calling_convention(network, 2)


def test_import_rejects_more_classes_than_the_model_has(code, tmp_path):
    classes = [f"--class={name}" for name in "abc"]
    arguments = ["deep", "import", f"{code}:build", *classes, f"--out={tmp_path / 'run'}"]
    with pytest.raises(AcclimateError, match="training mode, with labels 1 to 3"):
        invoke(*arguments)
    assert not (tmp_path / "run").exists()


def test_adapt_rejects_a_model_that_cannot_train(day, night, tmp_path):
    config = deep.resolve_config("cpu", {"model": {"detector": "custom"}})
    start = deep.DeepDetector(StubDetector(get_losses=lambda _: None), day.classes, config)
    with pytest.raises(AcclimateError, match="torchvision's convention"):
        deep.adapt(start, day, night, tmp_path / "run", preset="cpu", config=CONFIG)
    assert not (tmp_path / "run").exists()
