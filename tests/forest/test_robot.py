"""Kits, and the example robot on the installed library."""

import re
import subprocess

import numpy as np
import pytest

import acclimate
from acclimate import AcclimateError
from acclimate.forest import ForestDetector
from benchmarks.robot import Robot, as_ppm
from helpers import noise, run


@pytest.fixture(scope="module")
def robot():
    return Robot.build()


@pytest.fixture(scope="module")
def files(forest_detector, night, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kit")
    forest_detector.save(folder / "whole")
    forest_detector.adapt(night, "path").save(folder / "from-whole")
    assert run("forest", "kit", folder / "whole", "--out", folder / "kit").returncode == 0
    return folder


def test_a_kit_is_small_and_adapts_to_the_same_bytes(files, night):
    assert (files / "kit").stat().st_size < (files / "whole").stat().st_size * 0.7
    done = run("forest", "adapt", files / "kit", night.origin, "--out", files / "from-kit")
    assert "Path-Adapt" in done.stdout
    assert (files / "from-kit").read_bytes() == (files / "from-whole").read_bytes()


def test_a_kit_says_what_it_cannot_do(files, night):
    kit = acclimate.load(files / "kit")
    with pytest.raises(AcclimateError, match="a kit cannot detect"):
        kit.detect(noise(64, 64))
    with pytest.raises(AcclimateError, match="Path-Adapt only"):
        kit.adapt(night, "node")
    with pytest.raises(AcclimateError, match="'person' has no usable box"):
        kit.adapt(night.with_classes(["car"]))


def test_a_kit_never_replaces_its_detector(files):
    assert "would replace" in run("forest", "kit", files / "whole", "--out", files / "whole").stderr
    assert not acclimate.load(files / "whole").is_kit


def test_compact_weights_halve_the_file_and_keep_the_accuracy(day, day_test):
    models = [ForestDetector.train(day, trees=6, rounds=1, compact=c) for c in (True, False)]
    compact, exact = (len(model._model.encode()) for model in models)
    assert compact < 0.6 * exact
    compact, exact = (acclimate.evaluate(acclimate.detect(m, day_test), day_test) for m in models)
    assert compact.ap50 > exact.ap50 - 0.03


def test_the_robot_and_python_adapt_and_detect_alike(robot, files, night, tmp_path):
    frames = as_ppm(night, tmp_path)
    robot.adapt(files / "kit", frames, tmp_path / "adapted", 0)
    assert (tmp_path / "adapted").read_bytes() == (files / "from-whole").read_bytes()
    theirs, _ = robot.detect(tmp_path / "adapted", frames)
    ours = acclimate.detect(tmp_path / "adapted", frames)
    for a, b in zip(theirs.samples, ours.samples, strict=True):
        np.testing.assert_allclose(a.boxes, b.boxes, atol=1e-3)


def test_the_budget_that_a_refusal_names_is_enough(robot, files, night, night_test, tmp_path):
    frames = as_ppm(night, tmp_path)
    with pytest.raises(RuntimeError, match="too small") as refusal:
        robot.adapt(files / "kit", frames, tmp_path / "adapted", 1)
    needed = int(re.search(r"need (\d+)", str(refusal.value))[1])
    robot.adapt(files / "kit", frames, tmp_path / "adapted", (needed + 1) / 1e6)
    budgeted, free = (
        acclimate.evaluate(acclimate.detect(path, night_test), night_test).ap50
        for path in (tmp_path / "adapted", files / "from-whole")
    )
    assert budgeted > free - 0.05


def test_the_library_neither_prints_nor_exits(robot):
    listed = subprocess.check_output(["nm", "-DC", "--undefined-only", robot.library], text=True)
    assert "fsync" in listed
    assert not re.search(r"\b(f?printf|f?puts|_?exit|abort|signal|sigaction|cout|cerr)\b", listed)
