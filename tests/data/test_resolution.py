"""Resolution: which images, label files and splits a path stands for."""

import builtins
import io
import unicodedata

import numpy as np
import pytest

import acclimate
from acclimate import AcclimateError, read_dataset, read_images
from acclimate.data import merged, read_training_set, write_coco
from acclimate.outputs import mark_output_directory
from helpers import dataset, sample
from label_files import (
    BOXES,
    SIZE,
    VOC_FILE,
    WRITERS,
    YOLO_ROW,
    build_coco,
    build_labelme,
    format_kitti_row,
    format_voc_file,
    format_voc_object,
    list_boxes,
    list_paths,
    write_files,
    write_text,
    write_voc_set,
    write_yolo_set,
)

NAMES = "names: [car]\n"
KITTI_ROW = format_kitti_row(BOXES[0])
MOT_ROW = "1,1,5,5,20,20,1,1,1\n"
LABELME_SHAPES = [{"label": "car", "points": [[1, 2], [30, 40]], "shape_type": "rectangle"}]


def build_yolo_pair(image):
    return {image: None, image.replace("images", "labels").replace(".jpg", ".txt"): YOLO_ROW}


def build_splits(template):
    """Return `template`'s files for the splits train and valid. Each has one image with one box."""
    return {
        name.replace("SPLIT", split): content(split) if callable(content) else content
        for split in ("train", "valid")
        for name, content in template.items()
    }


YOLO_SPLITS = build_splits(build_yolo_pair("images/SPLIT/a.jpg"))
VOC_SPLITS = build_splits({"JPEGImages/SPLIT.jpg": None, "Annotations/SPLIT.xml": VOC_FILE})
SPLIT_LAYOUTS = {
    "ultralytics": YOLO_SPLITS | {"data.yaml": f"train: images/train\nval: images/valid\n{NAMES}"},
    "yaml without splits": YOLO_SPLITS | {"data.yaml": NAMES},
    "yaml without names": YOLO_SPLITS
    | {"data.yaml": "train: images/train\nval: images/valid\nnc: 1"},
    "yaml beside voc": YOLO_SPLITS
    | {
        "Annotations/a.xml": VOC_FILE,
        "my.yaml": f"train: images/train\nval: images/valid\n{NAMES}",
    },
    "moved yaml": YOLO_SPLITS
    | {"data.yaml": f"path: /content/x\ntrain: images/train\nval: C:\\x\\images\\valid\n{NAMES}"},
    "cvat ultralytics": YOLO_SPLITS
    | {"data.yaml": f"Train: Train.txt\nValidation: Validation.txt\npath: .\n{NAMES}"}
    | {"Train.txt": "data/images/train/a.jpg", "Validation.txt": "data/images/valid/a.jpg"},
    "classes.txt": YOLO_SPLITS | {"classes.txt": "car"},
    "classes.txt and lists": build_splits(build_yolo_pair("images/SPLIT.jpg"))
    | {
        "classes.txt": "car",
        "train.txt": "/home/x/images/train.jpg",
        "val.txt": "images/valid.jpg",
    },
    "labelimg": build_splits(build_yolo_pair("SPLIT/a.jpg") | {"SPLIT/classes.txt": "car"}),
    "roboflow darknet": build_splits(
        build_yolo_pair("SPLIT/a.jpg") | {"SPLIT/_darknet.labels": "a"}
    ),
    "obj.names": build_splits(build_yolo_pair("obj_SPLIT_data/a.jpg")) | {"obj.names": "car"},
    "cvat darknet": build_splits(
        build_yolo_pair("obj_SPLIT_data/a.jpg") | {"SPLIT.txt": "data/obj_{}_data/a.jpg".format}
    )
    | {"obj.names": "car"}
    | {"obj.data": "train = data/train.txt\nvalid = data/valid.txt\nnames = data/obj.names\n"},
    "voc lists": VOC_SPLITS
    | build_splits({"ImageSets/Main/SPLIT.txt": str, "ImageSets/Main/car_SPLIT.txt": "{} 1".format})
    | {"SegmentationClass/train.png": None},
    "vocdevkit": {f"VOC2007/{name}": content for name, content in VOC_SPLITS.items()}
    | build_splits({"VOC2007/ImageSets/Main/SPLIT.txt": str}),
    "voc directories": build_splits({"SPLIT/a.jpg": None, "SPLIT/a.xml": VOC_FILE}),
    "nested voc": build_splits(
        {"JPEGImages/SPLIT/a.jpg": None, "Annotations/SPLIT/a.xml": VOC_FILE}
    ),
    "voc in sibling directories": build_splits({"SPLIT/a.jpg": None, "SPLIT_xml/a.xml": VOC_FILE}),
    "kitti lists": build_splits(
        {"training/image_2/SPLIT.png": None, "training/label_2/SPLIT.txt": KITTI_ROW}
        | {"ImageSets/SPLIT.txt": str}
    ),
    "cvat kitti": build_splits({"SPLIT/image_2/a.png": None, "SPLIT/label_2/a.txt": KITTI_ROW}),
    "cvat coco": build_splits(
        {"images/SPLIT/a.jpg": None, "annotations/instances_SPLIT.json": build_coco(["a.jpg"])}
    ),
    "coco 2017": build_splits(
        {"SPLIT2017/a.jpg": None, "annotations/instances_SPLIT2017.json": build_coco(["a.jpg"])}
    )
    | {"annotations/image_info_test2017.json": {"images": [], "categories": []}},
    "coco by any name": build_splits(
        {"SPLIT_images/a.jpg": None, "SPLIT_annotations.json": build_coco(["a.jpg"])}
    ),
    "roboflow coco": build_splits(
        {"SPLIT/a.jpg": None, "SPLIT/_annotations.coco.json": build_coco(["a.jpg"])}
    ),
    "mot": build_splits({"SPLIT/img1/1.jpg": None, "SPLIT/gt/gt.txt": MOT_ROW}),
    "labelme": build_splits({"SPLIT/a.jpg": None, "SPLIT/a.json": build_labelme(LABELME_SHAPES)}),
}


