"""What `deep adapt` says that it did."""

import json

import pytest
from typer.testing import CliRunner

import acclimate
from acclimate import deep
from acclimate.cli import app
from acclimate.deep import collapse
from acclimate.deep.reporting import describe_losses
from acclimate.demo import write_scenes
from tiny import tiny, write_toml


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scenes"), "day", 3, seed=5).origin


@pytest.fixture
def invoke_adapt(tiny_run, scenes, tmp_path):
    def invoke(*options, **curriculum):
        config = write_toml(
            tmp_path / "c.toml", tiny(translation={"steps": 0}, curriculum=curriculum)
        )
        arguments = ["deep", "adapt", tiny_run, "--source", scenes, "--target", scenes]
        arguments += ["--out", tmp_path / "run", "--preset=cpu", "--config", config, "--no-report"]
        return CliRunner().invoke(app, [*map(str, arguments), *options], catch_exceptions=False)

    return invoke


def force_collapses(monkeypatch, is_collapsed):
    """`is_collapsed` has one flag for each check: at steps 0, 1, 2, 3 and 4."""
    results = iter(["a metric fell"] * flag for flag in is_collapsed)
    monkeypatch.setattr(collapse, "find_degraded_metrics", lambda *_: next(results))


@pytest.mark.parametrize(
    ("is_collapsed", "curriculum", "exit_status", "note"),
    [
        ([0, 1, 1, 1, 1], {}, 3, "every round was rolled back"),
        ([0], {"warmup_steps": 0, "steps": 0}, 3, "No step was taken"),
        ([0, 0, 1, 1, 0], {}, 0, "2 of 4 steps (2 to 3) were rolled back"),
        ([0] * 5, {"confident": 1}, 0, "3 of 3 rounds had no pseudo-labels"),
    ],
)
def test_verdict_states_lost_training_also_when_repeated(
    invoke_adapt, monkeypatch, is_collapsed, curriculum, exit_status, note
):
    force_collapses(monkeypatch, is_collapsed)
    first, repeated = invoke_adapt(**curriculum), invoke_adapt("--json", **curriculum)
    verdict = json.loads(repeated.stdout)
    assert first.exit_code == repeated.exit_code == verdict["exit_status"] == exit_status
    assert note in first.stdout
    assert note in verdict["notes"][0]
    assert ("unchanged" in first.stdout) == (verdict["outcome"] == "unchanged") == bool(exit_status)
    assert ("Adapted" in first.stdout) != bool(exit_status)


def test_check_is_scored_without_a_report(invoke_adapt, tiny_run, scenes, tmp_path):
    verdict = json.loads(invoke_adapt("--json", "--check", scenes).stdout)
    for key, run in (("before", tiny_run), ("after", tmp_path / "run")):
        detections = acclimate.detect(deep.DeepDetector.load(run), scenes)
        assert verdict[key] == acclimate.evaluate(detections, scenes).as_dict()
    assert verdict["report"] is None
    assert not (tmp_path / "run/report.html").exists()


def test_notes_name_a_vanished_class_and_a_fall_in_source_ap_unless_rolled_back():
    checks = {
        "source_ap50": {0: 0.66, 9: 0.49},
        "found/car": {0: 83, 9: 103},
        "found/bicycle": {0: 8, 9: 0},
    }
    source_note, class_note = describe_losses(checks)
    assert "from 66.0% to 49.0%" in source_note
    assert "bicycle in the sampled target images fell from 8 to 0" in class_note
    assert describe_losses(checks | {"went_back_to": {9: 0}}) == []
