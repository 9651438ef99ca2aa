import pytest
import torch

import acclimate
from acclimate import deep
from acclimate.demo.comparison import DemoSize, deep_config

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_every_stage_runs_on_a_gpu_and_helps(day, night, night_test, tmp_path):
    config = deep_config(DemoSize(training_steps=400, translation_steps=200, adaptation_steps=200))
    config["labeller"] = {"steps": 200, "backbone": "test_vit"}
    before = deep.train(day, tmp_path / "source", preset="cpu", config=config)
    after = deep.adapt(before, day, night, tmp_path / "adapted", preset="cpu", config=config)
    assert after.device.type == "cuda"
    old, new = (
        acclimate.evaluate(acclimate.detect(m, night_test), night_test) for m in (before, after)
    )
    assert new.ap50 > max(old.ap50, 0.25)
    deep.export(after, tmp_path / "adapted.onnx")