@pytest.mark.parametrize("layout", SPLIT_LAYOUTS)
def test_training_reads_only_the_train_split(tmp_path, layout):
    root = write_files(tmp_path, SPLIT_LAYOUTS[layout])
    whole = read_dataset(root)
    assert len({image.name for image in whole.samples}) == whole.summary()["boxes"] == 2
    (train_path,) = list_paths(read_training_set(root), root)
    (val_path,) = list_paths(read_dataset(root, split="val"), root)
    assert "valid" in val_path
    assert train_path == val_path.replace("valid", "train")
    assert list_paths(read_images(root, split="val"), root) == [val_path]
    assert list_paths(read_images(root), root) == [train_path, val_path]
    assert len(read_training_set(root, split="all")) == 2
    with pytest.raises(AcclimateError, match="no split named 'test'; its splits are "):
        read_dataset(root, split="test")


@pytest.mark.parametrize("layout", SPLIT_LAYOUTS)
def test_detections_of_read_images_align_with_the_labels(tmp_path, layout):
    root = write_files(tmp_path, SPLIT_LAYOUTS[layout])
    for split in (None, "val"):
        labels = read_dataset(root, split=split)
        boxes = {image.path: image.boxes for image in labels.samples}
        images = read_images(root, split=split).samples
        predictions = [sample(s.name, boxes[s.path], scores=[1], size=SIZE) for s in images]
        detections = dataset(*predictions, classes=labels.classes)
        assert acclimate.evaluate(detections, labels).ap50 == 1


@pytest.mark.parametrize("format", WRITERS)
def test_read_images_opens_no_label_file(tmp_path, monkeypatch, format):
    label_file, opened, open_file = WRITERS[format](tmp_path, BOXES), [], io.open

    def record_open(path, *arguments, **options):
        opened.append(str(path))
        return open_file(path, *arguments, **options)

    monkeypatch.setattr(builtins, "open", record_open)
    monkeypatch.setattr(io, "open", record_open)
    (image,) = read_images(tmp_path).samples
    assert str(image.path) in opened
    assert str(label_file) not in opened
    assert label_file in read_images(tmp_path).files


def test_training_on_a_dataset_of_all_splits_warns(tmp_path, caplog):
    read_training_set(read_dataset(write_files(tmp_path, SPLIT_LAYOUTS["ultralytics"])))
    assert "training on all splits, including val" in caplog.text


