import numpy as np
import pytest
from PIL import Image

from acclimate import AcclimateError, detect, evaluate
from acclimate.demo import DemoSize, draw_scene, run_demo

SMALL = DemoSize(12, 4, 6, trees=4, training_steps=3, translation_steps=2, adaptation_steps=3)


def test_the_figures_are_those_of_the_saved_models(tmp_path):
    forest, deep = run_demo(tmp_path, size=SMALL)
    held_out = tmp_path / "scenes/night-test"
    for figure, model in [
        (forest.before, "day.forest"),
        (forest.after, "night.forest"),
        (deep.after, "night-run"),
    ]:
        found = detect(tmp_path / "models" / model, held_out)
        assert figure == pytest.approx(evaluate(found, held_out).ap50)
    assert forest.gain > 0
    assert Image.open(forest.picture).size == Image.open(deep.picture).size

    assert run_demo(tmp_path, size=SMALL, seed=1)[0].after != forest.after


def test_directory_of_foreign_files_is_rejected(tmp_path):
    (tmp_path / "scenes").mkdir()
    with pytest.raises(AcclimateError, match="not an empty directory"):
        run_demo(tmp_path, size=SMALL)


def test_night_is_much_darker_than_day():
    day, night = (draw_scene(domain, np.random.default_rng(0))[0] for domain in ("day", "night"))
    assert night.mean() < 0.7 * day.mean()
