import base64
import io
import json
import pickle
import re
import shutil
from dataclasses import dataclass, replace

import numpy as np
import pytest
import typer
from PIL import Image

from acclimate import Dataset, Detections
from acclimate.cli.verdict import exit_with_verdict
from acclimate.data import Sample
from acclimate.metrics import evaluate
from acclimate.report import assess_adaptation
from acclimate.report.verdict import build_verdict

CLASSES = ("car", "person")
BOXES = np.array([[0.0, 0, 20, 20], [30, 0, 50, 20], [0, 30, 20, 50], [30, 30, 50, 50]])
LABELS = np.array([0, 0, 1, 1])


@dataclass
class FixedDetector:
    """Detects the objects at `indices` of BOXES in every image."""

    indices: list[int]
    pixel_range: tuple[int, int] | None = None
    classes = CLASSES

    def detect(self, image):
        scores = np.full(len(self.indices), 0.9)
        return Detections(BOXES[self.indices], scores, LABELS[self.indices], CLASSES)

    def prepare_for(self, samples):
        return self

    def with_options(self, **options):
        return self


WEAK, STRONG = FixedDetector([0, 2]), FixedDetector([0, 1, 2, 3])


def write_dataset(directory, grey_levels):
    directory.mkdir()
    samples = []
    for level in grey_levels:
        path = directory / f"{level}.bmp"
        Image.new("L", (60, 60), level).save(path)
        samples.append(Sample(path.name, path, 60, 60, BOXES, LABELS, np.zeros(4, bool)))
    return Dataset(samples, CLASSES)


@pytest.fixture
def target(tmp_path):
    return write_dataset(tmp_path / "target", [1, 2])


@pytest.fixture
def check_set(tmp_path):
    return write_dataset(tmp_path / "check", [3, 4])


def print_verdict(verdict, capsys, **options):
    with pytest.raises(typer.Exit) as raised:
        exit_with_verdict(verdict, "out.forest", None, **options)
    return raised.value.exit_code, capsys.readouterr().out


@pytest.mark.parametrize(
    ("before", "after", "outcome", "exit_status", "message"),
    [
        (WEAK, STRONG, "improved", 0, "It helped: AP50 on the check set went from 50.0% to 100.0%"),
        (STRONG, WEAK, "harmed", 4, "It hurt: AP50 on the check set went from 100.0% to 50.0%"),
        (WEAK, FixedDetector([1, 3]), "neutral", 0, "Little changed"),
        (None, STRONG, "unmeasured", 0, "AP50 on the check set is 100.0%. The gain is unmeasured"),
    ],
)
def test_outcome_follows_check_set_without_report(
    before, after, outcome, exit_status, message, target, check_set, capsys
):
    verdict = assess_adaptation(before, after, target, check_set)
    assert verdict.outcome == outcome
    assert pickle.loads(pickle.dumps(verdict)) == verdict
    status, text = print_verdict(verdict, capsys)
    assert status == exit_status
    assert text.splitlines()[-1].startswith(message)


def test_text_and_json_give_before_and_after_for_each_class(target, check_set, capsys):
    notes = ["Round 2 was rolled back."]
    verdict = assess_adaptation(STRONG, FixedDetector([0, 1, 2]), target, check_set, notes=notes)
    rows = [line.split() for line in print_verdict(verdict, capsys)[1].splitlines()]
    assert ["car", "100.0", "100.0", "+0.0"] in rows
    assert ["person", "100.0", "50.0", "-50.0"] in rows
    assert ["mean", "100.0", "75.0", "-25.0"] in rows
    assert notes[0].split() in rows

    status, text = print_verdict(verdict, capsys, as_json=True)
    document = json.loads(text)
    assert (status, document["exit_status"], document["outcome"]) == (4, 4, "harmed")
    assert [document[key]["per_class"]["person"]["ap50"] for key in ("before", "after")] == [1, 0.5]
    assert (document["model"], document["report"]) == ("out.forest", None)
    assert document["notes"][0] == notes[0]


def test_class_that_lost_ap50_is_named_when_mean_rises(target, check_set):
    verdict = assess_adaptation(FixedDetector([0, 1]), FixedDetector([0, 2, 3]), target, check_set)
    assert verdict.outcome == "improved"
    assert verdict.notes == ("AP50 fell for 1 of 2 classes: car (-50.0).",)


