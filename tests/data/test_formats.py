"""Parsing: the boxes that each format's files stand for."""

import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

import acclimate
from acclimate import AcclimateError, read_dataset, read_images
from acclimate.data import merged, read_training_set
from acclimate.data.formats import parsing
from acclimate.data.writing import write_dataset_directory
from helpers import dataset, sample
from label_files import (
    BOXES,
    SIZE,
    WRITERS,
    build_bdd_object,
    build_cityscapes,
    build_labelme,
    build_rectangle,
    format_kitti_row,
    format_voc_file,
    format_voc_object,
    list_boxes,
    write_cityscapes_set,
    write_files,
    write_kitti_set,
    write_text,
    write_voc_set,
    write_yolo_set,
)


def generate_box(left):
    ranges = ((0, 48), (0, 49), (51, 99), (51, 100))
    corners = st.tuples(*(st.integers(*bounds) for bounds in ranges))
    return corners.map(lambda box: [left + box[0], box[1], left + box[2], box[3]])


@pytest.mark.parametrize("format", WRITERS)
@settings(max_examples=10)
@given(boxes=st.tuples(generate_box(0), generate_box(101)))
def test_every_format_gives_the_same_boxes(tmp_path_factory, format, boxes):
    WRITERS[format](root := tmp_path_factory.mktemp("set"), boxes)
    for options in ({}, {"data_format": format}):
        (image,) = (labels := read_dataset(root, ["person"], **options)).samples
        assert labels.format.lower() == format
        assert (image.width, image.height, image.path.is_file()) == (*SIZE, True)
        np.testing.assert_allclose(image.boxes, boxes, atol=1e-9)


@pytest.mark.parametrize("format", WRITERS)
def test_every_format_gives_the_same_metrics_when_saved_on_windows(tmp_path, format):
    label_file = WRITERS[format](tmp_path, BOXES)
    label_file.write_bytes(b"\xef\xbb\xbf" + label_file.read_bytes().replace(b"\n", b" \r\n\r\n"))
    (image,) = read_images(tmp_path).samples
    predictions = sample(image.name, [BOXES[0]], scores=[0.9], size=SIZE)
    metrics = acclimate.evaluate(dataset(predictions, classes=("PERSON",)), tmp_path)
    assert (metrics.ap50, round(metrics.ap50_voc07, 3)) == (0.5, 0.545)
    assert label_file in read_dataset(tmp_path).files
    assert label_file in read_images(read_dataset(tmp_path)).files


@pytest.mark.parametrize("format", sorted(WRITERS.keys() - {"yolo"}))
def test_one_label_file_can_be_named(tmp_path, format):
    labels = read_dataset(WRITERS[format](tmp_path, BOXES))
    assert (list_boxes(labels), labels.summary()["missing_images"]) == ([BOXES], 0)


def test_voc_from_labelling_tools(tmp_path):
    part = "<part><name>head</name><bndbox><xmin>5</xmin></bndbox></part>"
    objects = [format_voc_object(12.5, 0, 30, 40, extra=part), format_voc_object(10, 10, 10, 20)]
    objects.append(format_voc_object(1, 1, 9, 9, extra="<difficult>1</difficult>"))
    stale = "<filename>old.jpg</filename><path>C:\\gone\\old.jpg</path>"
    files = {"a.xml": format_voc_file(*objects, extra=stale), "a.JPG": None, "unlabelled.png": None}
    (image,) = (labels := read_dataset(write_files(tmp_path, files))).samples
    assert image.path.name == "a.JPG"
    assert image.ignored.tolist() == image.difficult.tolist() == [False, True]
    assert image.boxes.tolist() == [[11.5, 0, 30, 40], [0, 0, 9, 9]]
    assert labels.dropped == {"with no area": 1, "images with no XML file": 1}


def test_yolo_clips_boxes_and_reads_polygons(tmp_path):
    write_text(write_yolo_set(tmp_path, []), "0 0.9021 0.5 0.2 1\n1 0.1 0.1 0.3 0.1 0.2 0.6")
    labels = read_dataset(write_files(tmp_path, {"train/images/unlabelled.png": None}))
    assert list_boxes(labels) == [[[160.42, 0, 200, 100], [20, 10, 60, 60]], []]
    assert labels.classes == ("no", "person")


