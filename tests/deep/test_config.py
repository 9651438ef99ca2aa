import pytest

from acclimate import AcclimateError
from acclimate.deep import resolve_config
from acclimate.deep.config import PRESETS


def test_a_file_is_laid_over_the_preset(tmp_path):
    (tmp_path / "a.toml").write_text("seed = 4\r\n[training]\r\nsteps = 7\r\n", "utf-8-sig")
    config = resolve_config("gpu", tmp_path / "a.toml")
    assert (config.seed, config.training.steps) == (4, 7)
    assert config.training.min_crop == PRESETS["gpu"]["training"]["min_crop"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[training]\nstep = 7", "training.step: no such setting; did you mean training.steps"),
        ("[trainig]\nsteps = 7", "trainig: .*did you mean training"),
        ("[model]\nzoom = 2", "model.zoom: .*did you mean training.zoom"),
        ("[training]\nsteps = 0", "training.steps: .*greater than 0"),
        ("[training]\nlearning_rate = nan", "training.learning_rate"),
        ("training = 3", "training"),
        ("[training", "not valid TOML"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(tmp_path, text, cause):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(AcclimateError, match=rf"a\.toml: {cause}"):
        resolve_config("cpu", tmp_path / "a.toml")


def test_an_unknown_preset_lists_the_known():
    with pytest.raises(AcclimateError, match="cpu, gpu, paper"):
        resolve_config("tpu")
