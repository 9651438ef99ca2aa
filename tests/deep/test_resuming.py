"""Stopping, killing and resuming jobs."""

import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

import pytest

from acclimate import AcclimateError, deep, read_dataset
from acclimate.deep import curriculum, labeller, translation
from acclimate.deep.checkpoints import read_checkpoint
from acclimate.deep.session import Session
from acclimate.files import TEMPORARY_PREFIX
from tiny import TINY, tiny, write_toml

EVERY_STAGE = tiny(labeller={"steps": 2}, curriculum={"steps": 4})
STEP = (Session, "step_optimizer")


class SimulatedKill(BaseException):
    pass


def read_results(run):
    files = (path for path in run.rglob("*") if path.is_file() and path.name != "run.json")
    return {path.relative_to(run): path.read_bytes() for path in files}


@contextmanager
def patch_call(function, call_index=None, action=None):
    """Run `action` before one call of `function`, an (owner, name). Yield the call counter."""
    original, counter = getattr(*function), count()

    def call(*arguments):
        if next(counter) == call_index:
            action()
        return original(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(*function, call)
        yield counter


def kill_job(job, function, call_index):
    def raise_kill():
        raise SimulatedKill

    with patch_call(function, call_index, raise_kill), pytest.raises(SimulatedKill):
        job()


def terminate_job(job, function, call_index):
    with (
        patch_call(function, call_index, lambda: signal.raise_signal(signal.SIGTERM)),
        pytest.raises(SystemExit, match="143"),
    ):
        job()


@pytest.fixture(scope="module")
def source(day):
    return replace(day, samples=day.samples[:4])


@pytest.fixture(scope="module")
def uninterrupted(tiny_run, source, night, tmp_path_factory):
    """The files of an adaptation, and its number of optimizer steps."""
    run = tmp_path_factory.mktemp("uninterrupted")
    with patch_call(STEP) as counter:
        deep.adapt(tiny_run, source, night, run, preset="cpu", config=EVERY_STAGE, report=False)
    return read_results(run), next(counter)


def test_killed_training_resumes_to_the_same_run(tiny_run, day, tmp_path):
    def train():
        deep.train(day, tmp_path, preset="cpu", config=tiny(training={"checkpoint_every": 2}))

    kill_job(train, STEP, 3)
    (tmp_path / f"{TEMPORARY_PREFIX}0.safetensors").write_bytes(b"a partial write")
    for expected_step_count in (2, 0):
        with patch_call(STEP) as counter:
            train()
        assert next(counter) == expected_step_count
        assert read_results(tmp_path) == read_results(tiny_run)


def test_adaptation_killed_in_every_stage_resumes_to_the_same_run(
    tiny_run, source, night, uninterrupted, tmp_path
):
    config = EVERY_STAGE | {"training": TINY["training"] | {"checkpoint_every": 1}}

    def adapt():
        deep.adapt(tiny_run, source, night, tmp_path, preset="cpu", config=config, report=False)

    # In the labeller, in the Cycle-GAN, before the first detector step, and in the last round.
    for call_index in (1, 3, 2, 4):
        kill_job(adapt, STEP, call_index)
    adapt()
    assert read_results(tmp_path) == uninterrupted[0]


def test_signal_in_any_stage_repeats_no_step(
    tiny_run, source, night, uninterrupted, tmp_path, caplog
):
    def adapt():
        deep.adapt(
            tiny_run, source, night, tmp_path, preset="cpu", config=EVERY_STAGE, report=False
        )

    stops = [
        (STEP, 0),
        ((labeller, "detect_all"), 1),
        (STEP, 0),  # between the generators' and the discriminators' update
        ((translation, "translate_image"), 2),
        ((curriculum, "detect_all"), 1),
        (STEP, 1),
    ]
    with patch_call(STEP) as counter:
        for function, call_index in stops:
            terminate_job(adapt, function, call_index)
        adapt()
    assert (read_results(tmp_path), next(counter)) == uninterrupted
    assert caplog.text.count(f"SIGTERM; the checkpoint is {tmp_path}") == len(stops)


def test_callers_signal_handler_is_restored_and_called_after_the_checkpoint(day, tmp_path):
    saved_steps = []

    def handle_signal(*_):
        saved_steps.append(read_checkpoint(tmp_path)["detector"]["step"])

    def interrupt_twice():
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, handle_signal)
    try:
        with patch_call(STEP, 1, interrupt_twice), pytest.raises(KeyboardInterrupt):
            deep.train(day, tmp_path, preset="cpu", config=TINY)
    finally:
        restored = signal.signal(signal.SIGINT, previous)
    assert restored is handle_signal
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    assert saved_steps == [2]


