"""Small data sets, built in memory or written to disk."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from typer.testing import CliRunner

from acclimate.cli.commands import app
from acclimate.data import Dataset, Sample

COMMAND = str(Path(sys.executable).with_name("acclimate"))


def sample(name, boxes=(), *, scores=None, labels=None, ignored=None, size=(1000, 1000)):
    count = len(boxes)
    return Sample(
        name,
        Path(name),
        *size,
        boxes=np.array(boxes, float).reshape(-1, 4),
        labels=np.array([0] * count if labels is None else labels, np.int64),
        ignored=np.array([False] * count if ignored is None else ignored, bool),
        scores=None if scores is None else np.array(scores, float),
    )


def dataset(*samples, classes=("thing",)):
    return Dataset(samples, classes)


def noise(width, height, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def coco(bboxes=(), *, name="a.png", size=(40, 20), category="car", **fields):
    """A COCO document of one image. `fields` go into every annotation."""
    return {
        "images": [{"id": 7, "file_name": name, "width": size[0], "height": size[1]}],
        "categories": [{"id": 3, "name": category}],
        "annotations": [{"image_id": 7, "category_id": 3, "bbox": b, **fields} for b in bboxes],
    }


def write_folder(folder, document):
    """Write the document, and an image for each entry that has none yet."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for image in document["images"]:
        path = folder / "images" / image["file_name"]
        if not path.exists():
            Image.fromarray(noise(image["width"], image["height"])).save(path)
    (folder / "annotations.json").write_text(json.dumps(document))
    return folder


def run(*arguments, **environment):
    """Run the installed command."""
    return subprocess.run(
        [COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, **environment},
    )


def invoke(*arguments):
    """Run a command in this process, which saves importing torch again."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def python(code, *arguments, **environment):
    """What a fresh interpreter prints."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def shifted_blobs(rows, seed, shift=0.0, columns=16):
    """Two classes, whose boundary turns and moves as `shift` grows."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 2
    direction = np.cos(np.arange(columns) + shift)
    return rng.normal(size=(rows, columns)) + np.outer(y - 0.5, 1.5 * direction) + shift, y
