import json
import pickle

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

from acclimate import AcclimateError, deep
from acclimate.cli.commands import app
from acclimate.deep.networks import build_network
from tiny import tiny

CLASSES = ("Straßenbahn", 'a "car"')


@pytest.fixture(scope="module", params=["faster-rcnn", "retinanet"])
def exported(request, tmp_path_factory):
    config = deep.resolve_config("cpu", tiny(model={"detector": request.param}))
    torch.manual_seed(0)
    network = build_network(config.model, len(CLASSES), False)
    for name, weight in network.named_parameters():
        if "classification_head" in name and weight.ndim > 1:
            torch.nn.init.kaiming_normal_(weight)  # or RetinaNet's scores all but tie
    detector, path = (
        deep.DeepDetector(network, CLASSES, config),
        tmp_path_factory.mktemp("onnx") / "a",
    )
    deep.export(detector, path)
    return detector, onnxruntime.InferenceSession(path)


@pytest.mark.parametrize("size", [(160, 96), (61, 133), (517, 301)])
def test_onnx_detects_alike_in_any_batch_and_size(exported, day, size):
    detector, session = exported
    images = np.stack([Image.open(sample.path).resize(size) for sample in day.samples[:2]])
    for image, *said in zip(images, *session.run(None, {"images": images}), strict=True):
        found, (boxes, scores, labels) = detector.detect(image), said
        assert len(found) > 5
        np.testing.assert_allclose(scores[:5], found.scores[:5], atol=1e-3)
        np.testing.assert_allclose(boxes[:5], found.boxes[:5], atol=0.1)
        np.testing.assert_array_equal(labels[:5], found.labels[:5])
        assert abs((labels >= 0).sum() - len(found)) <= 2


def test_a_blank_image_and_the_class_names(exported):
    detector, session = exported
    blank = np.zeros((1, 70, 90, 3), np.uint8)
    _, scores, labels = session.run(None, {"images": blank})
    np.testing.assert_allclose(
        scores[labels >= 0][:3], detector.detect(blank[0]).scores[:3], atol=1e-3
    )
    assert tuple(json.loads(session.get_modelmeta().custom_metadata_map["classes"])) == CLASSES


def test_a_detector_can_be_pickled(exported, day):
    detector, path = exported[0], day.samples[0].path
    restored = pickle.loads(pickle.dumps(detector))
    np.testing.assert_array_equal(restored.detect(path).boxes, detector.detect(path).boxes)


def test_no_detection_at_all_is_only_padding(tiny_run, tmp_path):
    detector = deep.DeepDetector.load(tiny_run)
    detector.network.roi_heads.box_predictor.cls_score.bias.data[0] = 50
    detector.save(tmp_path / "run")
    arguments = ["deep", "export", str(tmp_path / "run"), "--out", str(tmp_path / "a.onnx")]
    assert not app(arguments, standalone_mode=False)
    blank = {"images": np.zeros((3, 40, 40, 3), np.uint8)}
    _, scores, labels = onnxruntime.InferenceSession(tmp_path / "a.onnx").run(None, blank)
    assert labels.shape == (3, 100)
    assert (labels == -1).all()
    assert not scores.any()


class BrightPixelFinder(torch.nn.Linear):
    """A box around each bright pixel. The output named `frozen` bypasses the tracer."""

    def __init__(self, frozen=None, threshold=0.5):
        super().__init__(1, 1)
        self.frozen, self.threshold = frozen, threshold

    def forward(self, images):
        outputs = []
        for image in images:
            rows, columns = (image[0] > self.threshold).nonzero()[:300].unbind(dim=1)
            centres = torch.stack([columns, rows], dim=1).float()
            output = {
                "boxes": torch.cat([centres - 4, centres + 5], dim=1),
                "scores": 0.6 + (image[1, rows, columns] + rows / 1e3 + columns / 1e5) / 8,
                "labels": 1 + (columns + rows) % 2,
            }
            if self.frozen:
                output[self.frozen] = torch.tensor(output[self.frozen].tolist())
            outputs.append(output)
        return outputs


@pytest.mark.parametrize("frozen", ["boxes", "scores", "labels"])
def test_an_output_that_tracing_freezes_is_rejected(tmp_path, frozen):
    detector = deep.DeepDetector(BrightPixelFinder(frozen), ("a", "b"), deep.Config())
    with pytest.raises(AcclimateError, match="gives other detections"):
        deep.export(detector, tmp_path / "a.onnx")
    assert not list(tmp_path.iterdir())


def test_an_export_that_cannot_be_verified_asks_for_images(tmp_path):
    detector = deep.DeepDetector(BrightPixelFinder(threshold=2), ("a", "b"), deep.Config())
    with pytest.raises(AcclimateError, match="--images"):
        deep.export(detector, tmp_path / "a.onnx")


@pytest.mark.parametrize(
    ("options", "expected_count"),
    [({}, 160), ({"scale": 0.2}, 0), ({"max_detections": 7}, 7)],
)
def test_onnx_follows_the_scale_search_the_tiles_and_the_limits(tmp_path, options, expected_count):
    detector = deep.DeepDetector(BrightPixelFinder(), ("a", "b"), deep.Config())
    deep.export(detector, tmp_path / "a.onnx", **options)
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    for size, pitch in (((640, 400), 40), ((1920, 1200), 120)):
        frame = np.zeros((size[1], size[0], 3), np.uint8)
        frame[17::pitch, 23::pitch] = 255
        boxes, _, labels = session.run(None, {"images": np.stack([frame, 0 * frame])})
        expected = detector.with_options(**options).detect(frame)
        assert (labels >= 0).sum(axis=1).tolist() == [expected_count, 0]
        order = np.lexsort(boxes[0, : len(expected)].T), np.lexsort(expected.boxes.T)
        np.testing.assert_allclose(boxes[0, order[0]], expected.boxes[order[1]], atol=1e-3)
        np.testing.assert_array_equal(labels[0, order[0]], expected.labels[order[1]])


def test_an_export_never_replaces_the_run_or_a_foreign_file(tiny_run, tmp_path):
    (tmp_path / "notes.onnx").write_text("notes")
    with pytest.raises(AcclimateError, match="--overwrite"):
        deep.export(tiny_run, tmp_path / "notes.onnx")
    with pytest.raises(AcclimateError, match=r"model\.safetensors"):
        deep.export(tiny_run, tiny_run / "model.safetensors", overwrite=True)