@pytest.mark.parametrize(
    "paths",
    [
        "path: ../night\nval: images/val",
        "Path:\u00a0../night\nval: images/val",
        "val: ../night/images/val",
        "val: {root}/night/images/val",
        "path: {root}/night\nval: [images/val]",
    ],
)
def test_a_stated_path_beats_local_images(tmp_path, paths):
    write_files(tmp_path, build_yolo_pair("day/images/val/a.jpg"))
    write_files(tmp_path, {"night/images/val/a.jpg": None, "night/labels/val/a.txt": "0 .5 .5 1 1"})
    description = write_text(tmp_path / "day/data.yaml", f"{paths.format(root=tmp_path)}\n{NAMES}")
    for path in (description, description.parent):
        assert list_boxes(read_dataset(path)) == [[[0, 0, *SIZE]]]
        for read in (read_dataset, read_images):
            assert list_paths(read(path), tmp_path) == ["night/images/val/a.jpg"]


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        ("train: images/trian\nval: images/valid", "train: images/trian does not exist"),
        ("trian: images/train\nval: images/valid", "no train split"),
        ("val: images/valid", "no train split"),
        ("path: ../night\ntrain: images/train", r"path: \.\./night does not exist"),
        ("train: ../night/images/train", r"\.\./night/images/train does not exist"),
        ("train: list.txt\nval: images/valid", "'images/test/b.jpg' matches no images"),
    ],
)
def test_a_missing_train_split_is_never_replaced(tmp_path, paths, cause):
    files = {"data.yaml": f"{paths}\n{NAMES}", "list.txt": "images/test/b.jpg"}
    with pytest.raises(AcclimateError, match=cause):
        read_training_set(write_files(tmp_path / "day", YOLO_SPLITS | files))


def test_roboflow_paths_are_local(tmp_path):
    write_files(tmp_path, build_yolo_pair("train/images/other.jpg"))
    write_yolo_set(root := tmp_path / "export", BOXES)
    write_text(root / "data.yaml", (root / "data.yaml").read_text() + "roboflow: {version: 1}\n")
    labels = read_dataset(root)
    assert (list_paths(labels, root), labels.missing_splits) == (
        ["train/images/train.jpg"],
        ("val",),
    )


def test_a_single_train_list_excludes_the_other_images(tmp_path):
    write_files(tmp_path, VOC_SPLITS | {"ImageSets/Main/train.txt": "train\r\n"})
    assert list_paths(read_training_set(tmp_path), tmp_path) == ["JPEGImages/train.jpg"]
    assert len(read_dataset(tmp_path)) == 2


def test_kitti_test_list_names_the_testing_images(tmp_path):
    files = {"training/image_2/0.png": None, "training/label_2/0.txt": KITTI_ROW}
    files |= {"testing/image_2/0.png": None, "ImageSets/train.txt": "0", "ImageSets/test.txt": "0"}
    write_files(tmp_path, files)
    assert list_paths(read_images(tmp_path, split="test"), tmp_path) == ["testing/image_2/0.png"]
    assert read_dataset(tmp_path, split="test").summary()["boxes"] == 0


def test_several_data_sets_are_not_mixed(tmp_path):
    write_files(tmp_path, {f"VOC{y}/{n}": c for y in (7, 12) for n, c in VOC_SPLITS.items()})
    write_files(tmp_path, {f"VOC{year}/ImageSets/Main/train.txt": "train" for year in (7, 12)})
    with pytest.raises(AcclimateError, match=r"several data sets \(VOC12, VOC7\)"):
        read_dataset(tmp_path)


def test_a_models_output_is_not_taken_for_labels(tmp_path):
    predictions = {"runs/detect/val/a.jpg": None, "runs/detect/predict/labels/b.txt": YOLO_ROW}
    for layout, image in (("classes.txt", "images/test/b.jpg"), ("roboflow coco", "test/b.jpg")):
        root = write_files(tmp_path / layout, SPLIT_LAYOUTS[layout] | predictions | {image: None})
        assert read_dataset(root).summary()["boxes"] == 2


