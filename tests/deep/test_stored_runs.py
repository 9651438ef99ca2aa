"""The runs that release 0.1.0 wrote."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import acclimate
from acclimate import AcclimateError, deep
from acclimate.deep import runs

OPTIONS = {"preset": "cpu", "config": "config.toml"}


@pytest.fixture(autouse=True)
def _enter_copy(tmp_path, monkeypatch):
    stored = Path(__file__).parents[1] / "stored/run-format-1"
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "stored"))


def test_finished_run_gives_the_releases_detections():
    expected = json.loads(Path("detections.json").read_text())
    for detector in (acclimate.load("finished"), deep.train("source", "finished", **OPTIONS)):
        detections = detector.detect("target/images/0000.jpg")
        np.testing.assert_allclose(detections.boxes[:5], expected["boxes"], atol=0.01)
        np.testing.assert_allclose(detections.scores[:5], expected["scores"], atol=1e-5)
        assert detections.labels[:5].tolist() == expected["labels"]


def test_interrupted_training_resumes_to_the_releases_weights(caplog):
    caplog.set_level("INFO", "acclimate")
    trained = deep.train("source", "interrupted-training", **OPTIONS)
    assert "Resuming" in caplog.text
    expected = load_file("finished/model.safetensors")
    # Another CPU rounds differently, and may compute in bfloat16.
    torch.testing.assert_close(trained.network.cpu().state_dict(), expected, atol=0.02, rtol=0.05)


def test_interrupted_adaptation_resumes_without_fitting():
    run = Path("interrupted-adaptation")
    description, metrics = (run / "run.json").read_bytes(), (run / "metrics.csv").read_text()
    for _ in range(2):
        adapted = deep.adapt("finished", "source", "target/images", run, report=False, **OPTIONS)
        assert adapted.verdict.exit_status == 0
        assert adapted.config.model.frame_side == 0
    assert (run / "run.json").read_bytes() == description
    assert (run / "metrics.csv").read_text().startswith(metrics)
    assert list(runs.read_metrics(run)["Guard"]["agreement"]) == [0, 1, 3, 6]


def test_format_1_run_rejects_other_data():
    with Path("source/images/0001.jpg").open("ab") as file:
        file.write(b"\0")
    with pytest.raises(AcclimateError, match="differs in data;"):
        deep.train("source", "interrupted-training", **OPTIONS)


def test_new_run_is_format_2_and_a_later_format_is_rejected():
    deep.adapt("finished", "source", "target/images", "new", report=False, **OPTIONS)
    description = json.loads(Path("new/run.json").read_text())
    assert description["format"] == 2
    Path("new/run.json").write_text(json.dumps(description | {"format": 3}))
    with pytest.raises(AcclimateError, match="needs a newer acclimate"):
        acclimate.load("new")
