"""A job has no lasting effect on the process that calls it."""

import os
import pickle
import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState, GradientState, PartialState

from acclimate import allocator, deep
from acclimate.deep import hardware, session
from tiny import TINY, tiny

SINGLETONS = (PartialState, AcceleratorState, GradientState)


@pytest.fixture(autouse=True)
def _reset_accelerate(monkeypatch):
    for singleton in SINGLETONS:
        monkeypatch.setattr(singleton, "_shared_state", {})


def capture_process_state():
    generators = random.getstate(), np.random.get_state(), torch.get_rng_state().tolist()  # noqa: NPY002
    singletons = [dict(s._shared_state) for s in SINGLETONS]
    return pickle.dumps(generators), singletons, dict(os.environ)


def test_jobs_restore_process_state_and_allow_a_later_accelerator(
    day, night, tmp_path, monkeypatch
):
    step_optimizer = session.Session.step_optimizer

    def step_with_side_effects(*arguments):
        os.environ["SET_BY_A_LIBRARY"] = str(random.random() + np.random.rand())  # noqa: NPY002
        return step_optimizer(*arguments)

    monkeypatch.setattr(session.Session, "step_optimizer", step_with_side_effects)
    monkeypatch.setattr(session, "fast_precision", lambda: "bf16")
    monkeypatch.setattr(allocator, "ctypes", None)  # so that a call to mallopt fails
    torch.manual_seed(123)
    config = tiny(training={"steps": 1}, curriculum={"steps": 0})
    before, options = capture_process_state(), {"preset": "cpu", "config": config}
    night = replace(night, samples=night.samples[:2])
    trained = deep.train(night, tmp_path / "a", **options)
    adapted = deep.adapt(trained, night, night, tmp_path / "b", report=False, **options)
    deep.translate(night, night, tmp_path / "c", **options)
    assert capture_process_state() == before
    assert Accelerator(cpu=True, mixed_precision="no").mixed_precision == "no"
    for module in (*trained.network.modules(), *adapted.network.modules()):
        assert not {"forward", "_original_forward", "_is_accelerate_prepared"} & vars(module).keys()
    image = day.samples[0].path
    copy = pickle.loads(pickle.dumps(adapted))
    np.testing.assert_array_equal(copy.detect(image).boxes, adapted.detect(image).boxes)


def test_earlier_accelerator_neither_changes_nor_affects_a_job(tiny_run, day, tmp_path):
    precision = "bf16" if hardware.fast_precision() == "no" else "no"
    accelerator = Accelerator(cpu=True, mixed_precision=precision, gradient_accumulation_steps=4)
    accelerator.sync_gradients = False
    deep.train(day, tmp_path, preset="cpu", config=TINY)
    assert (accelerator.mixed_precision, accelerator.gradient_accumulation_steps) == (precision, 4)
    assert not accelerator.sync_gradients
    weights, expected = ((run / "model.safetensors").read_bytes() for run in (tmp_path, tiny_run))
    assert weights == expected


@pytest.mark.parametrize(
    ("local_rank", "expected"), [(None, "cuda"), ("0", "cuda:0"), ("3", "cuda:3")]
)
def test_each_rank_gets_its_own_gpu(monkeypatch, local_rank, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    if local_rank:
        monkeypatch.setenv("LOCAL_RANK", local_rank)
    assert hardware.best_device() == expected
