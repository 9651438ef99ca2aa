"""The installed command, as a user runs it."""

import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest

from helpers import COMMAND, coco, invoke, python, run, write_folder
from tiny import TINY, write_toml


def succeed(*arguments):
    done = run(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_inspect(tmp_path):
    document = coco([[1, 1, 5, 5], [2, 2, 5, 5]], category="[bold]car")
    document["annotations"][0]["iscrowd"] = 1
    summary = json.loads(succeed("inspect", write_folder(tmp_path, document), "--json"))
    assert [summary[key] for key in ("images", "boxes", "ignored")] == [1, 1, 1]
    assert summary["classes"] == {"[bold]car": 1}
    assert "[bold]car" in succeed("inspect", tmp_path)


def test_the_forest_from_training_to_figures(day, night, night_test, tmp_path):
    def figures(model):
        succeed("detect", model, Path(night_test.origin) / "images", "--out", tmp_path / "d.json")
        return json.loads(succeed("evaluate", tmp_path / "d.json", night_test.origin, "--json"))

    source, adapted = tmp_path / "day.forest", tmp_path / "night.forest"
    succeed("forest", "train", day.origin, "--out", source, "--trees", 8, "--rounds", 1)
    succeed("forest", "adapt", source, night.origin, "--out", adapted, "--method", "node")
    before, after = figures(source), figures(adapted)
    assert after.keys() >= {"ap50", "ap50_voc07", "coco_ap", "miss_rate"}
    assert after["per_class"].keys() == {"person", "car"}
    assert 1 >= after["ap50"] > before["ap50"]
    assert f"{100 * after['ap50']:.1f}" in succeed(
        "evaluate", tmp_path / "d.json", night_test.origin
    )


def test_the_deep_commands(day, night, tmp_path):
    options = ("--preset", "cpu", "--config", write_toml(tmp_path / "tiny.toml", TINY))
    pair = ("--source", day.origin, "--target", night.origin, *options)
    for command in (
        ("deep", "train", day.origin, "--out", tmp_path / "a", "--detector=retinanet", *options),
        ("deep", "translate", "--out", tmp_path / "translated", *pair),
        ("deep", "adapt", tmp_path / "a", "--out", tmp_path / "b", *pair),
        ("detect", tmp_path / "b", night.samples[0].path, "--out", tmp_path / "d.json"),
    ):
        assert invoke(*command).exit_code == 0
    assert (
        json.loads((tmp_path / "b/run.json").read_text())["config"]["model"]["detector"]
        == "retinanet"
    )
    assert len(json.loads((tmp_path / "d.json").read_text())["images"]) == 1
    assert len(list((tmp_path / "translated/images").iterdir())) == len(day)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("inspect {tmp}/absent", "absent: no such file or directory"),
        ("inspect {tmp}/junk", "junk: not a .json"),
        ("detect {tmp}/junk {data} --out {tmp}/out", "junk: not an acclimate forest model"),
        ("evaluate {data}/annotations.json {data}", "annotations.json: an entry has no 'score'"),
        ("forest train {data}/images --out {tmp}/out", "images: no labelled boxes"),
        ("forest train {data} --out {tmp}", "must be a plain file"),
        ("forest train {data} --out {tmp}/out --class bus", "no boxes of ['bus']"),
    ],
)
def test_a_mistake_is_one_line(night, tmp_path, command, message):
    (tmp_path / "junk").write_text("junk")
    done = run(*(word.format(tmp=tmp_path, data=night.origin) for word in command.split()))
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert message in line
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("threads", ["1", "3"])
def test_a_terminal_shows_progress_and_ctrl_c_keeps_the_old_model(day, tmp_path, threads):
    model = tmp_path / "a.forest"
    model.write_bytes(b"old")
    screen, terminal = pty.openpty()
    command = [COMMAND, "forest", "train", day.origin, "--out", model, "--threads", threads]
    process = subprocess.Popen(
        [*command, "--trees", "100000", "--overwrite"],
        stderr=terminal,
        env={**os.environ, "TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal)
    try:
        while b"person: growing trees" not in os.read(screen, 65536):
            pass
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=30) == 130
    finally:
        process.kill()
        os.close(screen)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a.forest": b"old"}


def test_the_command_line_imports_no_heavy_library():
    code = "import sys, acclimate.cli; print({'torch', 'sklearn', 'numpy'} & set(sys.modules))"
    assert python(code) == "set()"


def test_without_torch_a_deep_command_says_what_to_install(tmp_path):
    code = """
import sys; sys.modules["torch"] = None
from acclimate.cli import main
try: main()
except SystemExit as stop: print(stop.code)
"""
    assert "'deep' extra" in python(code, "deep", "train", tmp_path, "--out", tmp_path)
