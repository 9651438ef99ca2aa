"""COCO files, and the selection of classes and labels from a data set."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO

import acclimate
from acclimate import AcclimateError, read_dataset, read_images
from acclimate.data import merged, read_detections, read_training_set, write_coco
from acclimate.data.reading import read_check_set
from helpers import coco, dataset, sample
from label_files import (
    SIZE,
    build_coco,
    format_voc_file,
    format_voc_object,
    list_boxes,
    write_files,
    write_image,
    write_json,
)


def write_coco_set(root, document):
    write_image(root / "images/a.png", (40, 20))
    return write_json(root / "annotations.json", document).parent


def write_classes(root, *names):
    """Write one image with a box of each of the class `names`."""
    objects = (format_voc_object(40 * i + 1, 1, 40 * i + 30, 60, n) for i, n in enumerate(names))
    return write_files(root, {"a.jpg": None, "a.xml": format_voc_file(*objects)})


def test_a_bbox_becomes_corners(tmp_path):
    labels = read_dataset(write_coco_set(tmp_path, coco([[1.5, 2, 10, 5]])))
    assert (labels.classes, list_boxes(labels)) == (("car",), [[[1.5, 2, 11.5, 7]]])


def test_an_empty_bbox_is_the_extent_of_the_polygons(tmp_path):
    document = coco([[]], segmentation=[[1, 2, 9, 2, 5, 8], [20, 3, 30, 3, 25, 9]])
    assert list_boxes(read_dataset(write_coco_set(tmp_path, document))) == [[[1, 2, 30, 9]]]


def test_an_image_with_no_objects_is_kept(tmp_path):
    assert read_dataset(write_coco_set(tmp_path, coco())).summary()["images"] == 1


def test_invalid_boxes_are_dropped_with_one_warning(tmp_path, caplog):
    boxes = [[10, 10, 0, 10], [1, 1, 5, 5], [1, 1, 5, 5], [50, 1, 5, 5]]
    labels = read_dataset(write_coco_set(tmp_path, coco(boxes)))
    assert list_boxes(labels) == [[[1, 1, 6, 6]]]
    assert labels.dropped == {"with no area": 1, "repeated": 1, "outside the image": 1}
    assert len(caplog.records) == 1


def test_crowds_are_ignored_regions(tmp_path):
    summary = read_dataset(write_coco_set(tmp_path, coco([[1, 1, 5, 5]], iscrowd=1))).summary()
    assert (summary["boxes"], summary["ignored"], summary["classes"]) == (0, 1, {"car": 0})


def test_corners_in_a_bbox_are_rejected_unless_stated(tmp_path):
    write_coco_set(tmp_path, coco([[25, 10, 35, 18], [1, 1, 5, 5]]))
    with pytest.raises(AcclimateError, match=r"annotations\.json.*x1, y1, x2, y2.*--bbox-format"):
        read_dataset(tmp_path)
    assert list_boxes(read_dataset(tmp_path, bbox_format="xyxy"))[0][0] == [25, 10, 35, 18]
    assert list_boxes(read_dataset(tmp_path, bbox_format="xywh"))[0][0] == [25, 10, 60, 28]


def test_corners_inside_the_image_are_detected_by_their_area(tmp_path):
    write_coco_set(tmp_path, coco([[2, 3, 12, 9]], area=60))
    with pytest.raises(AcclimateError, match=r"annotations\.json.*'area'.*--bbox-format xyxy"):
        read_dataset(tmp_path)
    assert list_boxes(read_dataset(tmp_path, bbox_format="xyxy")) == [[[2, 3, 12, 9]]]
    assert list_boxes(read_dataset(tmp_path, bbox_format="xywh")) == [[[2, 3, 14, 12]]]


@pytest.mark.parametrize(("x", "area"), [(2, 96), (2, 70.5), (2, 0), (2, None), (0, 96)])
def test_a_box_area_or_mask_area_does_not_imply_corners(tmp_path, x, area):
    write_coco_set(tmp_path, coco([[x, 0, 12, 8]], area=area))
    assert list_boxes(read_dataset(tmp_path)) == [[[x, 0, x + 12, 8]]]


def test_a_polygon_extent_does_not_depend_on_the_bbox_format(tmp_path):
    write_coco_set(tmp_path, coco([[]], segmentation=[[4, 2, 9, 2, 5, 8]]))
    assert list_boxes(read_dataset(tmp_path, bbox_format="xyxy")) == [[[4, 2, 9, 8]]]


def test_an_absent_class_is_reported_with_the_rename_of_its_synonym(tmp_path):
    with pytest.raises(AcclimateError, match="--map pedestrian=person"):
        read_dataset(write_classes(tmp_path, "car", "pedestrian"), ["car", "person"])


def test_boxes_that_overflow_the_image_are_not_taken_for_corners(tmp_path):
    write_coco_set(tmp_path, coco([[10, 5, 35, 18], [30, 10, 20, 8]]))
    assert read_dataset(tmp_path).summary()["boxes"] == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_any_json_encoding_is_read(tmp_path, encoding):
    text = json.dumps(coco([[1, 1, 5, 5]], category="vélo"), ensure_ascii=False)
    (tmp_path / "a.json").write_text(text, encoding)
    assert read_dataset(tmp_path).class_counts() == {"vélo": 1}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"images": [', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ("[]", "no list of 'images'"),
        ('{"images": [{"id": 1}]}', "no 'file_name'"),
        (json.dumps(coco([[1, 1, 5]])), "not four numbers"),
        (json.dumps(coco([[1, 1, 5, float("nan")]])), "not a finite number"),
        (json.dumps(coco([[1, 1, 5, 5]], image_id=8)), "unknown image_id 8"),
        (json.dumps(coco([[1, 1, 5, 5]], category_id=4)), "unknown category_id 4"),
    ],
    ids=range(8),
)
def test_a_corrupt_file_is_named_with_the_cause(tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(AcclimateError, match=rf"a\.json.*{cause}"):
        read_dataset(tmp_path)


def test_class_names_match_in_any_case_spacing_and_unicode_form(tmp_path):
    names = "Vélo cargo", "vélo\u00a0cargo\u00a0", "ve\u0301lo  cargo", "\u200b\uff36ÉLO CARGO"
    labels = read_dataset(write_classes(tmp_path, *names))
    assert labels.class_counts() == {"Vélo cargo": 4}
    assert labels.with_classes(["bus", names[1]]).class_counts() == {"bus": 0, names[1]: 4}


def test_a_class_can_become_an_ignored_region(tmp_path):
    labels = read_dataset(write_classes(tmp_path, "car", "DontCare"), ignore_classes=["dontcare"])
    assert (labels.class_counts(), labels.summary()["ignored"]) == ({"car": 1}, 1)
    predictions = sample("a.jpg", [[45, 5, 55, 25], [0, 0, 30, 60]], scores=[0.9, 0.8], size=SIZE)
    assert acclimate.evaluate(dataset(predictions, classes=("car",)), labels).ap50 == 1


def evaluate_car_and_person(labels):
    boxes = [[0, 0, 30, 60], [40, 0, 70, 60]]
    predictions = sample("a.jpg", boxes, scores=[1, 1], labels=[0, 1], size=SIZE)
    return acclimate.evaluate(dataset(predictions, classes=("car", "person")), labels)


@pytest.mark.parametrize(
    "use_with_model",
    [
        lambda labels: read_training_set(labels).with_classes(["car", "person"]),
        lambda labels: merged([read_training_set(labels)], ["car", "person"]),
        lambda labels: read_check_set(labels, ["car", "person"]),
        evaluate_car_and_person,
    ],
)
def test_a_class_that_the_model_lacks_is_named_with_its_map(tmp_path, caplog, use_with_model):
    write_classes(tmp_path, "car", "pedestrian")
    use_with_model(read_dataset(tmp_path, ["car"]))
    use_with_model(read_dataset(tmp_path, rename={"pedestrian": "person"}))
    assert not caplog.records
    use_with_model(read_dataset(tmp_path))
    assert "--map pedestrian=person" in caplog.text


def test_no_class_in_common_is_an_error_with_the_map(tmp_path):
    labels = read_dataset(write_classes(tmp_path, "Pedestrian"))
    with pytest.raises(AcclimateError, match=r"no class in common.*--map Pedestrian=person"):
        labels.with_classes(["car", "person"])
    with pytest.raises(AcclimateError, match=r"no class \['bus'\] to rename"):
        read_dataset(labels, rename={"bus": "car"})


def test_images_are_read_without_their_labels(tmp_path):
    write_coco_set(tmp_path, coco([[1, 1, 5, 5]]))
    for source in (tmp_path, tmp_path / "images/a.png", read_dataset(tmp_path)):
        (image,) = read_images(source, pixel_range=(0, 1023)).samples
        assert (image.width, image.height, len(image.boxes)) == (40, 20, 0)
        assert image.pixel_range == (0, 1023)
    with pytest.raises(AcclimateError, match="no labelled boxes"):
        read_training_set(tmp_path / "images")


def test_detections_become_labels_by_their_confidence(tmp_path):
    (image,) = read_images(write_files(tmp_path / "photos", {"x/a.png": None})).samples
    boxes = np.array([[left, 0.0, 50, 50] for left in range(3)])
    predictions = acclimate.Detections(boxes, np.array([0.9, 0.5, 0.1]), np.zeros(3, int), ("car",))
    write_coco(dataset(image.with_detections(predictions)), path := tmp_path / "out/a.json")
    for confidence, ignored in ((0.7, [False, True]), (0, [False] * 3)):
        assert read_training_set(path, confidence=confidence).samples[0].ignored.tolist() == ignored
    with pytest.raises(AcclimateError, match="2 are low, so these may be raw detections or check"):
        read_training_set(path)
    with pytest.raises(AcclimateError, match=r"no detection reaches the confidence of 0\.95"):
        read_training_set(path, confidence=0.95)
    write_coco(dataset(image.with_detections(predictions.above(0.8))), path)
    assert read_training_set(path).class_counts() == {"thing": 1}


def test_an_unscored_box_among_pre_labels_is_a_label(tmp_path):
    document = build_coco(["a.jpg", "b.jpg"], score=0.1)
    del document["annotations"][1]["score"]
    write_files(tmp_path, {"a.jpg": None, "b.jpg": None, "pre-labels.json": document})
    assert list_boxes(read_training_set(tmp_path, confidence=0.9)) == [[], [[10, 20, 40, 60]]]


@given(st.lists(st.tuples(*[st.floats(1, 400)] * 4, st.floats(0, 1)), max_size=8))
def test_written_detections_read_back_here_and_in_pycocotools(tmp_path_factory, rows):
    table = np.array(rows).reshape(-1, 5)
    boxes = np.hstack([table[:, :2], table[:, :2] + table[:, 2:4]])
    path = tmp_path_factory.mktemp("written") / "detections.json"
    write_coco(dataset(sample("a.png", boxes, scores=table[:, 4])), path)
    np.testing.assert_allclose(read_detections(path).samples[0].boxes, boxes, atol=1e-3)
    reference = [[*entry["bbox"], entry["score"]] for entry in COCO(path).anns.values()]
    np.testing.assert_allclose(np.reshape(reference, (-1, 5)), table, atol=1e-3)