def test_confidence_applies_to_a_yolo_score_column(tmp_path):
    rows = "1 .1 .5 .1 .2 .9\n1 .3 .5 .1 .2 .5\n1 .5 .5 .1 .2 .01\n1 .7 .5 .1 .2\n"
    write_text(write_yolo_set(tmp_path, []), rows + "1 .8 .1 .9 .1 .9 .3 .05\n")
    (image,) = read_training_set(tmp_path, confidence=0.7).samples
    assert image.boxes[:, 0].round().tolist() == [10, 50, 130]
    assert image.ignored.tolist() == [False, True, False]
    with pytest.raises(AcclimateError, match="Give --confidence"):
        read_training_set(tmp_path)


def test_yolo_track_ids_are_not_scores(tmp_path):
    write_text(write_yolo_set(tmp_path, []), "1 .1 .5 .1 .2 0\n1 .3 .5 .1 .2 7\n")
    assert read_training_set(tmp_path).class_counts() == {"person": 2}


@pytest.mark.parametrize(
    ("class_list", "ids", "expected"),
    [
        ("car\n\nbus\ntram\n", [0, 1, 2], ["car", "bus", "tram"]),
        ("car\n\nbus\ntram\n", [0, 2, 3], ["car", "bus", "tram"]),
        ("\ncar\n\u00a0\nbus\n\n", [0, 1], ["car", "bus"]),
        ("car\n\nbus\ntram\n", [0], ["car"]),
        ("car\n\nbus\ntram\n", [0, 2], "line 2 is empty, so class 2 may be 'bus' or 'tram'"),
    ],
)
def test_an_empty_line_in_a_class_list_shifts_no_id(tmp_path, class_list, ids, expected):
    rows = "".join(f"{class_id} .5 .5 .2 .2\n" for class_id in ids)
    write_files(tmp_path, {"classes.txt": class_list, "a.jpg": None, "a.txt": rows})
    if isinstance(expected, str):
        with pytest.raises(AcclimateError, match=expected):
            read_dataset(tmp_path)
    else:
        labels = read_dataset(tmp_path)
        assert [labels.classes[label] for label in labels.samples[0].labels] == expected


def test_kitti_dont_care_is_ignored_for_every_class(tmp_path):
    objects = (BOXES[0], "Person"), ([50, 0, 99, 60], "Car"), (BOXES[1], "DontCare")
    write_text(write_kitti_set(tmp_path, []), "".join(format_kitti_row(*o) for o in objects))
    assert read_dataset(tmp_path).summary()["ignored"] == 1
    boxes = [[130, 30, 160, 90]] * 2 + [BOXES[0], [50, 0, 99, 60]]
    predictions = sample("a.png", boxes, scores=[9, 9, 1, 1], labels=[0, 1, 1, 0], size=SIZE)
    for ground_truth in (tmp_path, read_dataset(tmp_path, ["car"])):
        metrics = acclimate.evaluate(dataset(predictions, classes=("car", "person")), ground_truth)
        assert (metrics.ap50, metrics.coco_ap) == (1, pytest.approx(1))


def test_kitti_neighbour_classes_are_difficult_objects_when_left_out(tmp_path):
    names = "Car", "Van", "Pedestrian", "Person_sitting", "Tram"
    rows = (format_kitti_row([40 * i, 0, 40 * i + 30, 50], name) for i, name in enumerate(names))
    write_text(write_kitti_set(tmp_path, []), "".join(rows))
    whole = read_dataset(tmp_path)
    assert whole.class_counts() == dict.fromkeys(names, 1)
    for labels, left_edges in (
        (read_dataset(tmp_path, ["car"]), [0, 40]),
        (whole.with_classes(["car"]), [0, 40]),
        (read_training_set(merged([read_training_set(tmp_path)]), ["car"]), [0, 40]),
        (read_dataset(whole, ["person"], rename={"pedestrian": "person"}), [80, 120]),
    ):
        (image,) = labels.samples
        assert image.boxes[:, 0].tolist() == left_edges
        assert image.ignored.tolist() == image.difficult.tolist() == [False, True]
    assert read_dataset(whole, ["car"], rename={"van": "car"}).class_counts() == {"Car": 2}


