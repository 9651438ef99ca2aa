import base64
import csv
import io
import shutil
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import acclimate
from acclimate import AcclimateError, deep
from acclimate.cli.commands import app
from acclimate.report import write_evaluation_report
from tiny import TINY

MARKUP_NAME = '<script>alert("$x_{")</script>'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.files = set(), [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        for name, value in attributes:
            if name in ("src", "href"):
                assert value.startswith("data:image/")
                self.files.append(base64.b64decode(value.partition(",")[2]))

    def handle_data(self, data):
        self.texts += [data.strip()] if data.strip() else []

    def contains_text(self, text):
        return any(text in item for item in self.texts)


def run_command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def measure_ap50(model, data):
    return acclimate.evaluate(acclimate.detect(model, data), data).ap50


def test_errors_are_counted_and_drawn_and_names_stay_text(day, tmp_path):
    boxes = np.array([[10.0, 10, 60, 90], [100, 10, 150, 90], [200, 10, 250, 90]])
    image = replace(day.samples[0], name=f"{MARKUP_NAME}.jpg")

    def build_dataset(indices, scores):
        detections = acclimate.Detections(boxes[indices], scores, np.zeros(2, int), (MARKUP_NAME,))
        return acclimate.Dataset([image.with_detections(detections)], (MARKUP_NAME,))

    write_evaluation_report(
        build_dataset([2, 0], np.array([0.9, 0.8])), build_dataset([0, 1], None), tmp_path / "a"
    )
    page = Page(tmp_path / "a")
    assert page.contains_text("AP50 is 25.0%")
    assert "script" not in page.tags
    row = len(page.texts) - page.texts[::-1].index(MARKUP_NAME)
    assert page.texts[row : row + 4] == ["0.80", "1", "1", "1"]
    *charts, photo = page.files
    assert [ElementTree.fromstring(chart).tag[-3:] for chart in charts] == ["svg", "svg"]
    pixels = np.asarray(Image.open(io.BytesIO(photo))).astype(int)
    scale = pixels.shape[1] / image.width
    edges = [pixels[round(50 * scale), round(left * scale)] for left in boxes[:, 0]]
    np.testing.assert_allclose(edges, [(0, 200, 83), (255, 196, 0), (255, 23, 68)], atol=50)


def test_undecodable_image_is_left_out_of_report(day, tmp_path):
    (tmp_path / "a.jpg").write_bytes(day.samples[0].path.read_bytes()[:2000])
    sample = replace(day.samples[0], path=tmp_path / "a.jpg")
    empty = replace(sample.select([]), scores=np.zeros(0))
    pair = (acclimate.Dataset([item], day.classes) for item in (empty, sample))
    assert write_evaluation_report(*pair, tmp_path / "a.html").ap50 == 0
    assert Page(tmp_path / "a.html").contains_text("missing or cannot be decoded")


def test_forest_report_states_gain_and_changes_no_weight(
    forest_detector, night, night_test, tmp_path
):
    forest_detector.save(tmp_path / "a")
    for name, options in (("b", ["--check", night_test.origin]), ("c", ["--no-report"])):
        run_command(
            "forest", "adapt", tmp_path / "a", night.origin, "--out", tmp_path / name, *options
        )
    assert (tmp_path / "b").read_bytes() == (tmp_path / "c").read_bytes()
    assert not (tmp_path / "c.html").exists()
    before, after = (measure_ap50(tmp_path / name, night_test) for name in "ab")
    assert Page(tmp_path / "b.html").contains_text(
        f"It helped: AP50 on the check set went from {before:.1%} to {after:.1%}"
    )


def test_report_states_that_check_set_was_trained_on(forest_detector, night, tmp_path):
    forest_detector.kit().adapt(night, report=tmp_path / "a", check=night)
    assert Page(tmp_path / "a").contains_text("adapted to 10 of these 10 images")
    with pytest.raises(AcclimateError, match="no labelled boxes"):
        forest_detector.adapt(night, report=tmp_path / "a", check=acclimate.read_images(night))


def test_model_is_saved_when_report_fails(forest_detector, night, tmp_path, monkeypatch):
    monkeypatch.setattr("acclimate.report.adaptation.write_page", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        forest_detector.adapt(night, out=tmp_path / "a", report=tmp_path / "a.html")
    assert acclimate.load(tmp_path / "a").classes == forest_detector.classes


def test_deep_report_shows_each_stage_and_check_set_changes_no_weight(
    day, night, night_test, tmp_path
):
    options = {"preset": "cpu", "config": TINY}
    start = deep.train(day, tmp_path / "start", **options)
    deep.adapt(start, day, night, tmp_path / "a", check=night_test, **options)
    deep.adapt(start, day, night, tmp_path / "b", **options)
    assert len({(tmp_path / name / "model.safetensors").read_bytes() for name in "ab"}) == 1
    assert Page(tmp_path / "b/report.html").contains_text("No labelled check set")
    page = Page(tmp_path / "a/report.html")
    for part in (
        "On the target images",
        "The source in the target's style",
        "Hard: ",
        "Pseudo-labels",
        "Cycle-GAN",
        "false negatives",
    ):
        assert page.contains_text(part)

    deep.adapt(start, day, night, tmp_path / "b", check=night_test, **options)
    assert Page(tmp_path / "b/report.html").texts == page.texts


def test_detect_writes_labels_images_and_ranking(forest_detector, day, tmp_path):
    (tmp_path / "in").mkdir()
    shutil.copy(day.samples[0].path, tmp_path / "in/street.jpg")
    Image.new("RGB", (200, 120)).save(tmp_path / "in/=1+1.png")
    forest_detector.save(tmp_path / "model")
    options = "--format", "yolo", "--draw", tmp_path / "drawn", "--ranking", tmp_path / "order.csv"
    command = "detect", tmp_path / "model", tmp_path / "in", "--out", tmp_path / "labels", *options
    run_command(*command)

    confident = forest_detector.detect(Image.open(day.samples[0].path)).above(0.5)
    np.testing.assert_allclose(
        acclimate.read_dataset(tmp_path / "labels").samples[1].boxes, confident.boxes, atol=0.01
    )
    assert len(acclimate.read_images(tmp_path / "drawn")) == 2
    rows = list(csv.reader((tmp_path / "order.csv").read_text().splitlines()))
    assert [row[:2] for row in rows[1:]] == [
        ["street.jpg", str(len(confident))],
        ["'=1+1.png", "0"],
    ]


def test_forest_adapts_to_another_models_detections(forest_detector, night, night_test, tmp_path):
    forest_detector.save(tmp_path / "day")
    teacher = forest_detector.adapt(night)
    acclimate.detect(teacher, acclimate.read_images(night.origin), tmp_path / "detections.json")
    command = (
        "forest",
        "adapt",
        tmp_path / "day",
        tmp_path / "detections.json",
        "--out",
        tmp_path / "student",
    )
    with pytest.raises(AcclimateError, match="Give --confidence"):
        run_command(*command)
    run_command(*command, "--confidence", 0.7, "--no-report")
    before, after = (measure_ap50(tmp_path / name, night_test) for name in ("day", "student"))
    assert after > before + 0.05
