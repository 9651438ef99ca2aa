import json

import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from acclimate import AcclimateError, evaluate, read_dataset
from acclimate.data.coco_results import write_coco_results
from acclimate.metrics import read_coco_results
from helpers import dataset, sample

BBOX, OTHER_BBOX = [20, 30, 40, 60], [90, 30, 40, 60]


def write_json(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))
    return path


def write_ground_truth(path, image_ids=(42, 0, 7), category_ids=(9, 3)):
    """Write a car in a.png, a truck in b.png, and no object in c.png."""
    images = zip(image_ids, ("a.png", "b.png", "c.png"), strict=True)
    objects = zip(image_ids, category_ids, (BBOX, OTHER_BBOX), strict=False)
    categories = zip(category_ids, ("car", "truck"), strict=True)
    document = {
        "info": {},
        "images": [{"id": i, "file_name": name, "width": 160, "height": 120} for i, name in images],
        "categories": [{"id": i, "name": name} for i, name in categories],
        "annotations": [
            build_result(image, category, bbox, id=i, area=2400, iscrowd=0, score=None)
            for i, (image, category, bbox) in enumerate(objects, start=1)
        ],
    }
    return write_json(path, document)


def build_result(image_id, category_id, bbox=BBOX, score=0.9, **fields):
    fields |= {} if score is None else {"score": score}
    return {"image_id": image_id, "category_id": category_id, "bbox": bbox, **fields}


def evaluate_with_pycocotools(ground_truth_path, results_path):
    ground_truth = COCO(ground_truth_path)
    evaluator = COCOeval(ground_truth, ground_truth.loadRes(str(results_path)), "bbox")
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()
    return list(evaluator.stats[:3])


PERFECT = [build_result(42, 9), build_result(0, 3, OTHER_BBOX)]


@pytest.fixture
def ground_truth(tmp_path):
    return write_ground_truth(tmp_path / "data/annotations.json")


@pytest.fixture
def perfect(tmp_path):
    return write_json(tmp_path / "perfect.json", PERFECT)


def test_results_list_equals_pycocotools(ground_truth, tmp_path, caplog):
    results = [build_result(7, 9, score=1), build_result(42, 9, [24, 33, 40, 60]), PERFECT[1]]
    path = write_json(tmp_path / "results.json", results)
    for data in (ground_truth, ground_truth.parent, read_dataset(ground_truth)):
        result = evaluate(path, data)
        assert result.ap50 == 0.75
        assert [result.coco_ap, result.coco_ap50, result.coco_ap75] == pytest.approx(
            evaluate_with_pycocotools(ground_truth, path)
        )
    assert "lacks" not in caplog.text


@pytest.mark.parametrize(
    "pattern", ["annotations/instances_{}2017.json", "{}/_annotations.coco.json"]
)
def test_ids_come_from_chosen_split(pattern, perfect, tmp_path):
    root = tmp_path / "train-and-val"
    write_ground_truth(root / pattern.format("train"), (0, 42, 7), (3, 9))
    write_ground_truth(root / pattern.format("val"))
    assert evaluate(perfect, read_dataset(root, split="val")).ap50 == 1
    assert evaluate(perfect, read_dataset(root, split="train")).ap50 == 0
    with pytest.raises(AcclimateError, match="--split"):
        evaluate(perfect, root)


def test_ids_do_not_come_from_unread_file(ground_truth, perfect):
    write_ground_truth(ground_truth.with_name("a.json"), (0, 42, 7), (3, 9))
    for name in "abc":
        Image.new("L", (160, 120)).save(ground_truth.with_name(f"{name}.png"))
    assert evaluate(perfect, ground_truth).ap50 == 1
    assert evaluate(perfect, ground_truth.parent).ap50 == 1


@pytest.mark.parametrize("stated", ["C:\\export\\A.PNG", "/data/local-files/?d=frames/%61.png"])
def test_ids_of_images_with_exporter_paths(stated, ground_truth, perfect, tmp_path):
    document = json.loads(ground_truth.read_text())
    document["images"][0]["file_name"] = stated
    write_json(ground_truth, document)
    (ground_truth.parent / "images").mkdir()
    Image.new("L", (160, 120)).save(ground_truth.parent / "images/a.png")
    assert evaluate(perfect, ground_truth.parent).ap50 == 1
    detections = dataset(sample("images/a.png", [[20, 30, 60, 90]], scores=[0.9]), classes=("car",))
    write_coco_results(detections, ground_truth, tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text()) == PERFECT[:1]