def test_training_asks_if_only_one_domain_has_splits(tmp_path):
    for name in ("source", "target-train", "target-test"):
        write_voc_set(tmp_path / name, BOXES)
    with pytest.raises(AcclimateError, match="--split: source, target-test, target-train"):
        read_training_set(tmp_path)


def test_files_outside_the_split_directories_are_a_split(tmp_path):
    write_files(tmp_path, build_yolo_pair("images/a.jpg") | build_yolo_pair("images/val/b.jpg"))
    with pytest.raises(AcclimateError, match="--split: default, val"):
        read_training_set(write_files(tmp_path, CLASSES))
    assert list_paths(read_training_set(tmp_path, split="default"), tmp_path) == ["images/a.jpg"]


def test_two_versions_of_the_labels_are_not_mixed(tmp_path):
    files = {f"v{left}.json": build_coco(["a.jpg"], (left, 5, 9, 9)) for left in (1, 2)}
    with pytest.raises(AcclimateError, match=r"different labels in .*v1\.json and .*v2\.json"):
        read_dataset(write_files(tmp_path, files | {"a.jpg": None}))


def write_detections(root, name):
    boxes = np.array([[1.0, 1, 9, 9]])
    predictions = acclimate.Detections(boxes, np.array([0.9]), np.zeros(1, int), ("person",))
    images = [image.with_detections(predictions) for image in read_images(root).samples]
    write_coco(dataset(*images, classes=("person",)), root / name)


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize("name", ["detections.json", "out/test.coco.json", "annotations/val.json"])
def test_saved_detections_never_replace_the_labels(tmp_path, format, name):
    WRITERS[format](tmp_path, BOXES)
    write_detections(tmp_path, name)
    labels = read_dataset(tmp_path)
    assert list_boxes(labels) == [BOXES]
    assert labels.unread_files["files of detections, which are read only when named"] == [name]
    assert tmp_path / name not in labels.files
    assert list_boxes(read_training_set(tmp_path / name, confidence=0.5)) == [[[1, 1, 9, 9]]]


def test_saved_detections_are_labels_only_on_request(tmp_path):
    write_detections(write_files(tmp_path, {"a.jpg": None}), "detections.json")
    assert read_dataset(tmp_path).format == "images"
    with pytest.raises(AcclimateError, match=r"detections\.json, name that file"):
        read_training_set(tmp_path)
    assert read_training_set(tmp_path, confidence=0.5).class_counts() == {"person": 1}


@pytest.mark.parametrize(("labelled_count", "is_accepted"), [(4, False), (9, True)])
def test_training_asks_about_many_images_with_no_label_file(tmp_path, labelled_count, is_accepted):
    files = {f"images/{index}.jpg": None for index in range(10)} | {"classes.txt": "car"}
    write_files(tmp_path, files | {f"labels/{i}.txt": YOLO_ROW for i in range(labelled_count)})
    labels = read_dataset(tmp_path)
    assert labels.summary()["images_without_label_file"] == 10 - labelled_count
    for data in (tmp_path, labels, merged([labels])):
        if is_accepted:
            assert len(read_training_set(data)) == 10
        else:
            with pytest.raises(AcclimateError, match=r"6 of 10 images.*--unlabelled skip"):
                read_training_set(data)
        for choice, count in (("skip", labelled_count), ("background", 10)):
            chosen = read_dataset(data, unlabelled=choice)
            assert len(read_training_set(merged([read_training_set(chosen)]))) == count


def test_voc_images_with_no_label_file_can_be_background(tmp_path):
    write_voc_set(write_files(tmp_path, {"JPEGImages/empty.jpg": None}), BOXES)
    assert list_boxes(read_dataset(tmp_path, unlabelled="background")) == [BOXES, []]


DECOMPOSED, COMPOSED = (unicodedata.normalize(form, "café") for form in ("NFD", "NFC"))
CLASSES = {"classes.txt": "car"}


