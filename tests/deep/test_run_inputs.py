"""Which inputs a repeated command counts as the same."""

import runpy
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import acclimate
from acclimate import AcclimateError, deep
from acclimate.deep import jobs
from acclimate.deep.fingerprints import fingerprint_difficulty
from acclimate.deep.trainer import Trainer
from helpers import noise, python
from tiny import tiny


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    for seed in range(2):
        Image.fromarray(noise(96, 64, seed)).save(tmp_path / f"photos/{seed}.bmp")
    return tmp_path / "photos"


@pytest.fixture
def adapt(tiny_run, day, tmp_path):
    def run_adaptation(target, out=tmp_path / "run", curriculum=(), start=tiny_run, **options):
        config = tiny(curriculum={"steps": 1, "batches": 1, **dict(curriculum)})
        source = replace(day, samples=day.samples[:2])
        return deep.adapt(
            start, source, target, out, preset="cpu", config=config, report=False, **options
        )

    return run_adaptation


def test_target_is_compared_by_content_and_pixel_range(adapt, photos, tmp_path):
    adapt(photos)
    adapt(shutil.copytree(photos, tmp_path / "moved"))
    with pytest.raises(AcclimateError, match="differs in target;"):
        adapt(acclimate.read_images(photos, pixel_range=(0, 100)))
    byte_count = (photos / "1.bmp").stat().st_size
    Image.fromarray(noise(96, 64, 9)).save(photos / "1.bmp")
    assert (photos / "1.bmp").stat().st_size == byte_count
    with pytest.raises(AcclimateError, match="differs in target;"):
        adapt(photos)


def test_edited_difficulty_csv_is_another_input(adapt, photos):
    path = photos / "scores.csv"
    curriculum = {"difficulty": "regressor", "difficulty_scores": str(path)}
    for text in ("image,score\n0.bmp,1.5\n1.bmp,2", "Image;Score\r\n0.bmp;1,5\r\n1.bmp;2\r\n"):
        path.write_text(text)
        adapt(photos, curriculum=curriculum)
    path.write_text("image,score\n0.bmp,2.5\n1.bmp,2")
    with pytest.raises(AcclimateError, match="differs in difficulty scores;"):
        adapt(photos, curriculum=curriculum)


@pytest.mark.parametrize("kind", ["file", "module", "callable"])
def test_edited_difficulty_function_file_is_another_input(tmp_path, monkeypatch, kind):
    path = tmp_path / f"ranking_by_{kind}.py"
    monkeypatch.syspath_prepend(tmp_path)
    reference = {"file": f"{path}:rank", "module": f"{path.stem}:rank", "callable": "boxes"}[kind]
    config = deep.resolve_config("cpu", {"curriculum": {"difficulty": reference}})

    def compute_fingerprint(sign):
        path.write_text(f"SIGN = {sign}\ndef rank(image, detections): return SIGN * image.mean()\n")
        function = runpy.run_path(path)["rank"] if kind == "callable" else None
        return fingerprint_difficulty(config, function)

    assert compute_fingerprint("+1") == compute_fingerprint("+1") != compute_fingerprint("-1")


def test_runs_inside_the_target_are_not_target_images(adapt, photos, caplog):
    caplog.set_level("INFO", "acclimate")
    for name in ("first", "second", "first"):
        adapt(photos, photos / name)
    assert (photos / "first/translated/images/0000.jpg").is_file()
    assert caplog.text.count("finished already") == 1
    first, second = ((photos / name / "run.json").read_text() for name in ("first", "second"))
    assert first == second


def test_fitted_settings_are_stored_and_options_are_compared(adapt, photos, monkeypatch):
    options = {"scale": 0.5, "max_detections": 7}
    model = adapt(photos, **options).config.model
    assert (model.frame_scales, model.max_detections) == (((96, 0.5),), 7)
    monkeypatch.delattr(jobs, "fit_detector_to_target")
    assert adapt(photos, **options).config.model == model
    with pytest.raises(AcclimateError, match="differs in scale;"):
        adapt(photos, max_detections=7)


def test_samples_take_the_starting_detectors_pixel_range(adapt, tiny_run, tmp_path, monkeypatch):
    thermal = (29000 + 8 * noise(96, 64)[..., 0].astype(np.uint16)).astype(np.uint16)
    Image.fromarray(thermal).save(tmp_path / "thermal.png")
    ranges, train = {}, Trainer.train

    def record_ranges(trainer, stage, mixture, until):
        ranges.update({s.path: s.pixel_range for samples, _ in mixture for s in samples})
        train(trainer, stage, mixture, until)

    monkeypatch.setattr(Trainer, "train", record_ranges)
    start = acclimate.load(tiny_run).with_options(pixel_range=(28000, 32000))
    assert adapt(tmp_path / "thermal.png", start=start).pixel_range == (28000, 32000)
    assert ranges[tmp_path / "thermal.png"] == (28000, 32000)
    for path, pixel_range in ranges.items():
        assert pixel_range == (None if "translated" in path.parts else (28000, 32000))


def test_wrong_path_fails_before_torch_is_imported(tiny_run, day, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    missing, new = tmp_path / "missing", tmp_path / "new"
    commands = [
        ["train", missing, "--out", new],
        ["train", day.origin, "--out", tmp_path],
        ["translate", "--source", day.origin, "--generator", missing, "--out", new],
        ["adapt", tiny_run, "--source", day.origin, "--target", day.origin, "--out", tiny_run],
        ["export", tiny_run, "--out", tmp_path / "notes.txt"],
        ["import", f"{missing}.py:build", "--class=car", "--out", new],
    ]
    code = f"""
import sys
from acclimate import AcclimateError
from acclimate.cli import app
for command in {[list(map(str, command)) for command in commands]}:
    try:
        app(["deep", *command])
    except AcclimateError:
        print("torch" in sys.modules)
"""
    assert python(code).split() == ["False"] * len(commands)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
