"""The examples in the README and the manual, on drawn scenes and with tiny networks."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from acclimate.cli.commands import app
from acclimate.deep import config
from acclimate.demo import write_scenes
from acclimate.forest import ForestDetector
from acclimate.references import resolve_function
from tiny import tiny

ROOT = Path(__file__).parents[1]
# These need a download, or another project's weights.
NOT_RUN = ("inception-score", "--generator")
MINE = """
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torch import nn

def build():
    backbone = nn.Conv2d(3, 4, 8, 8)
    backbone.out_channels = 4
    return FasterRCNN(backbone, 3, 64, 96, rpn_anchor_generator=AnchorGenerator(((16,),)),
                      rpn_post_nms_top_n_test=10, box_batch_size_per_image=8)
"""


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


@pytest.fixture
def workshop(tmp_path, monkeypatch, forest_detector):
    """A folder with all that the examples name, and the variables that they use."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(config.PRESETS, "cpu", tiny())
    monkeypatch.setitem(config.PRESETS, "gpu", tiny())
    train = ForestDetector.train
    monkeypatch.setattr(
        ForestDetector, "train", lambda *a, **k: train(*a, **k | {"trees": 3, "rounds": 0})
    )
    for seed, name in enumerate(["source", "few-labels", "target", "test"]):
        write_scenes(tmp_path / name, "night" if seed else "day", 4, seed)
    forest_detector.save("source.forest")
    Path("mine.py").write_text(MINE)
    X, y = np.random.default_rng(0).random((20, 256)), np.arange(20) % 2
    return {
        "rgb_uint8_array": np.asarray(Image.open("test/images/0000.jpg")),
        "model": resolve_function("mine.py:build")(),
        **dict.fromkeys(["X", "X_target", "X_new"], X),
        **dict.fromkeys(["y", "y_target"], y),
    }


PAGES = ("data", "deep", "detection", "evaluation", "forest", "images", "robot", "scale")


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in PAGES)])
def test_a_pages_examples_run(page, workshop):
    if page == "docs/forest.md":
        # The forest can learn only from a detector that finds something.
        shutil.copy("source.forest", "adapted-run")
    ran = 0
    for language, text in blocks(page):
        if language == "python":
            exec(text, workshop)
        elif language == "toml":
            Path("a.toml").write_text(text)
            config.resolve_config("cpu", "a.toml")
        for line in text.splitlines() if language == "sh" else ():
            if line.startswith("acclimate ") and not any(word in line for word in NOT_RUN):
                assert not app(shlex.split(line, comments=True)[1:], standalone_mode=False)
                ran += 1
    assert ran >= 2


def test_the_manual_gives_every_deep_setting_with_its_default():
    manual = (ROOT / "docs/deep.md").read_text("utf-8")
    for section, values in config.Config().model_dump(exclude={"seed"}).items():
        for name, value in values.items():
            row = re.search(
                rf"^\| `{section}\.{name}` \|[^|\n]*\|([^|\n]*)\|.*\|.*\|$", manual, re.M
            )
            assert row, name
            expected = f"{value:g}" if type(value) is float else json.dumps(value).strip('"')
            assert row[1].strip(" `") == expected
