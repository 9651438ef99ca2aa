"""Batches, many processes, and running out of memory."""

import json
import os
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from safetensors.torch import load_file

import acclimate
from acclimate import AcclimateError, deep
from acclimate.deep import labelling, trainer
from acclimate.deep.networks import build_network
from acclimate.deep.optimising import FusedAdamW
from acclimate.deep.session import Session
from tiny import TINY, tiny, write_toml


@pytest.fixture(scope="module")
def many_sizes(night, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sizes")
    for i, sample in enumerate(night.samples):
        Image.open(sample.path).resize((60 + 9 * i, 50 + 40 * (i % 2))).save(folder / f"{i}.png")
    return folder


def launched(*arguments):
    """On the CPU, as two processes cannot share one GPU."""
    return subprocess.run(
        [sys.executable, "-m", *arguments],
        env=os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
        timeout=300,
    )


def test_labelling_in_batches_equals_one_by_one(tiny_run, many_sizes):
    detector, images = acclimate.load(tiny_run), acclimate.read_images(many_sizes).samples
    assert 1 < len(labelling._batches(detector, images)) < len(images)
    in_float32 = Session(deep.resolve_config("cpu", {"model": {"detector": "custom"}}))
    for sample in labelling.label_images(in_float32, detector, images, mirrored=True):
        alone = detector.detect(ImageOps.mirror(Image.open(sample.path)))
        np.testing.assert_allclose(sample.scores[:2], alone.scores[:2], atol=1e-4)
        np.testing.assert_allclose(sample.width - sample.boxes[0, 2], alone.boxes[0, 0], atol=0.01)


def test_two_processes_share_one_ranking_and_resume_after_a_kill(
    tiny_run, day, many_sizes, tmp_path
):
    config = tiny(labeller={"steps": 2}, training={"checkpoint_every": 1, "accumulate": 2})
    write_toml(tmp_path / "config.toml", config)
    launch = ["torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    launch += ["--nproc-per-node=2", Path(__file__).with_name("worker.py")]
    launch += [tiny_run, day.origin, many_sizes, tmp_path]

    killed = launched(*launch, "2")
    assert "SIGKILL" in killed.stderr
    done = launched(*launch)
    assert done.returncode == 0, done.stderr

    (seen, taught, weights), (seen_too, *theirs) = (
        json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1)
    )
    assert [taught, weights] == theirs
    assert "Labeller" not in taught  # it was done before the kill
    lessons = taught["Curriculum 3/3"]
    assert 0 < len(set(lessons)) == len(lessons) < 10
    # Each of two rounds labels the 10 targets, and each of three checks sees 40 + 2 x 10 images.
    # The report shows 6 of them, before and after.
    assert seen + seen_too == 2 * 10 + 3 * 60 + 2 * 6
    assert seen_too > 0
    generator = load_file(tmp_path / "run/translated/generator.safetensors")
    assert all(weight.any() for name, weight in generator.items() if name.endswith("weight"))
    translated = acclimate.read_dataset(tmp_path / "run/translated")
    generator = {"files that are neither images nor labels": 1}
    assert translated.summary() == day.summary() | {"format": "COCO", "unread_files": generator}


def test_two_processes_train_an_unused_layer_stop_together_and_skip_the_report(night, tmp_path):
    launch = ["torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    launch += ["--nproc-per-node=2", Path(__file__).with_name("custom_worker.py")]
    done = launched(*launch, night.origin, night.origin, tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Stopped by SIGTERM") == 1
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    assert first == second
    assert (first["stop"], first["is_rejected"]) == ([143, 2], True)
    assert "AP50 on the check set went from" in first["message"]
    whole, pieces = ((tmp_path / n / "model.safetensors").read_bytes() for n in ("whole", "pieces"))
    assert whole == pieces
    assert (tmp_path / "pieces/report.html").is_file()


def test_accelerate_launch_trains_the_weights_that_torchrun_does(day, tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launchers = {
        "a": ["torch.distributed.run", "--nproc-per-node=2", f"--master-port={port}"],
        "b": [
            "accelerate.commands.launch",
            "--multi_gpu",
            "--num_processes=2",
            f"--main_process_port={port}",
        ],
    }
    options = ["--preset", "cpu", "--config", write_toml(tmp_path / "tiny.toml", TINY)]
    for name, launcher in launchers.items():
        command = ["-m", "acclimate", "deep", "train", day.origin, "--out", tmp_path / name]
        done = launched(*launcher, *command, *options)
        assert done.returncode == 0, done.stderr
    deep.train(day, tmp_path / "alone", preset="cpu", config=TINY)
    a, b, alone = ((tmp_path / n / "model.safetensors").read_bytes() for n in ("a", "b", "alone"))
    assert a == b != alone
    trained = acclimate.load(tmp_path / "a")
    torch.manual_seed(0)
    initial = build_network(trained.config.model, len(day.classes), pretrained=False)
    pairs = zip(initial.parameters(), trained.network.cpu().parameters(), strict=True)
    assert np.mean([not torch.equal(*pair) for pair in pairs]) > 0.9


def test_accumulated_parts_give_one_large_batchs_step(day):
    class Brightness(torch.nn.Linear):
        def forward(self, images, _targets):
            return {"loss": super().forward(torch.stack(images).mean((2, 3))).square().mean()}

    def trained(**training):
        session = Session(deep.resolve_config("cpu", TINY, {"training": training}))
        views = trainer.Augmentation.fitted_to(day, session.config)
        learner = trainer.Trainer(session, Brightness(3, 4), views, 5, lambda _step: 0.05)
        learner.train("a", [(day.samples, 1)], 5)
        return learner.averaged.weight

    whole = trained(batch_size=6)
    torch.testing.assert_close(trained(batch_size=2, accumulate=3), whole, atol=3e-3, rtol=0)
    assert not torch.allclose(trained(batch_size=2), whole, atol=3e-3, rtol=0)


def test_running_out_of_memory_says_what_to_lower(day, tmp_path, monkeypatch):
    monkeypatch.setattr(Session, "step_optimizer", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(AcclimateError, match=r"out of memory; lower training\.batch_size"):
        deep.train(day, tmp_path / "a", preset="cpu", config=TINY)
    with pytest.raises(AcclimateError, match=r"out of memory; lower translation\.crop"):
        deep.translate(
            replace(day, samples=day.samples[:1]), day, tmp_path / "b", preset="cpu", config=TINY
        )


def test_our_adamw_is_torchs_on_channels_last_weights():
    results = []
    for kind in (FusedAdamW, torch.optim.AdamW):
        torch.manual_seed(0)
        layer = torch.nn.Conv2d(3, 5, (2, 4)).to(memory_format=torch.channels_last)
        optimiser = kind([{"params": layer.parameters()}], lr=0.1, weight_decay=0.2)
        for _ in range(3):
            layer(torch.randn(2, 3, 8, 8)).square().mean().backward()
            optimiser.step()
            optimiser.zero_grad()
        results.append(layer.state_dict())
    torch.testing.assert_close(*results)
