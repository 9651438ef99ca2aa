"""`detect`, in Python and on the command line, with a detector that finds bright pixels."""

import json
import pickle
import sys
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from PIL import ExifTags, Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import acclimate
from acclimate import AcclimateError, Detections, detect, read_dataset, read_images
from acclimate.cli import main
from acclimate.data import read_detections
from acclimate.errors import UnreadableImagesError
from helpers import coco, noise

BOX = [8, 4, 24, 12]


class PlainDetector:
    """Has only `classes` and `detect`. It returns the extent of the bright pixels."""

    classes = ("spot",)

    def detect(self, image):
        rows, columns = np.nonzero(image[..., 0] > 128)
        boxes = (
            [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]] if len(rows) else []
        )
        count = len(boxes)
        boxes = np.array(boxes, float).reshape(-1, 4)
        return Detections(boxes, np.full(count, 0.9), np.zeros(count, int), self.classes)


@dataclass
class ConfigurableDetector(PlainDetector):
    pixel_range: tuple | None = None
    options: dict = field(default_factory=dict)
    prepared_for: tuple = ()
    calls: list = field(default_factory=list)

    def with_options(self, **options):
        return replace(self, options=options)

    def prepare_for(self, samples):
        return replace(self, prepared_for=tuple(sample.name for sample in samples))

    def detect(self, image):
        self.calls.append((self.options, self.prepared_for))
        return super().detect(image)


def write_image(path, size=(48, 32), orientation=1, values=(0, 255), dtype=np.uint8):
    pixels = np.full(size[::-1], values[0], dtype)
    pixels[BOX[1] : BOX[3], BOX[0] : BOX[2]] = values[1]
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, exif=exif)


@pytest.fixture(autouse=True)
def _images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.png", "z.png"):
        write_image(tmp_path / "images" / name)


