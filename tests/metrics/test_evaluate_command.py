import json
import shutil
import tracemalloc

import pytest
from PIL import Image
from typer.testing import CliRunner

from acclimate import AcclimateError, evaluate
from acclimate.cli.commands import app
from helpers import coco, dataset, sample, write_folder

GRID = [[10 * column, 10 * row, 8, 8] for column in range(20) for row in range(15)]


def run_evaluate(*arguments):
    result = CliRunner().invoke(app, ["evaluate", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def data(tmp_path):
    return write_folder(tmp_path / "data", coco(GRID, size=(200, 150)))


@pytest.fixture
def detections(tmp_path):
    path = tmp_path / "detections.json"
    path.write_text(json.dumps(coco(GRID, size=(200, 150), score=0.6)))
    return path


def test_coco_limit_is_stated_and_can_be_raised(detections, data, tmp_path):
    report = tmp_path / "report.html"
    for text in (run_evaluate(detections, data, "--report", report), report.read_text()):
        assert "at most 100 detections" in text
        assert "dropped 200; raise it with evaluate --max-detections" in text
    keys = ("coco_ap", "coco_max_detections", "coco_dropped_detections")
    document = json.loads(run_evaluate(detections, data, "--json"))
    assert [document[key] for key in keys] == pytest.approx([34 / 101, 100, 200])

    options = "--max-detections", 300, "--report", report, "--json"
    document = json.loads(run_evaluate(detections, data, *options))
    assert [document[key] for key in keys] == pytest.approx([1, 300, 0])
    assert "at most 300 detections" in report.read_text()
    assert evaluate(detections, data, max_detections=10**30).coco_ap == pytest.approx(1)
    with pytest.raises(AcclimateError, match="max_detections"):
        evaluate(detections, data, max_detections=0)


def test_results_list_follows_map_option(data, tmp_path):
    results = tmp_path / "results.json"
    results.write_text(json.dumps(coco(GRID, score=0.6)["annotations"]))
    document = json.loads(run_evaluate(results, data, "--map", "car=vehicle", "--json"))
    assert document["per_class"]["vehicle"]["ap50"] == 1


def test_by_difficulty_states_absent_classes(tmp_path):
    document = coco()
    document["images"] = [{"id": i, "file_name": f"{i}.png"} for i in range(3)]
    document["categories"] = [{"id": i, "name": f"class {i}"} for i in range(3)]
    boxes = [{"image_id": i, "category_id": i, "bbox": [0, 0, 9, 9]} for i in range(3)]
    (tmp_path / "labels.json").write_text(json.dumps(document | {"annotations": boxes}))
    (tmp_path / "results.json").write_text(json.dumps([box | {"score": 1} for box in boxes]))
    text = run_evaluate(tmp_path / "results.json", tmp_path / "labels.json", "--by-difficulty")
    assert "The hard images have no object of 2 of the 3 classes" in text


@pytest.mark.parametrize("name", ["detections.json", "data/annotations.json", "data/images/a.png"])
def test_report_never_replaces_input(name, detections, data, tmp_path):
    content = (tmp_path / name).read_bytes()
    with pytest.raises(AcclimateError, match="would replace the input"):
        run_evaluate(detections, data, "--report", tmp_path / name, "--overwrite")
    assert (tmp_path / name).read_bytes() == content


def test_report_replaces_other_file_only_with_overwrite(detections, data, tmp_path):
    path = tmp_path / "notes.html"
    path.write_text("notes")
    with pytest.raises(AcclimateError, match="--overwrite"):
        run_evaluate(detections, data, "--report", path)
    assert path.read_text() == "notes"
    run_evaluate(detections, data, "--report", path, "--overwrite")
    assert "Evaluation report" in path.read_text()


def test_detections_file_is_not_ground_truth(detections, data, tmp_path):
    with pytest.raises(AcclimateError, match="the detections themselves"):
        run_evaluate(detections, detections, "--confidence", 0)
    copy = shutil.copy(detections, tmp_path / "copy.json")
    with pytest.raises(AcclimateError, match="--confidence"):
        run_evaluate(detections, copy)
    assert json.loads(run_evaluate(detections, copy, "--confidence", 0, "--json"))["ap50"] == 1


def test_memory_follows_boxes_not_images_times_classes():
    def measure_peak_bytes(class_count):
        classes = tuple(map(str, range(class_count)))
        detections, labels = (
            dataset(
                *(
                    sample(str(i), [[0, 0, 60, 60]], labels=[i % class_count], scores=scores)
                    for i in range(1000)
                ),
                classes=classes,
            )
            for scores in ([1], None)
        )
        tracemalloc.start()
        try:
            assert evaluate(detections, labels).coco_ap == pytest.approx(1)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    measure_peak_bytes(1)  # Excludes imports from the next measurements.
    assert measure_peak_bytes(100) < 1.5 * measure_peak_bytes(1)


def test_false_positive_inside_difficult_voc_object_counts(tmp_path):
    objects = "".join(
        f"<object><name>car</name><difficult>{difficult}</difficult><bndbox><xmin>{low}</xmin>"
        f"<ymin>{low}</ymin><xmax>{high}</xmax><ymax>{high}</ymax></bndbox></object>"
        for difficult, low, high in [(0, 1, 60), (1, 101, 400)]
    )
    (tmp_path / "voc").mkdir()
    (tmp_path / "voc/a.xml").write_text(f"<annotation>{objects}</annotation>")
    Image.new("L", (400, 400)).save(tmp_path / "voc/a.png")
    document = coco([[150, 150, 60, 60], [100, 100, 300, 300], [0, 0, 60, 60]], size=(400, 400))
    for annotation, score in zip(document["annotations"], (0.9, 0.8, 0.7), strict=True):
        annotation["score"] = score
    (tmp_path / "detections.json").write_text(json.dumps(document))
    text = run_evaluate(tmp_path / "detections.json", tmp_path / "voc", "--json")
    assert json.loads(text)["ap50"] == 0.5


def test_detections_inside_unlabelled_directory_are_not_ground_truth(detections, data):
    inside = detections.replace(data / "annotations.json")
    with pytest.raises(AcclimateError, match="the detections themselves"):
        run_evaluate(inside, data)