@pytest.mark.parametrize(("sequence", "ignored_count"), [("MOT17-02", 2), ("MOT20-01", 3)])
def test_mot_distractors_are_difficult_and_crowds_are_not(tmp_path, sequence, ignored_count):
    rows = (
        f"1,{i},{10 * i},1,9,9,{int(c == 1)},{c},1\n" for i, c in enumerate((1, 13, 8, 6, 9), 1)
    )
    files = {f"{sequence}/img1/000001.jpg": None, f"{sequence}/gt/gt.txt": "".join(rows)}
    (image,) = read_dataset(write_files(tmp_path, files)).samples
    assert image.ignored.tolist() == [False] + [True] * ignored_count
    assert image.difficult.tolist() == [False, False] + [True] * (ignored_count - 1)


@pytest.mark.parametrize(
    ("template", "first_number"),
    [("frame{}", 1), ("cam2_{}_left", 1), ("frame_{:06}", 0), ("{}", 0), ("IMG_{}", 995)],
)
def test_mot_frames_are_matched_by_number(tmp_path, template, first_number):
    stems = [template.format(first_number + index) for index in range(11)]
    rows = "".join(f"{frame},1,{frame + 1},1,9,9,1,1,1\n" for frame in range(1, 12))
    write_files(tmp_path, {f"img1/{stem}.jpg": None for stem in stems} | {"gt/gt.txt": rows})
    left_edges = {s.path.stem: s.boxes[0, 0] for s in read_dataset(tmp_path).samples}
    assert left_edges == {stem: frame for frame, stem in enumerate(stems, start=1)}


def test_mot_frames_keep_their_numbers_when_some_are_missing(tmp_path):
    rows = "".join(f"{frame},1,{frame + 1},1,9,9,1,1,1\n" for frame in range(1, 12))
    files = {"rgb/frame5.jpg": None, "rgb/frame10.jpg": None, "gt/gt.txt": rows}
    labels = read_dataset(write_files(tmp_path, files | {"seqinfo.ini": "[Sequence]\nimDir=rgb\n"}))
    assert [image.boxes[0, 0] for image in labels.samples] == [5, 10]


def test_cityscapes_groups_and_hidden_polygons(tmp_path):
    objects = [build_rectangle("cargroup", 50, 0, 70, 20), build_rectangle("bus", 80, 0, 99, 20)]
    objects += [build_rectangle("wall", 75, 0, 110, 30), build_rectangle("fence", 20, 0, 45, 99)]
    objects += [build_rectangle("license plate", *BOXES[1])]
    objects += [build_rectangle("truck", 0, 0, *SIZE) | {"deleted": 1}]
    write_cityscapes_set(tmp_path, BOXES, objects)
    (image,) = (labels := read_dataset(tmp_path)).samples
    assert image.boxes.tolist() == [[0, 10, 20, 90], BOXES[1], [50, 0, 70, 20]]
    assert (image.ignored.tolist(), image.difficult) == ([False, False, True], None)
    assert labels.dropped == {"hidden by later polygons": 1}


def test_cityscapes_boxes_match_a_painted_instance_image(tmp_path):
    rng = np.random.default_rng(0)
    polygons = [rng.integers(0, 50, (5, 2)) + rng.integers(-20, (170, 70)) for _ in range(60)]
    objects = [{"label": f"class {i}", "polygon": p.tolist()} for i, p in enumerate(polygons)]
    write_files(tmp_path, {"a_gtFine_polygons.json": build_cityscapes(objects)})
    instances = Image.new("I", SIZE, -1)
    for index, polygon in enumerate(polygons):
        ImageDraw.Draw(instances).polygon(polygon.ravel().tolist(), fill=index)
    (image,) = (labels := read_dataset(tmp_path)).samples
    boxes = {
        labels.classes[label]: box for label, box in zip(image.labels, image.boxes, strict=True)
    }
    assert len(boxes) > 50
    for index in range(60):
        ys, xs = np.nonzero(np.asarray(instances) == index)
        if len(xs) and np.ptp(xs) and np.ptp(ys):
            expected = [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]
            np.testing.assert_allclose(boxes[f"class {index}"], expected, atol=1)