@pytest.fixture
def run_detect(monkeypatch, capsys):
    """Run the command in this process, and return its exit status, stdout and stderr lines."""
    log = acclimate.detection.log.parent
    for name in ("handlers", "propagate", "level"):
        monkeypatch.setattr(log, name, getattr(log, name))

    def run_command(arguments, detector=None):
        monkeypatch.setattr("acclimate.detection.load", lambda _: detector or PlainDetector())
        monkeypatch.setattr(sys, "argv", ["acclimate", "detect", "model", *arguments.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        output, status = capsys.readouterr(), stop.value.code
        messages = [status] if isinstance(status, str) else []
        return 1 if messages else status, output.out, output.err.splitlines() + messages

    return run_command


def list_names(dataset):
    return [sample.name for sample in dataset.samples]


def write_unreadable_images(directory):
    Image.fromarray(noise(200, 200)).save(directory / "truncated.jpg")
    content = (directory / "truncated.jpg").read_bytes()
    files = {
        "truncated.jpg": content[: len(content) // 2],
        "empty.jpg": b"",
        "text.png": b"<html>404</html>",
        "header.jpg": content[:30],
    }
    for name, data in files.items():
        (directory / name).write_bytes(data)
    (directory / "dangling.jpg").symlink_to("absent")
    return {*files, "dangling.jpg"}


def test_unreadable_images_are_raised_after_the_rest_is_written(tmp_path):
    unreadable = write_unreadable_images(tmp_path / "images")
    with pytest.raises(UnreadableImagesError, match="skipped 5 of 7 images") as caught:
        detect(PlainDetector(), "images", "d.json", draw="drawn", ranking="order.csv")
    error = pickle.loads(pickle.dumps(caught.value))
    assert {path.name for path in error.errors} == unreadable
    assert list_names(error.detections) == list_names(read_dataset("d.json")) == ["a.png", "z.png"]
    assert list_names(read_images("drawn")) == ["a.jpg", "z.jpg"]
    assert len((tmp_path / "order.csv").read_text().splitlines()) == 3


def test_command_names_each_unreadable_image_once_and_fails(tmp_path, run_detect):
    unreadable = write_unreadable_images(tmp_path / "images")
    status, output, lines = run_detect("images --out d.json")
    assert (status, output) == (1, "2 detections in 2 images: d.json\n")
    assert [sum(name in line for line in lines) for name in unreadable] == [1] * 5
    assert len(read_dataset("d.json")) == 2


def test_earlier_output_is_kept_if_no_image_is_readable(tmp_path):
    detect(PlainDetector(), "images", "d.json")
    for path in (tmp_path / "images").iterdir():
        path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(AcclimateError, match=r"a\.png: cannot read"):
        detect(PlainDetector(), "images", "d.json")
    assert len(json.loads((tmp_path / "d.json").read_text())["annotations"]) == 2


def test_ctrl_c_prints_one_line_and_writes_nothing(tmp_path, run_detect):
    class InterruptedDetector(PlainDetector):
        def detect(self, image):
            raise KeyboardInterrupt

    status, _, lines = run_detect("images --out out/d.json --draw drawn", InterruptedDetector())
    assert (status, len(lines)) == (130, 1)
    assert [path.name for path in tmp_path.iterdir()] == ["images"]


def test_options_reach_the_detector_that_is_prepared_for_the_images(run_detect):
    detector = ConfigurableDetector()
    arguments = "--scale 0.5 --max-detections 7 --min-size 20 --pixel-range 0 255"
    assert run_detect(f"images --out d.json {arguments}", detector)[0] == 0
    options = {"scale": 0.5, "max_detections": 7, "min_size": 20, "pixel_range": (0, 255)}
    assert detector.calls == [(options, ("a.png", "z.png"))] * 2


def test_option_that_a_plain_detector_cannot_take_is_rejected():
    with pytest.raises(AcclimateError, match="scale"):
        detect(PlainDetector(), "images", scale=2)


@pytest.mark.parametrize(
    ("detector_range", "sample_range", "option_range", "expected_level"),
    [
        ((0, 2550), None, None, 200),
        ((0, 2550), (0, 5100), None, 100),
        ((0, 2550), (0, 5100), (0, 3400), 150),
    ],
)
def test_pixel_range_precedence_in_detection_and_drawing(
    tmp_path, detector_range, sample_range, option_range, expected_level
):
    write_image(tmp_path / "deep/a.png", values=(1000, 2000), dtype=np.uint16)
    (sample,) = detect(
        ConfigurableDetector(detector_range),
        read_images("deep", pixel_range=sample_range),
        draw="drawn",
        pixel_range=option_range,
    ).samples
    assert sample.boxes.tolist() == ([BOX] if expected_level > 128 else [])
    background = np.asarray(Image.open("drawn/a.jpg"))[-1, -1]
    np.testing.assert_allclose(background, expected_level / 2, atol=3)


@pytest.mark.parametrize("format", ["coco", "yolo", "voc"])
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("size", [(48, 32), (40, 40)])
def test_output_reads_back_equal_for_every_exif_orientation(tmp_path, format, suffix, size):
    for orientation in range(1, 9):
        write_image(tmp_path / f"turned/{orientation}{suffix}", size, orientation)
    out = "out.json" if format == "coco" else "out"
    expected = detect(PlainDetector(), "turned", out, format=format)
    assert len({tuple(sample.boxes[0]) for sample in expected.samples}) == 8
    actual = read_dataset(out)
    assert actual.classes == expected.classes
    for sample, expected_sample in zip(actual.samples, expected.samples, strict=True):
        assert sample.path.samefile(expected_sample.path)
        assert (sample.width, sample.height) == (expected_sample.width, expected_sample.height)
        np.testing.assert_allclose(sample.boxes, expected_sample.boxes, atol=1e-3)


@pytest.mark.parametrize("format", ["yolo", "voc"])
def test_outputs_inside_the_image_directory_are_not_read_by_the_rerun(format):
    for _ in range(2):
        detections = detect(
            PlainDetector(), "images", "images/pre", format=format, draw="images/drawn"
        )
        assert list_names(detections) == ["a.png", "z.png"]
    assert len(read_dataset("images/pre")) == len(read_images("images/drawn")) == 2


def test_outputs_nested_in_each_other_can_be_rerun():
    for _ in range(2):
        detect(
            PlainDetector(), "images", "out", format="yolo", draw="out/drawn", ranking="out/a.csv"
        )
        detect(PlainDetector(), "images", "all/d.json", draw="all", ranking="all/a.csv")
    assert read_dataset("out").class_counts() == {"spot": 2}
    assert list_names(read_images("all")) == ["a.jpg", "z.jpg"]


def test_symlinked_outputs_find_their_images(tmp_path):
    (tmp_path / "disk/deep").mkdir(parents=True)
    (tmp_path / "link").symlink_to("disk/deep")
    (tmp_path / "d.json").symlink_to("disk/deep/target.json")
    for out, format in (("link/pre", "yolo"), ("link/d.json", "coco"), ("d.json", "coco")):
        detect(PlainDetector(), "images", out, format=format)
        assert read_dataset(out).samples[0].path.samefile("images/a.png")


def write_ground_truth(path, image_ids, category_id=5):
    document = coco(category="Spot")
    document["categories"][0]["id"] = category_id
    document["images"] = [
        {"id": image_id, "file_name": name, "width": 48, "height": 32}
        for name, image_id in image_ids.items()
    ]
    box = {"category_id": category_id, "bbox": [8, 4, 16, 8], "area": 128, "iscrowd": 0}
    document["annotations"] = [box | {"id": i, "image_id": i} for i in image_ids.values()]
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(document | {"info": {}}))


@pytest.mark.parametrize(
    ("name", "option"), [("annotations.json", ""), ("far/gt.json", "--ground-truth far/gt.json")]
)
def test_coco_results_score_perfectly_in_pycocotools(tmp_path, run_detect, name, option):
    write_ground_truth(tmp_path / name, {"z.png": 40, "a.png": 90})
    assert run_detect("images --out whole.json")[0] == 0
    for _ in range(2):
        assert run_detect(f"images --out r.json --format coco-results {option}")[0] == 0
    ground_truth = COCO(name)
    evaluation = COCOeval(ground_truth, ground_truth.loadRes("r.json"), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1)


def test_default_ground_truth_is_the_file_of_the_images_split(tmp_path):
    for split, image_id in (("train2017", 1), ("val2017", 2)):
        write_image(tmp_path / f"coco/{split}/a.png")
        write_ground_truth(
            tmp_path / f"coco/annotations/instances_{split}.json", {"a.png": image_id}
        )
    detect(PlainDetector(), "coco/val2017", "r.json", format="coco-results")
    assert [entry["image_id"] for entry in json.loads((tmp_path / "r.json").read_text())] == [2]
    with pytest.raises(AcclimateError, match=r"several list them.*--ground-truth"):
        detect(PlainDetector(), "coco", "r.json", format="coco-results")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"format": "coco-results"}, "--ground-truth"),
        ({"format": "coco-results", "ground_truth": "other.json"}, "no image name in common"),
        ({"format": "yolo", "ground_truth": "other.json"}, "applies to the format coco-results"),
    ],
)
def test_unusable_ground_truth_is_rejected_before_detecting(tmp_path, keywords, message):
    write_ground_truth(tmp_path / "other.json", {"other.png": 1})
    detector = ConfigurableDetector()
    with pytest.raises(AcclimateError, match=message):
        detect(detector, "images", "out", **keywords)
    assert not detector.calls


