"""PASCAL VOC: an XML file for each image, with corners in 1-based, inclusive pixels."""

import re
from functools import partial
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from acclimate.data.formats.parsing import (
    BoxCollector,
    parse_flag,
    parse_label_files,
    parse_number,
    read_annotation_xml,
    translate_parse_errors,
)
from acclimate.data.formats.per_image import (
    find_label_files,
    list_label_candidates,
    resolve_label_files,
)
from acclimate.data.identification import VOC
from acclimate.data.layout import Context, Entry, Layout, Subset
from acclimate.data.model import Sample
from acclimate.data.tree import get_parent

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")


def resolve_layout(context: Context, path: str) -> Layout | None:
    """Return the layout of the VOC data set or XML file at `path`, or None."""
    labels = find_label_files(context, path, ".xml", VOC)
    if not labels:
        # A corrupt file shows no format. Its location does, and parsing then names the cause.
        labels = list_label_candidates(context.tree, path, ".xml")
        if any(get_parent(file) == path or context.identify_file(file) for file in labels):
            return None
    subset = Subset(VOC, partial(parse_label_files, _add_file))
    layout = labels and resolve_label_files(context, path, labels, subset, read_image_name)
    return layout if layout and layout.list_label_files() else None


def read_image_name(path: str) -> str:
    """Return the `<filename>` that the XML file at `path` states, or ""."""
    with translate_parse_errors(path):
        return read_annotation_xml(path).findtext("filename", "").strip()


def _add_file(collector: BoxCollector, entry: Entry, path: str) -> None:
    root = read_annotation_xml(path)
    sides = (root.findtext(f"size/{side}", "").strip() or 0 for side in ("width", "height"))
    image_index = collector.add_image(entry, *(int(parse_number(side)) for side in sides))
    for element in root.findall("object") or root.findall("objects/object"):
        name = element.findtext("name", "").strip()
        corners = [element.findtext(f"bndbox/{corner}") for corner in _CORNERS]
        if not name or None in corners:
            raise ValueError(
                f"an <object> lacks its <name>, or a <bndbox> with {', '.join(_CORNERS)}"
            )
        left, top, right, bottom = map(parse_number, corners)
        # Tools that count from 0 write a box with no width as two equal numbers.
        origin = [max(low - (low < high), 0) for low, high in ((left, right), (top, bottom))]
        score = element.findtext("score") or element.findtext("confidence")
        collector.add_box(
            image_index,
            name,
            [*origin, right, bottom],
            difficult=parse_flag(element.findtext("difficult"), "<difficult>"),
            score=parse_number(score) if score else None,
        )


def describe(sample: Sample, classes: tuple[str, ...]) -> bytes:
    """Return the XML file of `sample`, with integer corners, which most readers require."""

    def add_fields(parent: Element, **fields: object) -> None:
        for tag, value in fields.items():
            SubElement(parent, tag).text = _NOT_IN_XML.sub(" ", str(value))

    root = Element("annotation")
    add_fields(root, filename=sample.name)
    add_fields(SubElement(root, "size"), width=sample.width, height=sample.height, depth=3)
    for box, label, ignored in zip(sample.boxes, sample.labels, sample.ignored, strict=True):
        add_fields(entry := SubElement(root, "object"), name=classes[label], difficult=int(ignored))
        corners = (box.round().astype(int) + [1, 1, 0, 0]).tolist()  # noqa: RUF005
        add_fields(SubElement(entry, "bndbox"), **dict(zip(_CORNERS, corners, strict=True)))
    indent(root)
    return bytes(tostring(root, "utf-8"))
