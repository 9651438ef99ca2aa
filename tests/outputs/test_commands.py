"""Every output option of every command, against its inputs and foreign files."""

import os
import shutil
import stat
from pathlib import Path
from typing import NamedTuple

import pytest
from typer.main import get_command

from acclimate import AcclimateError, detect
from acclimate.cli.commands import app
from acclimate.demo import write_scenes
from acclimate.forest import ForestDetector
from tiny import TINY, write_toml

STORED_RUNS = Path(__file__).parents[1] / "stored/run-format-1"
LABELS, IMAGE = "data/annotations.json", "data/images/0000.jpg"
OTHER_LABELS, OTHER_IMAGE = "other/annotations.json", "other/images/0000.jpg"
DETECT = "detect m.forest data/images"
DEEP_PAIR = "--source data --target other/images"


class Case(NamedTuple):
    """`command` writes to OUT, which stands for a path with `suffix`, and reads `inputs`."""

    command: str
    inputs: tuple[str, ...]
    suffix: str = ""

    def run(self, out, *options):
        arguments = [str(out) if word == "OUT" else word for word in self.command.split()]
        return app([*arguments, *options], standalone_mode=False)


FILE_CASES = [
    Case("inspect data --sheet OUT", (LABELS, IMAGE), ".jpg"),
    Case(f"{DETECT} --out OUT", ("m.forest", LABELS, IMAGE)),
    Case(f"{DETECT} --out new.json --ranking OUT", ("m.forest", LABELS, IMAGE)),
    Case(
        f"{DETECT} --out OUT --format coco-results --ground-truth {OTHER_LABELS}",
        ("m.forest", LABELS, OTHER_LABELS),
    ),
    Case("evaluate d.json data --report OUT", ("d.json", LABELS, IMAGE), ".html"),
    Case("forest train data --trees 1 --rounds 0 --threads 1 --out OUT", (LABELS, IMAGE)),
    Case(
        "forest adapt m.forest data --check other --method node --threads 1 --no-report --out OUT",
        ("m.forest", LABELS, IMAGE, OTHER_LABELS, OTHER_IMAGE),
    ),
    Case("forest kit m.forest --out OUT", ("m.forest",)),
    Case(
        "deep export run --images data/images --out OUT",
        ("run/model.safetensors", LABELS, IMAGE),
        ".onnx",
    ),
]
DIRECTORY_CASES = [
    Case(f"{DETECT} --format yolo --out OUT", ("m.forest",)),
    Case(f"{DETECT} --format voc --out OUT", ("m.forest",)),
    Case(f"{DETECT} --out new.json --draw OUT", ("m.forest",)),
    Case("deep train data --config tiny.toml --out OUT", ()),
    Case(f"deep translate {DEEP_PAIR} --config tiny.toml --out OUT", ("other/images",)),
    Case(f"deep adapt run {DEEP_PAIR} --config adapt.toml --out OUT", ("run", "other/images")),
    Case("deep import mine.py:build --class car --out OUT", ("mine.py",)),
    Case("demo --out OUT", ()),
]


def parametrize_cases(cases):
    return pytest.mark.parametrize("case", cases, ids=[case.command for case in cases])


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    root = tmp_path_factory.mktemp("template")
    scenes = write_scenes(root / "data", "day", 3, seed=1)
    forest_detector = ForestDetector.train(scenes, trees=2, rounds=0)
    write_scenes(root / "other", "day", 3, seed=2)
    forest_detector.save(root / "m.forest")
    detect(forest_detector, root / "data/images", root / "d.json")
    shutil.copytree(STORED_RUNS / "finished", root / "run")
    shutil.copytree(STORED_RUNS / "interrupted-adaptation", root / "unread-run")
    (root / "mine.py").write_text("import torch\n\nbuild = torch.nn.Identity\n")
    write_toml(root / "tiny.toml", TINY)
    write_toml(root / "adapt.toml", TINY | {"model": {}})
    (root / "foreign").mkdir()
    (root / "foreign/notes").write_text("notes")
    return root


