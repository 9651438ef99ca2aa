import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import batched
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import acclimate
from acclimate import AcclimateError, deep
from acclimate.data import read_image
from acclimate.deep import trainer
from acclimate.demo.comparison import DemoSize, deep_config
from benchmarks.large_frames import write_mosaic
from tiny import TINY, tiny

LEARNING = deep_config(DemoSize(training_steps=250))


@pytest.fixture(scope="module")
def learnt(day, tmp_path_factory):
    run = tmp_path_factory.mktemp("learnt")
    return deep.train(day, run, preset="cpu", config=LEARNING), run


def weights(run):
    return (run / "model.safetensors").read_bytes()


def ap50(detector, scenes):
    return acclimate.evaluate(acclimate.detect(detector, scenes), scenes).ap50


def test_retinanet_learns(day, day_test, tmp_path):
    config = deep_config(DemoSize(training_steps=550))  # it takes off later than Faster R-CNN
    trained = deep.train(day, tmp_path, detector="retinanet", preset="cpu", config=config)
    assert ap50(trained, day_test) > 0.25  # an untrained network scores under 0.01


def test_faster_rcnn_learns_and_its_run_detects_alike(learnt, day_test):
    trained, run = learnt
    assert ap50(trained, day_test) > 0.25
    image = read_image(day_test.samples[0].path)
    ours, loaded = trained.detect(image), acclimate.load(run).detect(image)
    np.testing.assert_allclose(loaded.boxes, ours.boxes, atol=1e-3)
    assert loaded.names == ours.names


@pytest.mark.parametrize(("columns", "zoom"), [(1, 6), (4, 1)])
def test_a_trained_detector_works_on_larger_frames(learnt, day_test, tmp_path, columns, zoom):
    scenes = replace(day_test, samples=day_test.samples[: max(4, columns**2)])
    frames = [
        write_mosaic(group, columns, zoom, tmp_path / f"{index}.jpg")
        for index, group in enumerate(batched(scenes.samples, columns**2))
    ]
    assert ap50(learnt[0], replace(scenes, samples=frames)) > 0.8 * ap50(learnt[0], scenes) > 0.2


def test_a_trained_detector_works_on_radiometric_frames(learnt, day_test):
    pixels = read_image(day_test.samples[0].path)
    expected = learnt[0].detect(pixels).above(0.3)
    actual = learnt[0].detect(29000 + 8 * pixels.astype(np.uint16)).above(0.1)
    assert len(expected)
    assert np.abs(actual.boxes[:, None] - expected.boxes).max(axis=2).min(axis=0).max() < 5


def test_a_collapse_is_said_and_undone(learnt, day, day_test, tmp_path, caplog):
    ruin = {"warmup_steps": 0, "steps": 6, "batches": 1, "learning_rate": 0.3}
    config = LEARNING | {"translation": {"steps": 0}, "curriculum": ruin}
    adapted = deep.adapt(learnt[1], day, day_test, tmp_path, preset="cpu", config=config)
    assert adapted.verdict.exit_status == 3
    assert "every round was rolled back" in adapted.verdict.notes[0]
    assert "Training collapsed by step 6: source_ap50 fell" in caplog.text
    assert weights(tmp_path) == weights(learnt[1])


def test_several_sources_share_classes_by_name(day, night, tmp_path):
    sources = [day.with_classes(["Car"]), night]
    assert deep.train(sources, tmp_path, preset="cpu", config=TINY).classes == ("Car", "person")


def test_the_paper_preset_runs_when_shrunk(tiny_run, day, night, tmp_path):
    config = tiny(translation={"epochs": 1}, training={"loader_workers": 0})
    source = replace(day, samples=day.samples[:2])
    adapted = deep.adapt(tiny_run, source, night, tmp_path, preset="paper", config=config)
    assert adapted.config.training.whole_images
    assert weights(tmp_path) != weights(tiny_run)
    assert not (tmp_path / "labeller.json").exists()