@pytest.mark.parametrize(
    "files",
    [
        {"Images/a.jpg": None, "Labels/a.txt": YOLO_ROW} | CLASSES,
        {"Images/train/a.JPG": None, "Labels/train/A.TXT": YOLO_ROW}
        | {"data.yaml": f"train: Images/train\n{NAMES}"},
        {"photos/a.jpg": None, "yolo/a.txt": YOLO_ROW, "yolo/classes.txt": "car"},
        {"images/a.jpg": None, "labels/a.jpg.txt": YOLO_ROW} | CLASSES,
        {"images/a.jpg": None, "labels/a.txt": YOLO_ROW, "notes.json": {"categories": []}}
        | CLASSES,
        {f"images/{DECOMPOSED}.jpg": None, f"labels/{COMPOSED}.txt": YOLO_ROW} | CLASSES,
        {f"JPEGImages/{DECOMPOSED}.jpg": None, f"Annotations/{COMPOSED}.xml": VOC_FILE}
        | {"ImageSets/Main/train.txt": COMPOSED},
        {"JPEGImages/x/y/a.jpg": None, "Annotations/x/y/a.xml": VOC_FILE}
        | {"ImageSets/Main/default.txt": "x/y/a"},
        {"a/b/c/JPEGImages/a.jpg": None, "a/b/c/Annotations/a.xml": VOC_FILE},
        {
            "images/b.jpg": None,
            "Annotations/7.xml": format_voc_file(
                format_voc_object(1, 1, 9, 9), extra="<filename>b.jpg</filename>"
            ),
        },
        {"rgb/training/image_2/a.png": None, "boxes/training/label_2/a.txt": KITTI_ROW},
        {"images/a.png": None, "labels/a.txt": KITTI_ROW},
        {f"images/{DECOMPOSED}.jpg": None, "annotations.json": build_coco([f"{COMPOSED}.jpg"])},
        {"images/a.jpg": None, "result.json": build_coco(["../../media/upload/1/a.jpg"])},
        {"images/a b.jpg": None, "result.json": build_coco(["/data/local-files/?d=x/a%20b.jpg"])},
        {"photos/a.jpg": None, "labels.json": build_coco(["C:\\Users\\x\\a.jpg"])} | CLASSES,
        {"images/default/a.jpg": None, "Annotations/instances_default.json": build_coco(["a.jpg"])},
    ],
)
def test_a_label_is_matched_with_its_image(tmp_path, files):
    (expected,) = (name for name, content in files.items() if content is None)
    labels = read_training_set(write_files(tmp_path, files))
    assert (list_paths(labels, tmp_path), labels.summary()["boxes"]) == ([expected], 1)
    assert f"/{expected}".endswith(f"/{labels.samples[0].name}")


def test_an_image_is_not_taken_from_another_directory_or_an_ambiguous_match(tmp_path):
    files = dict.fromkeys(["day/a.jpg", "night/a.jpg", "night/b.jpg", "train/c.jpg"])
    names = ["/x/night/b.jpg", "/x/a.jpg", "/x/val/c.jpg"]
    labels = read_dataset(write_files(tmp_path, files | {"annotations.json": build_coco(names)}))
    assert [image.path.is_file() for image in labels.samples] == [True, False, False]


def test_each_directory_keeps_its_own_class_list(tmp_path):
    files = build_yolo_pair("images/x/a.jpg") | build_yolo_pair("images/y/a.jpg")
    files |= {"labels/x/classes.txt": "car\nbus", "labels/y/classes.txt": "bus\ncar"}
    assert read_dataset(write_files(tmp_path, files)).class_counts() == {"car": 1, "bus": 1}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"labels/b.txt": YOLO_ROW} | CLASSES, r"no image matches the label files labels/b\.txt"),
        (
            build_yolo_pair("images/c.jpg") | {"labels/b.txt": YOLO_ROW} | CLASSES,
            r"label files labels/b\.txt, and no label file matches images/a\.jpg",
        ),
        ({"Annotations/b.xml": VOC_FILE}, r"no image matches the label files Annotations/b\.xml"),
        ({"labels/a.txt": YOLO_ROW}, r"need a data\.yaml or a classes\.txt"),
        ({"labels/a.txt": "0,.5,.5,.1,.1"} | CLASSES, r"a\.txt: line 1"),
        ({"x.json": {"images": [], "categories": [], "annotation": []}}, r"x\.json.*'annotations'"),
        ({"gt/gt.txt": "9,1,5,5,9,9", "img1/1.jpg": None}, r"gt\.txt: none of its frames"),
        ({"annotations.xml": '<annotations><image name="a.jpg"/></annotations>'}, "CVAT XML"),
        ({"x.json": [{"result": [{"from_name": "a", "to_name": "b"}]}]}, "Label Studio JSON"),
        ({"x.json": [{"image": "a.jpg", "annotations": [{"coordinates": {}}]}]}, "CreateML"),
        ({"x/y.csv": "filename,width,height,class,xmin,ymin,xmax,ymax"}, r"CSV .* \(x/y\.csv\)"),
        ({"x.csv": "images/a.jpg,10,20,30,40,car"}, "CSV labels are there and unread"),
        ({"x.tfrecord": ""}, "TFRecord labels are there and unread"),
        ({"annotations/a.txt": "684,8,273,116,0,4,0,0"}, "text labels are there and unread"),
    ],
)
def test_labels_that_cannot_be_used_are_named(tmp_path, files, cause):
    write_files(tmp_path, files | {"images/a.jpg": None})
    with pytest.raises(AcclimateError, match=cause):
        read_dataset(tmp_path)
    assert read_dataset(tmp_path, data_format="images").format == "images"


