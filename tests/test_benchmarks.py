"""The suite runs and reports whole tables. No time is judged here."""

import json
from dataclasses import replace

import numpy as np
import pytest

from acclimate.data import read_detections, read_image, write_coco
from acclimate.deep.runs import read_description
from benchmarks import __main__ as suite
from benchmarks import ablation, large_frames, windows
from benchmarks.detector_transfer import draw_labelled
from tiny import TINY, write_toml


def test_the_suite_runs_on_drawn_scenes(tmp_path):
    suite.main(out=tmp_path, quick=True)
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["hardware"]["simd"]
    assert {table["benchmark"] for table in results["tables"]} == suite.BENCHMARKS.keys()
    numbers = [v for t in results["tables"] for row in t["rows"] for v in row.values()]
    assert np.isfinite([v for v in numbers if isinstance(v, float)]).all()
    (profile,) = (t["rows"] for t in results["tables"] if t["title"].startswith("Share"))
    shares = {row["work"]: row for row in profile}
    assert shares["adapt, node"]["QPs"] > 0 == shares["detect"]["QPs"]
    assert list(tmp_path.glob("*.png"))


def test_misses_are_counted_at_one_false_positive_in_a_thousand():
    scores = np.append(np.arange(2000), [5, 1997.5, 1998.5, 3000])
    assert windows.missed(scores, np.repeat([0, 1], [2000, 4])) == pytest.approx(50)


def test_a_draw_takes_its_share_of_full_and_of_empty_images(day):
    samples = [s if i < 10 else s.select(s.ignored) for i, s in enumerate(day.samples)]
    few = draw_labelled(replace(day, samples=samples), 0.2, seed=0)
    assert [len(sample.boxes) > 0 for sample in few.samples] == [True] * 2 + [False] * 6


def test_a_mosaics_boxes_stay_on_their_objects(day, tmp_path):
    mosaic = large_frames.write_mosaic(day.samples[:3], 2, 1, tmp_path / "a.png")
    last = day.samples[2]
    crops = []
    for sample in (mosaic, last):
        left, top, right, bottom = (sample.boxes[-1] + 0.01).astype(int)
        crops.append(read_image(sample.path)[top:bottom, left:right])
    np.testing.assert_array_equal(*crops)
    assert len(mosaic.boxes) == sum(len(sample.boxes) for sample in day.samples[:3])


def test_each_detectors_gap_lies_between_its_own_bounds():
    scores = {"source, as many steps": [40, 60], "a": [60], "target labels": [90]}
    scores |= {f"RetinaNet: {k}": [v] for k, v in zip(scores, (20, 60, 70), strict=True)}
    assert [ablation._gap_closed(row, scores) for row in ("a", "RetinaNet: a")] == [25, 80]


def test_the_ablation_runs_each_row_once(day, night, tmp_path, monkeypatch):
    monkeypatch.setattr(ablation, "SHORT_STEPS", 2)
    monkeypatch.setattr(ablation, "SHORT_IMAGES", 1)
    monkeypatch.setattr(ablation, "_gap_closed", lambda *_: 50)
    for name, data in (("a", day), ("b", night)):
        samples = [replace(sample, name=str(sample.path)) for sample in data.samples[:2]]
        write_coco(replace(data, samples=samples), tmp_path / f"{name}.json")
    pair = write_toml(tmp_path / "pair.toml", {f"config.{k}": v for k, v in TINY.items()})
    names = 'preset = "cpu"\nsource = [{path = "a.json"}]\n'
    names += 'target.path = "b.json"\ntest.path = "b.json"\n'
    pair.write_text(names + pair.read_text())

    def written():
        ablation.main(pair, tmp_path, tmp_path / "out", seeds=1, rows="variants", short=True)
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("model.safetensors")}

    assert written() == written()
    rows = json.loads((tmp_path / "out/pair/results.json").read_text())["rows"]
    assert len(rows) == 8 + 1 + 8 + 2 + 8
    gaps = {row["trained on"]: row["gap closed %"] for row in rows}
    assert (gaps["target labels"], gaps["k = 5"]) == (50, None)
    ablation.main(pair, tmp_path, tmp_path / "out", seeds=1, rows="table")
    runs = tmp_path / "out/pair/seed-0/faster-rcnn"
    for name, steps, images in (("curriculum", 3, 2), ("k5-short", 2, 1)):
        assert read_description(runs / name).config.curriculum.steps == steps
        assert len(read_detections(runs / name / "pseudo-labels.json")) == images