def test_bbox_in_other_convention_is_named(ground_truth, tmp_path, caplog):
    path = write_json(tmp_path / "results.json", [build_result(0, 3, [90, 30, 130, 90])])
    assert evaluate(path, ground_truth).ap50 == 0
    assert "probably holds x1, y1, x2, y2" in caplog.text
    with pytest.raises(AcclimateError, match="fractions of the image"):
        evaluate(write_json(path, [build_result(0, 3, [0.5, 0.25, 0.25, 0.5])]), ground_truth)


def test_results_follow_class_selection_and_renaming(ground_truth, perfect):
    assert list(evaluate(perfect, read_dataset(ground_truth, ["truck"])).per_class) == ["truck"]
    rename = {"truck": "car"}
    renamed = read_dataset(ground_truth, rename=rename)
    assert evaluate(read_coco_results(perfect, renamed, rename), renamed).ap50 == 1
    with pytest.raises(AcclimateError, match="renamed"):
        evaluate(perfect, renamed)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encoding_and_id_types_do_not_matter(encoding, ground_truth, perfect):
    results = [build_result("42", 9.0, segmentation=[]), PERFECT[1]]
    perfect.write_text("\r\n " + json.dumps(results), encoding)
    assert evaluate(perfect, ground_truth).ap50 == 1


def test_empty_results_list_scores_zero(ground_truth, tmp_path):
    assert evaluate(write_json(tmp_path / "results.json", []), ground_truth).ap50 == 0


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (build_result(1, 9), "result 2 has the image_id 1, not in .*annotations.json"),
        (build_result(42, 0), "result 2 has the category_id 0"),
        (build_result(42, 9, [1, 2, 3]), "result 2 has a bbox that is not four numbers"),
        (build_result(42, 9, score=float("nan")), "result 2 .* not a finite number"),
        (build_result(42, 9, score="n/a"), "result 2 .* not a finite number"),
        (build_result(42, 9, score=None), "no 'score'"),
        ([42, 9], "result 2 is not an object"),
    ],
)
def test_invalid_result_is_rejected(entry, cause, ground_truth, tmp_path):
    with pytest.raises(AcclimateError, match=f"results.json: .*{cause}"):
        evaluate(write_json(tmp_path / "results.json", [*PERFECT, entry]), ground_truth)


def test_results_list_needs_coco_ground_truth(perfect):
    with pytest.raises(AcclimateError, match="ids of one COCO file"):
        evaluate(perfect, dataset(sample("a.png", [[20, 30, 60, 90]])))


@pytest.mark.parametrize("image_ids", [(42, 0, 7), ("x", "007", "z")])
def test_written_list_loads_in_pycocotools(image_ids, tmp_path, caplog):
    ground_truth = write_ground_truth(tmp_path / "annotations.json", image_ids)
    car, truck = [20, 30, 60, 90], [90, 30, 130, 90]
    detections = dataset(
        sample("images/b.png", [truck, car], labels=[0, 2], scores=[0.8, 0.7]),
        sample("images/a.png", [car], labels=[1], scores=[0.9]),
        sample("images/unlabelled.png", [car], scores=[0.9]),
        classes=("Truck", "car", "dog"),
    )
    write_coco_results(detections, ground_truth, tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text()) == [
        build_result(image_ids[1], 3, OTHER_BBOX, 0.8),
        build_result(image_ids[0], 9),
    ]
    assert evaluate_with_pycocotools(ground_truth, tmp_path / "out.json") == pytest.approx([1] * 3)
    assert "1 of the images" in caplog.text
    assert "['dog']" in caplog.text


@pytest.mark.parametrize(
    ("name", "class_name", "cause"), [("z.png", "car", "no image"), ("a.png", "dog", "no class")]
)
def test_list_without_any_id_is_not_written(name, class_name, cause, ground_truth, tmp_path):
    detections = dataset(sample(name, [BBOX], scores=[1]), classes=(class_name,))
    with pytest.raises(AcclimateError, match=cause):
        write_coco_results(detections, ground_truth, tmp_path / "out.json")
    assert not (tmp_path / "out.json").exists()