def test_boxes_are_in_the_callers_pixels(tiny_run, day):
    small = Image.open(day.samples[0].path).resize((160, 96))
    large = small.resize((480, 288), Image.Resampling.BICUBIC)
    detector = acclimate.load(tiny_run)
    seen = detector.detect(large.resize(small.size, Image.Resampling.BILINEAR))
    assert len(seen)
    pinned = detector.with_options(scale=1 / 3)
    np.testing.assert_allclose(pinned.detect(large).boxes, 3 * seen.boxes, atol=1e-3)


def test_one_seed_gives_one_run_with_any_loader_workers(tiny_run, day, tmp_path):
    # As in the docs, the script has no guard against a worker importing it.
    arguments = f"{day.origin!r}, 'a', preset='cpu', config={tiny(training={'loader_workers': 1})}"
    (tmp_path / "script.py").write_text(f"from acclimate import deep\ndeep.train({arguments})")
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)
    deep.train(day, tmp_path / "b", preset="cpu", config=TINY, seed=1)
    assert weights(tmp_path / "a") == weights(tiny_run) != weights(tmp_path / "b")


def test_labels_beside_the_target_images_change_nothing(tiny_run, day, night, tmp_path):
    bare = shutil.copytree(Path(night.origin) / "images", tmp_path / "bare")
    for name, target in (("a", night.origin), ("b", bare)):
        deep.adapt(tiny_run, day, target, tmp_path / name, preset="cpu", config=TINY)
    assert weights(tmp_path / "a") == weights(tmp_path / "b") != weights(tiny_run)


def test_no_pseudo_labels_is_said_and_the_target_is_not_taught(
    tiny_run, day, night, night_test, tmp_path, caplog
):
    config = tiny(translation={"steps": 0}, curriculum={"confident": 1})
    for name, target in (("a", night), ("b", night_test)):
        deep.adapt(tiny_run, day, target, tmp_path / name, preset="cpu", config=config)
    assert "no pseudo-labels" in caplog.text
    assert weights(tmp_path / "a") == weights(tmp_path / "b")


def poison(monkeypatch, steps):
    """Put a NaN into the batches of `steps`, which spoils the batch-norm statistics too."""
    draw, calls = trainer._draw_batch, iter(range(999))

    def poisoned(*arguments):
        images, targets = draw(*arguments)
        if next(calls) in steps:
            images[0][:] = torch.nan
        return images, targets

    monkeypatch.setattr(trainer, "_draw_batch", poisoned)


@pytest.mark.parametrize("detector", ["faster-rcnn", "retinanet"])
def test_one_nan_loss_is_skipped(day, tmp_path, monkeypatch, caplog, detector):
    poison(monkeypatch, {1})
    deep.train(day, tmp_path, detector=detector, preset="cpu", config=TINY)
    assert caplog.text.count("Skipped a step") == 1
    assert all(t.isfinite().all() for t in load_file(tmp_path / "model.safetensors").values())


def test_a_run_of_nan_losses_stops_with_the_cause(day, tmp_path, monkeypatch):
    poison(monkeypatch, range(999))
    with pytest.raises(AcclimateError, match="not finite for 20 steps"):
        deep.train(day, tmp_path, preset="cpu", config=tiny(training={"steps": 30}))
    with pytest.raises(AcclimateError, match="did not finish"):
        acclimate.load(tmp_path)


def test_a_finished_run_is_never_overwritten(tiny_run, day, night):
    before = weights(tiny_run)
    for start, cause in ((tiny_run, "replace the input"), (acclimate.load(tiny_run), "differs in")):
        with pytest.raises(AcclimateError, match=cause):
            deep.adapt(start, day, night, tiny_run, preset="cpu", config=TINY)
    assert weights(tiny_run) == before


@pytest.mark.parametrize("name", ["run.json", "model.safetensors"])
def test_a_truncated_run_file_is_named(tiny_run, tmp_path, name):
    path = shutil.copytree(tiny_run, tmp_path / "run") / name
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(AcclimateError, match=name):
        acclimate.load(tmp_path / "run")