COCO_LABELS = json.dumps(coco([[1, 1, 5, 5]]))


@pytest.mark.parametrize(
    ("images", "label_file", "content"),
    [
        ("images", "annotations.json", COCO_LABELS),
        ("images", "annotations.json", '{"corrupt'),
        ("images", "annotations.xml", "<annotations><image><box/></image></annotations>"),
        ("frames", "export.json", COCO_LABELS),
        ("val2017", "annotations/instances_train2017.json", json.dumps(coco(name="b.png"))),
        ("images/val", "labels/train/b.txt", ""),
        ("images/val", "data.yaml", "names: [car]"),
        ("test/images", "train/labels/b.txt", "0 0.5 0.5 0.1 0.1"),
        ("test/images", "classes.txt", "car"),
        ("frames", "frames/a.txt", ""),
        ("JPEGImages", "Annotations/a.xml", "<annotation/>"),
        ("JPEGImages", "ImageSets/Main/car.txt", "a"),
        ("leftImg8bit/val/city", "gtFine/val/city/a_gtFine_polygons.json", "{}"),
        ("img1", "gt/gt.txt", "1,1,10,10,20,40,1,1,1"),
    ],
)
def test_unread_label_file_of_the_images_is_never_replaced(tmp_path, images, label_file, content):
    root = tmp_path / "data"
    write_image(root / images / "a.png")
    (root / label_file).parent.mkdir(parents=True, exist_ok=True)
    (root / label_file).write_text(content)
    for source in (root / images, root / images / "a.png"):
        with pytest.raises(AcclimateError, match="would replace"):
            detect(PlainDetector(), source, root / label_file, overwrite=True)
    assert (root / label_file).read_text() == content


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("notes.txt", "notes"),
        ("settings.json", "{}"),
        ("other.json", json.dumps(coco([[1, 1, 5, 5]], name="b.png"))),
        ("edited.json", json.dumps(coco([[1, 1, 5, 5]], score=0.5))),
    ],
)
def test_overwrite_replaces_other_files_beside_the_images(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    detect(PlainDetector(), "images", name, overwrite=True)
    assert len(read_detections(name)) == 2


def test_pre_labels_under_the_name_of_a_label_file_can_be_rewritten_unless_read():
    for _ in range(2):
        detect(PlainDetector(), "images", "images/annotations.json")
    with pytest.raises(AcclimateError, match="would replace the input"):
        detect(PlainDetector(), read_dataset("images/annotations.json"), "images/annotations.json")


@pytest.mark.parametrize("format", ["yolo", "voc"])
@pytest.mark.parametrize(
    "names",
    [["x/a.png", "y/a.png", "y/a.jpg"], ["classes.png", "train.png"], ["é b.c.PNG", "-1.png"]],
)
def test_data_set_reads_back_whatever_the_image_names(tmp_path, format, names):
    for name in names:
        write_image(tmp_path / "named" / name)
    detect(PlainDetector(), "named", "out", format=format)
    boxes = [sample.boxes for sample in read_dataset("out").samples]
    np.testing.assert_allclose(boxes, [[BOX]] * len(names), atol=1e-3)


def test_yolo_boxes_are_clipped_to_the_image(tmp_path):
    class OverhangingDetector(PlainDetector):
        def detect(self, image):
            return replace(super().detect(image), boxes=np.array([[-30.0, 16, 24, 99]]))

    detect(OverhangingDetector(), "images", "out", format="yolo")
    assert np.loadtxt(tmp_path / "out/labels/a.txt").tolist() == [0, 0.25, 0.75, 0.5, 0.5]
