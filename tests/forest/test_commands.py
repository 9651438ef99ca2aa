"""The outputs and verdicts of `forest train`, `adapt` and `kit`, and of their Python calls."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

import acclimate
from acclimate import AcclimateError
from acclimate.cli.commands import app
from acclimate.data import write_coco
from acclimate.demo import write_scenes
from acclimate.forest import ForestDetector, LocalExpertForest
from helpers import shifted_blobs

QUICK = "--trees 1 --rounds 0"


@pytest.fixture(scope="module")
def small_detector(day):
    return ForestDetector.train(replace(day, samples=day.samples[:16]), trees=2, rounds=1)


@pytest.fixture(scope="module")
def few_scenes(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("few"), "night", 3, seed=3).origin


@pytest.fixture(autouse=True)
def working_directory(small_detector, few_scenes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small_detector.save("m.forest")
    shutil.copytree(few_scenes, "data")
    shutil.copytree(few_scenes, "check")
    Path("link.forest").symlink_to("m.forest")
    Path("notes.html").write_text("notes")


def run_forest(arguments):
    return CliRunner().invoke(app, ["forest", *arguments.split()], catch_exceptions=False)


def read_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def edit_labels(edit_sample):
    dataset = acclimate.read_dataset("data")
    samples = [edit_sample(sample) for sample in dataset.samples]
    write_coco(replace(dataset, samples=samples), Path("data/annotations.json"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train data --out data/annotations.json --overwrite", "input"),
        ("train data --out data/images/0000.jpg --overwrite", "input"),
        ("train data --out notes.html", "--overwrite"),
        ("adapt m.forest data --out m.forest --overwrite", "input"),
        ("adapt link.forest data --out m.forest", "input"),
        ("adapt m.forest data --out data/annotations.json", "input"),
        ("adapt m.forest data --check check --out check/annotations.json --overwrite", "input"),
        ("adapt m.forest data --out notes", r"notes\.html.*--overwrite"),
        ("adapt m.forest data --out data", "directory"),
        ("kit m.forest --out link.forest --overwrite", "input"),
        ("kit m.forest --out notes.html", "--overwrite"),
    ],
)
def test_destructive_output_is_rejected_before_training(arguments, cause, monkeypatch):
    monkeypatch.delattr("acclimate.forest.detector.progress_bar")  # training would fail
    before = read_files()
    with pytest.raises(AcclimateError, match=cause):
        run_forest(arguments)
    assert read_files() == before


def test_python_adapt_protects_the_file_that_the_detector_came_from(monkeypatch, tmp_path):
    before, detector = read_files(), acclimate.load("m.forest").with_options(min_size=20)
    with monkeypatch.context() as context:
        context.chdir("data")
        for outputs in ({"out": "../m.forest"}, {"report": tmp_path / "link.forest"}):
            with pytest.raises(AcclimateError, match="would replace the input"):
                detector.adapt(".", overwrite=True, **outputs)
    assert read_files() == before


@pytest.mark.parametrize(
    "arguments", [f"train data {QUICK}", "adapt m.forest data --no-report", "kit m.forest"]
)
def test_overwrite_replaces_a_foreign_file(arguments):
    assert run_forest(f"{arguments} --out notes.html --overwrite").exit_code == 0
    assert acclimate.load("notes.html").classes == ("person", "car")


def test_save_replaces_only_a_model_of_its_kind_or_an_empty_file(small_detector):
    classifier = LocalExpertForest(1).fit(*shifted_blobs(20, 0))
    for model, path in (
        (small_detector, "notes.html"),
        (classifier, "notes.html"),
        (small_detector.kit(), "m.forest"),
    ):
        before = Path(path).read_bytes()
        with pytest.raises(AcclimateError, match="overwrite"):
            model.save(path)
        assert Path(path).read_bytes() == before
    classifier.save("notes.html", overwrite=True)
    Path("empty").touch()
    for path in ("notes.html", "empty"):
        for model in (classifier, small_detector, small_detector, classifier):
            model.save(path)
            assert type(acclimate.load(path)) is type(model)


def test_no_usable_box_is_reported_as_unchanged():
    edit_labels(lambda s: replace(s, boxes=s.boxes[:, [0, 1, 0, 1]] + [0, 0, 4, 4]))
    result = run_forest("adapt m.forest data --out new.forest --pixel-range 0 4095")
    assert result.exit_code == 3
    assert "The model is unchanged" in result.stdout
    assert "under a third" in result.stdout
    assert "Adapted" not in result.stdout
    assert Path("new.forest").read_bytes() == Path("m.forest").read_bytes()


def test_verdict_names_a_class_that_was_not_adapted():
    edit_labels(lambda sample: sample.select(sample.labels == 0))
    result = run_forest("adapt m.forest data --out new.forest --json --no-report")
    verdict = json.loads(result.stdout)
    assert (result.exit_code, verdict["outcome"]) == (0, "unmeasured")
    assert verdict["notes"] == [
        "Only 1 of 2 classes changed.",
        "car: not adapted, as data has no box of it.",
    ]


def test_check_needs_no_report(night_test):
    result = run_forest(
        f"adapt m.forest data --out a --check {night_test.origin} --no-report --json"
    )
    verdict = json.loads(result.stdout)
    assert (result.exit_code, verdict["outcome"], verdict["report"]) == (0, "improved", None)
    assert not Path("a.html").exists()
    for key, path in (("before", "m.forest"), ("after", "a")):
        expected = acclimate.evaluate(acclimate.detect(path, night_test), night_test).ap50
        assert verdict[key]["ap50"] == pytest.approx(expected)
    assert acclimate.load("a").verdict is None


def test_harm_exits_with_4_and_still_saves(day_test):
    edit_labels(lambda s: replace(s, boxes=s.boxes - s.boxes[:, [1]] * [0, 1, 0, 1]))
    result = run_forest(f"adapt m.forest data --out a --method node --check {day_test.origin}")
    assert result.exit_code == 4
    assert "It hurt" in result.stdout
    assert "It hurt" in Path("a.html").read_text("utf-8")
    assert acclimate.load("a").classes == ("person", "car")