@pytest.fixture(autouse=True)
def _work_in_a_copy(template, tmp_path, monkeypatch):
    shutil.copytree(template, tmp_path, dirs_exist_ok=True)
    os.mkfifo(tmp_path / "pipe")
    monkeypatch.chdir(tmp_path)


def take_snapshot():
    return {p: p.read_bytes() if p.is_file() else p.lstat().st_mode for p in Path().rglob("*")}


def assert_rejected(case, out, message, *options):
    before = take_snapshot()
    with pytest.raises(AcclimateError, match=message):
        case.run(out, *options)
    assert take_snapshot() == before


def make_symlink(target, suffix):
    link = Path(f"link{suffix}")
    link.unlink(missing_ok=True)
    link.symlink_to(target)
    return link


@parametrize_cases(FILE_CASES)
def test_file_output_never_replaces_an_input_a_run_or_a_pipe(case):
    messages = dict.fromkeys(case.inputs, "would replace") | {
        "unread-run/pseudo-labels.json": "belongs to the run",
        "unread-run/translated/images/0000.jpg": "belongs to the run",
        "pipe": "plain file",
        "foreign": "plain file",
    }
    for path, message in messages.items():
        # The link has the suffix that the option requires.
        assert_rejected(case, make_symlink(path, case.suffix), message, "--overwrite")
        assert_rejected(case, path, f"{message}|must end in", "--overwrite")


@parametrize_cases(FILE_CASES)
def test_file_output_replaces_a_foreign_file_with_overwrite_and_then_itself(case):
    destination = Path("foreign/notes")
    destination.chmod(0o600)
    link = make_symlink(destination, case.suffix)
    assert_rejected(case, link, "--overwrite")
    for options in (["--overwrite"], []):
        inode = destination.stat().st_ino
        os.link(destination, f"keeps-inode-{inode}")
        case.run(link, *options)
        assert link.is_symlink()
        assert destination.stat().st_ino != inode
        assert stat.S_IMODE(destination.stat().st_mode) == 0o600


@parametrize_cases(DIRECTORY_CASES)
def test_directory_output_never_replaces_anything_else(case):
    options = ["--overwrite"] if case.command.startswith("detect") else []
    others = ("data", "data/images", LABELS, "foreign", "pipe", "unread-run/translated")
    for path in (*case.inputs, *others, "unread-run"):
        assert_rejected(case, path, f"^{path}: ", *options)


def test_report_beside_an_adapted_forest_is_checked_too():
    case = Case("forest adapt m.forest data --out OUT", ())
    Path("a.forest.html").write_text("<html>notes</html>")
    assert_rejected(case, "a.forest", r"a\.forest\.html.*--overwrite")
    Path("b.forest.html").symlink_to("m.forest")
    assert_rejected(case, "b.forest", "would replace the input", "--overwrite")


@pytest.mark.parametrize("command", ["detect run data/images", "deep export run"])
def test_network_file_is_an_input(command):
    case = Case(f"{command} --network mine.py:build --out OUT", ())
    assert_rejected(case, "mine.py", "would replace the input", "--overwrite")


def test_tables_cover_every_output_option():
    def list_output_options(command, prefix):
        for name, subcommand in getattr(command, "commands", {}).items():
            yield from list_output_options(subcommand, f"{prefix}{name} ")
        for parameter in command.params:
            is_output = parameter.name in ("out", "report", "sheet", "draw", "ranking")
            if is_output and not parameter.is_flag:
                yield prefix, parameter.opts[0]

    commands = [case.command for case in FILE_CASES + DIRECTORY_CASES]
    options = list(list_output_options(get_command(app), ""))
    assert len(options) > 10
    for prefix, option in options:
        assert any(c.startswith(prefix) and f"{option} OUT" in c for c in commands), prefix + option