def test_foggy_cityscapes_has_a_sample_for_each_density(tmp_path):
    write_cityscapes_set(tmp_path, BOXES)
    names = [f"ulm_0_leftImg8bit_foggy_beta_{beta}.png" for beta in ("0.005", "0.01", "0.02")]
    write_files(tmp_path / "leftImg8bit_foggy/val/ulm", dict.fromkeys(names))
    assert len(read_dataset(tmp_path)) == 1
    stated = read_dataset(tmp_path, image_directory="leftImg8bit_foggy")
    (tmp_path / "leftImg8bit").rename(tmp_path / "unused")
    for labels in (stated, read_dataset(tmp_path, split="val")):
        assert [image.name for image in labels.samples] == names
        assert list_boxes(labels) == [BOXES] * 3


def test_labelme_shapes(tmp_path):
    shapes = [
        {"label": "ball", "points": [[50, 50], [53, 54]], "shape_type": "circle"},
        {"label": "car", "points": [[1, 2], [9, 2], [5, 8]], "group_id": 0},
        {"label": "car", "points": [[20, 2], [30, 2], [25, 9]], "group_id": 0},
        {"label": "__ignore__", "points": [[60, 5], [70, 9]], "shape_type": "rectangle"},
        {"label": "eye", "points": [[5, 5]], "shape_type": "point"},
    ]
    files = {"labels/1.json": build_labelme(shapes, "..\\night\\b.jpg"), "night/b.jpg": None}
    (image,) = (labels := read_dataset(write_files(tmp_path, files | {"day/b.jpg": None}))).samples
    assert image.path == tmp_path / "night/b.jpg"
    assert image.boxes.tolist() == [[45, 45, 55, 55], [1, 2, 30, 9], [60, 5, 70, 9]]
    assert labels.class_counts() == {"ball": 1, "car": 1}
    assert labels.dropped["that are points or lines"] == 1


def test_labelme_xml_from_cvat(tmp_path):
    points = "".join(f"<pt><x>{x}</x><y>{y}</y></pt>" for x, y in ((5, 6), (40, 6), (9, 30)))
    objects = (
        f"<object><name>car</name><deleted>{flag}</deleted><polygon>{points}</polygon></object>"
        for flag in (0, 1)
    )
    files = {"default/a.xml": f"<annotation>{''.join(objects)}</annotation>", "default/a.png": None}
    labels = read_dataset(write_files(tmp_path, files))
    assert (labels.format, list_boxes(labels), labels.dropped) == (
        "LabelMe",
        [[[5, 6, 40, 30]]],
        {},
    )


@pytest.mark.parametrize("is_per_image", [False, True])
def test_bdd100k_splits_and_ignored_regions(tmp_path, is_per_image):
    objects = [build_bdd_object("car", *BOXES[0]), build_bdd_object("other vehicle", *BOXES[1])]
    objects += [
        build_bdd_object("car", 50, 5, 60, 9, crowd=True),
        {"category": "lane", "poly2d": []},
    ]
    for split in ("train", "val"):
        files = {f"images/{size}/{split}/{split}.jpg": None for size in ("100k", "10k")}
        if is_per_image:
            document = {"name": split, "frames": [{"timestamp": 10000, "objects": objects}]}
            files[f"labels/100k/{split}/{split}.json"] = document
        else:
            document = [{"name": f"{split}.jpg", "labels": objects}]
            files[f"labels/bdd100k_labels_images_{split}.json"] = document
        write_files(tmp_path, files)
    assert (read_dataset(tmp_path).splits, len(read_dataset(tmp_path))) == (("train", "val"), 2)
    (image,) = (labels := read_training_set(tmp_path)).samples
    assert image.path == tmp_path / "images/100k/train/train.jpg"
    assert (labels.classes, image.ignored.tolist()) == (("car",), [False, True, True])


XML_ENTITIES = '<!DOCTYPE a [<!ENTITY b "person"><!ENTITY c "&b;&b;">]>'