def test_job_runs_off_the_main_thread(tiny_run, day, tmp_path):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(deep.train, day, tmp_path, preset="cpu", config=TINY).result()
    assert read_results(tmp_path) == read_results(tiny_run)


def test_signal_to_a_process_group_with_loader_workers_ends_in_one_line(day, tmp_path):
    settings = tiny(training={"steps": 10**6, "checkpoint_every": 10**6, "loader_workers": 1})
    config, run = write_toml(tmp_path / "config.toml", settings), tmp_path / "run"
    command = [sys.executable, "-m", "acclimate", "deep", "train", day.origin, "--out", run]
    with subprocess.Popen(
        [*command, "--preset=cpu", "--config", config],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            metrics = run / "metrics.csv"
            while not metrics.exists() or "Training" not in metrics.read_text():
                with pytest.raises(subprocess.TimeoutExpired):
                    process.wait(0.05)
            with pytest.raises(AcclimateError, match="in use by another command"):
                deep.train(day, run, preset="cpu", config=config)
        finally:
            os.killpg(process.pid, signal.SIGTERM)
        lines = process.communicate(timeout=120)[1].splitlines()
    assert process.returncode == 143
    assert lines[-2].startswith("Training on")
    assert str(run / "checkpoint.safetensors") in lines[-1]
    assert read_checkpoint(run)["detector"]["step"] > 0


def test_failed_checkpoint_write_names_the_file_and_keeps_the_previous(tiny_run, day, tmp_path):
    def train():
        deep.train(day, tmp_path, preset="cpu", config=TINY)

    terminate_job(train, STEP, 0)
    before, limits = read_results(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    size = (tmp_path / "checkpoint.safetensors").stat().st_size
    resource.setrlimit(resource.RLIMIT_FSIZE, (size // 2, limits[1]))
    try:
        with pytest.raises(AcclimateError, match=r"checkpoint\.safetensors: cannot write: .*large"):
            train()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert read_results(tmp_path) == before
    train()
    assert read_results(tmp_path) == read_results(tiny_run)


@pytest.mark.parametrize("light", [True, False])
def test_killed_translation_resumes_and_keeps_its_generator(source, night, tmp_path, light):
    config = tiny(training={"checkpoint_every": 1}, translation={"light": light})

    def translate(name="pieces", target=night, **options):
        return deep.translate(
            source, target, tmp_path / name, preset="cpu", config=config, **options
        )

    translate("whole")
    kill_job(translate, STEP, 2)
    kill_job(translate, (translation, "translate_image"), 3)
    with patch_call(STEP) as steps, patch_call((translation, "translate_image")) as images:
        translate()
        translate()
    assert (next(steps), next(images)) == (0, 1)
    assert read_results(tmp_path / "pieces") == read_results(tmp_path / "whole")
    assert read_dataset(tmp_path / "pieces").class_counts() == source.class_counts()

    translate("reused", None, generator=tmp_path / "whole/generator.safetensors")
    assert read_results(tmp_path / "reused/images") == read_results(tmp_path / "whole/images")
    with pytest.raises(AcclimateError, match="differs in target"):
        translate(target=source)
    with pytest.raises(AcclimateError, match="not an empty directory"):
        deep.train(source, tmp_path / "whole", preset="cpu", config=TINY)


def test_other_settings_or_data_never_overwrite_a_run(day, night, tmp_path):
    terminate_job(lambda: deep.train(day, tmp_path, preset="cpu", config=TINY), STEP, 1)
    before = read_results(tmp_path)
    with pytest.raises(AcclimateError, match=r"differs in training\.steps;"):
        deep.train(day, tmp_path, preset="cpu", config=tiny(training={"steps": 5}))
    with pytest.raises(AcclimateError, match="differs in data;"):
        deep.train(night, tmp_path, preset="cpu", config=TINY)
    with pytest.raises(AcclimateError, match="not an empty directory"):
        deep.translate(day, night, tmp_path, preset="cpu", config=TINY)
    assert read_results(tmp_path) == before

    checkpoint = tmp_path / "checkpoint.safetensors"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-9])
    with pytest.raises(AcclimateError, match=r"checkpoint\.safetensors: corrupt"):
        deep.train(day, tmp_path, preset="cpu", config=TINY)