def test_a_label_file_whose_image_was_deleted_is_named(tmp_path, caplog):
    write_files(tmp_path, build_yolo_pair("images/a.jpg") | {"labels/b.txt": YOLO_ROW} | CLASSES)
    assert len(read_dataset(tmp_path)) == 1
    assert "1 label files that match no image: labels/b.txt" in caplog.text


def test_the_format_can_be_stated(tmp_path, caplog):
    write_files(tmp_path, {"a.jpg": None, "a.xml": VOC_FILE, "a.txt": YOLO_ROW} | CLASSES)
    assert read_dataset(tmp_path).classes == ("person",)
    assert "YOLO labels, unread: a.txt" in caplog.text
    assert read_dataset(tmp_path, data_format="yolo").classes == ("car",)
    with pytest.raises(AcclimateError, match="--data-format is kitti"):
        read_dataset(tmp_path, data_format="kitti")
    with pytest.raises(AcclimateError, match="data_format is 'csv'; choose from coco"):
        read_dataset(tmp_path, data_format="csv")


@pytest.mark.parametrize("format", WRITERS)
def test_the_image_directory_can_be_stated(tmp_path, format):
    WRITERS[format](root := tmp_path / "set", BOXES)
    (original,) = read_images(root).samples
    write_files(tmp_path / "night", {original.path.name: None})
    labels = read_dataset(root, image_directory=tmp_path / "night")
    assert list_paths(labels, tmp_path) == [f"night/{original.path.name}"]
    assert list_boxes(labels) == [BOXES]


@pytest.mark.parametrize(
    "files",
    [
        {"classes.txt": "car"},
        {"data.yaml": f"train: images/train\nval: images/val\n{NAMES}"},
        {"labels/train/a.xml": VOC_FILE},
    ],
)
def test_a_symlinked_label_directory_labels_a_second_image_directory(tmp_path, files):
    labels = {} if "labels/train/a.xml" in files else {"labels/train/a.txt": YOLO_ROW}
    write_files(tmp_path, files | labels | {"images/train/a.jpg": None, "images/val/a.jpg": None})
    (tmp_path / "labels/val").symlink_to("train")
    train, val = (read_dataset(tmp_path, split=split) for split in ("train", "val"))
    assert list_paths(val, tmp_path) == ["images/val/a.jpg"]
    assert list_boxes(val) == list_boxes(train) != [[]]


def test_symlinks_name_the_splits_of_directories_in_the_same_root(tmp_path):
    files = build_yolo_pair("raw/day/a.jpg") | build_yolo_pair("night/b.jpg")
    write_files(tmp_path, files | {"classes.txt": "car"})
    (tmp_path / "train").symlink_to("raw/day")
    (tmp_path / "val").symlink_to("night")
    assert list_paths(read_training_set(tmp_path), tmp_path) == ["train/a.jpg"]
    assert list_paths(read_dataset(tmp_path), tmp_path) == ["train/a.jpg", "val/b.jpg"]