@pytest.mark.parametrize(
    ("format", "text", "cause"),
    [
        ("voc", XML_ENTITIES + format_voc_file(format_voc_object(1, 1, 9, 9, "&c;")), "entities"),
        ("voc", "<annotation><object>", "not valid XML"),
        ("voc", "", "not valid XML"),
        ("voc", "<annotations/>", "not a PASCAL VOC file"),
        ("voc", format_voc_file(format_voc_object("1,5", 1, 9, 9)), "'1,5' is not a finite number"),
        ("voc", format_voc_file("<object><name>a</name></object>"), "bndbox"),
        ("kitti", "\nCar 1 2 3 4", "line 2: 5 fields"),
        ("yolo", "1 100 50 20 20", "line 1: .*fractions"),
        ("yolo", "2 .5 .5 .1 .1", "class 2 is not one of"),
        ("yolo", "1 nan .5 .1 .1", "not a finite number"),
        ("yolo", "1 .5 .5 .1 .1 87.5", "score 87.5 is not from 0 to 1"),
        ("mot", "frame,id,x,y,w,h", "line 1: 'frame'"),
        ("cityscapes", "[" * 100_000, "nested too deeply"),
        ("cityscapes", "{}", "no 'imgWidth'"),
        ("labelme", '{"version": "5', "not valid JSON"),
        ("bdd100k", '[{"name": "a.jpg", "labels": [{"box2d": {"x1": 1}}]}]', "no 'category'"),
    ],
    ids=range(16),
)
def test_a_corrupt_file_is_named_with_the_cause(tmp_path, format, text, cause):
    label_file = write_text(WRITERS[format](tmp_path, []), text)
    with pytest.raises(AcclimateError, match=rf"{label_file.name}: .*{cause}"):
        read_dataset(tmp_path)


def test_a_file_over_the_limit_is_rejected(tmp_path):
    os.truncate(write_voc_set(tmp_path, []), parsing.MAX_FILE_BYTES + 1)
    with pytest.raises(AcclimateError, match=r"a\.xml: over 16 MiB"):
        read_dataset(tmp_path)


@pytest.mark.parametrize("format", ["coco", "voc", "kitti", "labelme", "bdd100k", "mot"])
def test_fractions_in_a_pixel_format_are_rejected(tmp_path, format):
    WRITERS[format](tmp_path, [[0.1, 0.2, 0.5, 0.6]])
    with pytest.raises(AcclimateError, match="fractions of the image"):
        read_dataset(tmp_path)


def test_sizes_in_a_corner_format_are_rejected(tmp_path):
    write_voc_set(tmp_path, [[100 + offset, 50, 20, 30] for offset in range(3)])
    with pytest.raises(AcclimateError, match="3 of 3 boxes end before they start"):
        read_dataset(tmp_path)


@pytest.mark.parametrize("format", ["yolo", "voc"])
def test_written_directories_read_back(day, tmp_path, format):
    renamed = day.renamed({"car": 'a <"b">: & é', "person": "no"})
    write_dataset_directory(renamed, tmp_path, format)
    read_back = read_dataset(tmp_path).with_classes(renamed.classes)
    for pair in zip(renamed.samples, read_back.samples, strict=True):
        expected, actual = (image.select(~image.ignored) for image in pair)
        clipped = expected.boxes.clip(0, [expected.width, expected.height] * 2)
        np.testing.assert_allclose(actual.boxes, clipped, atol=0.51)
        np.testing.assert_array_equal(actual.labels, expected.labels)


@pytest.mark.skipif("ACCLIMATE_DATA" not in os.environ, reason="needs the data directory")
@pytest.mark.parametrize("name", ["labelimg-voc", "voc-parts", "kitti", "roboflow-yolo"])
def test_other_tools_files_load(name):
    root = Path(os.environ["ACCLIMATE_DATA"], "formats", name)
    texts = [path.read_text() for path in root.rglob("*") if path.suffix in (".xml", ".txt")]
    box_count = sum(text.count("<object>") or len(text.strip().splitlines()) for text in texts)
    summary = read_dataset(root).summary()
    assert summary["boxes"] + summary["ignored"] + sum(summary["dropped"].values()) == box_count
