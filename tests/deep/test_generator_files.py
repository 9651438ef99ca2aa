import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from acclimate import AcclimateError, deep
from acclimate.data import read_image
from acclimate.deep.generator_files import load_translator
from acclimate.deep.legacy_weights import read_legacy_weights


def stored_weights(width=4):
    """The names and shapes in a file of a generator with 9 blocks."""
    shapes = {"1": (width, 3, 7), "4": (2 * width, width, 3), "7": (4 * width, 2 * width, 3)}
    for block in range(10, 19):
        shapes |= {f"{block}.conv_block.{n}": (4 * width, 4 * width, 3) for n in (1, 5)}
    shapes |= {"19": (4 * width, 2 * width, 3), "22": (2 * width, width, 3), "26": (3, width, 7)}
    torch.manual_seed(0)
    weights = {"model.2.running_mean": torch.ones(width)}
    for name, (first, second, size) in sorted(shapes.items()):
        weights[f"model.{name}.weight"] = 0.05 * torch.randn(first, second, size, size)
        weights[f"model.{name}.bias"] = 0.1 * torch.randn(second if name in ("19", "22") else first)
    return weights


def by_the_definition(weights, x):
    def layer(name):
        return weights[f"model.{name}.weight"], weights[f"model.{name}.bias"]

    def reflected(x, name):
        margin = layer(name)[0].shape[-1] // 2
        return functional.conv2d(functional.pad(x, [margin] * 4, "reflect"), *layer(name))

    norm = functional.instance_norm
    x = norm(reflected(x, 1)).relu()
    for name in (4, 7):
        x = norm(functional.conv2d(x, *layer(name), 2, 1)).relu()
    for block in range(10, 19):
        inner = norm(reflected(x, f"{block}.conv_block.1")).relu()
        x = x + norm(reflected(inner, f"{block}.conv_block.5"))
    for name in (19, 22):
        x = norm(functional.conv_transpose2d(x, *layer(name), 2, 1, 1)).relu()
    return reflected(x, 26).tanh()


def test_a_saved_generator_computes_what_it_was_trained_to(night, tmp_path):
    torch.save(stored_weights(), tmp_path / "g.pth")
    x = torch.rand(1, 3, 32, 48) * 2 - 1
    ours = load_translator(tmp_path / "g.pth")(x)
    torch.testing.assert_close(ours, by_the_definition(stored_weights(), x), atol=1e-4, rtol=0)

    out = deep.translate(night, None, tmp_path / "out", generator=tmp_path / "g.pth", preset="cpu")
    before, after = (read_image(d.samples[0].path).astype(float) for d in (night, out))
    assert np.abs(after - before).mean() > 10


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (nn.Conv2d(3, 3, 1), "plain weights"),
        (stored_weights() | {"model.2.weight": torch.ones(4)}, "instance norm"),
        ({"epoch": torch.tensor(3)}, "ResNet generator"),
    ],
    ids=["code", "batch norm", "other"],
)
@pytest.mark.parametrize("is_zip", [True, False])
def test_another_kind_of_file_is_rejected(tmp_path, content, cause, is_zip):
    torch.save(content, tmp_path / "g.pth", _use_new_zipfile_serialization=is_zip)
    with pytest.raises(AcclimateError, match=rf"g\.pth: .*{cause}"):
        load_translator(tmp_path / "g.pth")


def test_legacy_format_gives_the_saved_tensors(tmp_path):
    shared, path = torch.arange(24.0).reshape(4, 6), tmp_path / "g.pth"
    expected = nn.BatchNorm2d(2).state_dict()
    expected |= {"view": shared[1:, ::2].T, "base": shared, "half": shared.half()}
    torch.save(expected, path, _use_new_zipfile_serialization=False)
    with path.open("rb") as file:
        torch.testing.assert_close(read_legacy_weights(file), dict(expected), rtol=0, atol=0)

    torch.save(stored_weights(), path, _use_new_zipfile_serialization=False)
    images = torch.rand(1, 3, 16, 16)
    expected_output = by_the_definition(stored_weights(), images)
    torch.testing.assert_close(load_translator(path)(images), expected_output, atol=1e-4, rtol=0)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(AcclimateError, match="plain weights"):
        load_translator(path)