LONE_SPLITS = [
    {"val2017/a.jpg": None, "annotations/instances_val2017.json": build_coco(["a.jpg"])},
    {"test/a.jpg": None, "test/_annotations.coco.json": build_coco(["a.jpg"])},
    {"classes.txt": "car"} | build_yolo_pair("images/val/a.jpg"),
    {"JPEGImages/a.jpg": None, "Annotations/a.xml": VOC_FILE, "ImageSets/Main/test.txt": "a"},
]


@pytest.mark.parametrize("files", LONE_SPLITS)
def test_a_held_out_split_is_trained_on_only_if_it_has_every_image(tmp_path, files, caplog):
    assert len(read_training_set(write_files(tmp_path, files))) == 1
    assert "its only split" in caplog.text
    directory = "JPEGImages" if "JPEGImages/a.jpg" in files else "unlabelled"
    with pytest.raises(AcclimateError, match=r"no train split.*--split"):
        read_training_set(write_files(tmp_path, {f"{directory}/b.jpg": None}))


@pytest.mark.parametrize("template", ["autosplit_{}.txt", "{}_list.txt"])
def test_split_lists_with_a_prefix_or_suffix_are_read(tmp_path, template):
    files = build_yolo_pair("images/a.jpg") | build_yolo_pair("images/b.jpg")
    files |= {template.format("train"): "./images/a.jpg", template.format("val"): "./images/b.jpg"}
    write_files(tmp_path, files | {"classes.txt": "car"})
    assert list_paths(read_training_set(tmp_path), tmp_path) == ["images/a.jpg"]
    assert list_paths(read_dataset(tmp_path, split="val"), tmp_path) == ["images/b.jpg"]


def test_a_description_with_only_a_class_count_names_the_classes(tmp_path):
    write_files(tmp_path, build_yolo_pair("train/images/a.jpg") | {"data.yaml": "nc: 2"})
    assert read_dataset(tmp_path).class_counts() == {"class_0": 1, "class_1": 0}


def test_a_file_name_that_matches_several_images_is_reported(tmp_path, caplog):
    files = {"day/a.jpg": None, "night/a.jpg": None, "result.json": build_coco(["/old/a.jpg"])}
    assert read_dataset(write_files(tmp_path, files)).summary()["missing_images"] == 1
    assert "/old/a.jpg matches day/a.jpg, night/a.jpg" in caplog.text


def test_symlinked_directories_are_read_once_and_cycles_end(tmp_path):
    root = write_files(tmp_path / "set", build_yolo_pair("images/cam1/a.jpg") | CLASSES)
    write_files(tmp_path, {"storage/b.jpg": None, "set/labels/cam2/b.txt": YOLO_ROW})
    links = {"cam2": tmp_path / "storage", "alias": "cam1", "cam1/up": "../../..", "self": "self"}
    for name, target in links.items():
        (root / "images" / name).symlink_to(target)
    (tmp_path / "storage/back").symlink_to(root / "images")
    for read in (read_dataset, read_images):
        assert list_paths(read(root), root) == ["images/cam1/a.jpg", "images/cam2/b.jpg"]
    assert read_dataset(root).summary()["boxes"] == 2


def test_output_directories_are_read_only_when_named(tmp_path):
    write_files(tmp_path, {"a.jpg": None, "drawn/a.jpg": None, "run/translated/images/a.jpg": None})
    mark_output_directory(tmp_path / "drawn")
    write_files(tmp_path / "run", {"run.json": {"format": 1, "classes": [], "config": {}}})
    write_files(tmp_path / "run", {"translated/annotations.json": build_coco(["a.jpg"])})
    for read in (read_dataset, read_images):
        assert list_paths(read(tmp_path), tmp_path) == ["a.jpg"]
    assert read_dataset(tmp_path).unread_files == {"outputs of acclimate": ["drawn", "run"]}
    assert (
        len(read_images(tmp_path / "drawn")) == len(read_dataset(tmp_path / "run/translated")) == 1
    )


def test_a_corrupt_header_does_not_hide_the_other_images(tmp_path):
    write_files(tmp_path, {"a.jpg": None, "b.jpg": "", "._a.jpg": "a resource fork"})
    assert [image.width for image in read_images(tmp_path).samples] == [SIZE[0], 0]