def test_gain_is_unmeasured_without_check_set(target):
    verdict = assess_adaptation(object(), object(), target)  # Neither object can detect.
    assert (verdict.outcome, verdict.exit_status) == ("unmeasured", 0)
    assert (verdict.before, verdict.after) == (None, None)


@pytest.mark.parametrize("has_check_set", [False, True])
def test_unchanged_model_is_not_called_adapted(has_check_set, target, check_set, capsys):
    verdict = assess_adaptation(
        WEAK, WEAK, target, check_set if has_check_set else None, changed=False
    )
    status, text = print_verdict(verdict, capsys)
    assert (verdict.outcome, status) == ("unchanged", 3)
    assert "The model is unchanged" in text
    assert "Adapted" not in text
    assert verdict.before == verdict.after
    assert (verdict.after is not None) == has_check_set


@pytest.mark.parametrize(
    ("ap50", "outcome"),
    [(0.56, "harmed"), (0.5601, "neutral"), (0.5799, "neutral"), (0.58, "improved")],
)
def test_threshold_is_one_point(ap50, outcome, check_set):
    detections = [sample.with_detections(WEAK.detect(None)) for sample in check_set.samples]
    evaluation = evaluate(Dataset(detections, CLASSES), check_set)
    verdict = build_verdict(replace(evaluation, ap50=0.57), replace(evaluation, ap50=ap50))
    assert verdict.outcome == outcome


def test_copy_of_target_image_in_check_set_is_counted(target, check_set):
    shutil.copy(target.samples[0].path, check_set.samples[0].path)
    verdict = assess_adaptation(WEAK, STRONG, target, check_set)
    assert (verdict.outcome, verdict.overlap_image_count) == ("improved", 1)
    assert "adapted to 1 of these 2 images" in verdict.message


def test_training_labels_as_check_set_show_harm_but_no_gain(target):
    assert assess_adaptation(WEAK, STRONG, target, target).outcome == "unmeasured"
    assert assess_adaptation(STRONG, WEAK, target, target).outcome == "harmed"
    unlabelled = Dataset([sample.select([]) for sample in target.samples])
    assert assess_adaptation(WEAK, STRONG, unlabelled, target).outcome == "improved"


def test_page_marks_harm_in_summary_and_table(target, check_set, tmp_path):
    path, after = tmp_path / "report.html", FixedDetector([0, 2, 3])
    assess_adaptation(STRONG, after, target, check_set, notes=["<b>note"], report=path)
    page = path.read_text()
    assert '<div class="verdict harmed"><p>It hurt' in page
    assert "<p>&lt;b&gt;note</p>" in page
    assert re.findall(r'<td class="(\w+)">(.*?)</td>', page) == [
        ("harmed", "-50.0"),
        ("neutral", "+0.0"),
        ("harmed", "-25.0"),
    ]
    assert "Where it now fails" in page


def test_page_of_unchanged_model_has_no_comparison(target, check_set, tmp_path):
    path = tmp_path / "report.html"
    assess_adaptation(WEAK, WEAK, target, check_set, changed=False, report=path)
    page = path.read_text()
    assert '<div class="verdict unchanged"><p>The model is unchanged' in page
    assert "Unchanged: 2 in 1.bmp" in page
    assert "AP50 after" not in page


@pytest.mark.parametrize(("sample_range", "expected"), [(None, 51), ((0, 2000), 128)])
def test_page_decodes_with_pixel_range_of_sample_or_detector(sample_range, expected, tmp_path):
    pixels = np.full((60, 60), 1000, np.uint16)
    pixels[0, 0] = 0
    Image.fromarray(pixels).save(tmp_path / "a.png")
    sample = Sample("a.png", tmp_path / "a.png", 60, 60, BOXES, LABELS, np.zeros(4, bool))
    data = Dataset([replace(sample, pixel_range=sample_range)], CLASSES)
    detector = replace(WEAK, pixel_range=(0, 5000))
    assess_adaptation(detector, detector, data, data, report=tmp_path / "report.html")
    payloads = re.findall(r'image/jpeg;base64,(.*?)"', (tmp_path / "report.html").read_text())
    images = [Image.open(io.BytesIO(base64.b64decode(payload))) for payload in payloads]
    assert [np.median(image) for image in images] == pytest.approx([expected] * 3, abs=2)
