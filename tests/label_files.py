"""Writers of small data sets, each laid out as its format's own tools do."""

import json

from PIL import Image

from helpers import coco

WIDTH, HEIGHT = SIZE = 200, 100
BOXES = [[0, 10, 40, 90], [120, 20, 200, 100]]
YOLO_ROW = "0 0.5 0.5 0.2 0.4\n"


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def write_json(path, document):
    return write_text(path, json.dumps(document))


def write_image(path, size=SIZE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, (90, 120, 150)).save(path, **options)
    return path


def write_files(root, files):
    """Write each of `files`: an image for None, JSON for a list or a dict, or else text."""
    for name, content in files.items():
        if content is None:
            write_image(root / name)
        else:
            (write_text if isinstance(content, str) else write_json)(root / name, content)
    return root


def list_paths(dataset, root):
    return [sample.path.relative_to(root).as_posix() for sample in dataset.samples]


def list_boxes(dataset):
    return [sample.boxes.round(6).tolist() for sample in dataset.samples]


def build_coco(names, bbox=(10, 20, 30, 40), category="car", **fields):
    """Return a COCO document with one box in each image. `fields` go into every annotation."""
    return {
        "images": [
            {"id": index, "file_name": name, "width": WIDTH, "height": HEIGHT}
            for index, name in enumerate(names)
        ],
        "categories": [{"id": 1, "name": category}],
        "annotations": [
            {"id": index, "image_id": index, "category_id": 1, "bbox": list(bbox), **fields}
            for index in range(len(names))
        ],
    }


def format_voc_object(left, top, right, bottom, name="person", extra=""):
    corners = f"<xmin>{left}</xmin><ymin>{top}</ymin><xmax>{right}</xmax><ymax>{bottom}</ymax>"
    return f"<object><name>{name}</name>{extra}<bndbox>{corners}</bndbox></object>"


def format_voc_file(*objects, extra=""):
    size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
    return f"<annotation>{extra}{size}{''.join(objects)}</annotation>"


VOC_FILE = format_voc_file(format_voc_object(11, 21, 40, 60))


def format_kitti_row(box, name="Person"):
    return f"{name} 0.00 0 -1.57 {' '.join(map(str, box))} 1 1 1 0 0 9 0\n"


def build_rectangle(label, left, top, right, bottom):
    return {"label": label, "polygon": [[left, top], [right, top], [right, bottom], [left, bottom]]}


def build_cityscapes(objects):
    return {"imgHeight": HEIGHT, "imgWidth": WIDTH, "objects": objects}


def build_labelme(shapes, image_path="a.jpg"):
    size = {"imageHeight": HEIGHT, "imageWidth": WIDTH}
    return {"version": "5.5.0", "shapes": shapes, "imagePath": image_path, "imageData": None} | size


def build_bdd_object(category, left, top, right, bottom, **attributes):
    box = {"x1": left, "y1": top, "x2": right - 1, "y2": bottom - 1}
    return {"id": "0", "attributes": attributes, "category": category, "box2d": box}


# Each of these writes one image with `boxes` of the class `person`, and returns its label file.


def write_coco_set(root, boxes):
    write_image(root / "images/a.png")
    bboxes = [[x1, y1, x2 - x1, y2 - y1] for x1, y1, x2, y2 in boxes]
    return write_json(root / "annotations.json", coco(bboxes, size=SIZE, category="person"))


def write_voc_set(root, boxes, stem="a"):
    write_image(root / f"JPEGImages/{stem}.jpg")
    objects = (format_voc_object(x1 + 1, y1 + 1, x2, y2) for x1, y1, x2, y2 in boxes)
    return write_text(root / f"Annotations/{stem}.xml", format_voc_file(*objects))


def write_kitti_set(root, boxes):
    write_image(root / "training/image_2/a.png")
    return write_text(root / "training/label_2/a.txt", "".join(map(format_kitti_row, boxes)))


def write_yolo_set(root, boxes, split="train"):
    write_image(root / f"{split}/images/{split}.jpg")
    description = "train: ../train/images\nval: ../valid/images\nnames: [no, person]\n"
    write_text(root / "data.yaml", description)
    rows = (
        f"1 {(x1 + x2) / 400} {(y1 + y2) / 200} {(x2 - x1) / 200} {(y2 - y1) / 100}\n"
        for x1, y1, x2, y2 in boxes
    )
    return write_text(root / f"{split}/labels/{split}.txt", "".join(rows))


def write_cityscapes_set(root, boxes, extra_objects=()):
    write_image(root / "leftImg8bit/val/ulm/ulm_0_leftImg8bit.png")
    write_image(root / "gtFine/val/ulm/ulm_0_gtFine_color.png")
    objects = [build_rectangle("road", 0, 0, *SIZE)]
    objects += [*(build_rectangle("person", *box) for box in boxes), *extra_objects]
    return write_json(root / "gtFine/val/ulm/ulm_0_gtFine_polygons.json", build_cityscapes(objects))


def write_mot_set(root, boxes):
    write_image(root / "train/SEQ-01/img1/000001.jpg")
    rows = (f"1,7,{x1 + 1},{y1 + 1},{x2 - x1},{y2 - y1},1,1,0.5\n" for x1, y1, x2, y2 in boxes)
    return write_text(root / "train/SEQ-01/gt/gt.txt", "".join(rows))


def write_labelme_set(root, boxes):
    write_image(root / "a.jpg")
    # A rectangle may be dragged from any corner.
    shapes = [
        {"label": "person", "points": [[x2, y1], [x1, y2]], "shape_type": "rectangle"}
        for x1, y1, x2, y2 in boxes
    ]
    return write_json(root / "a.json", build_labelme(shapes))


def write_bdd100k_set(root, boxes):
    write_image(root / "images/100k/train/a.jpg")
    frame = {"name": "a.jpg", "labels": [build_bdd_object("person", *box) for box in boxes]}
    return write_json(root / "labels/det_20/det_train.json", [frame])


WRITERS = {
    "coco": write_coco_set,
    "voc": write_voc_set,
    "kitti": write_kitti_set,
    "yolo": write_yolo_set,
    "cityscapes": write_cityscapes_set,
    "mot": write_mot_set,
    "labelme": write_labelme_set,
    "bdd100k": write_bdd100k_set,
}
