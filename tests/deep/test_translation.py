import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from acclimate import deep, read_dataset
from acclimate.data import read_image
from acclimate.deep import translation
from acclimate.deep.colour import ColourMatch
from acclimate.deep.config import ModelConfig, TranslationConfig
from acclimate.deep.cyclegan import Generator, History, InstanceNorm, patch_critic
from acclimate.deep.translation import translate_image
from helpers import noise
from tiny import tiny


@given(st.integers(1, 90), st.integers(1, 90), st.booleans())
def test_any_size_comes_back_the_same(width, height, light):
    generator = Generator(TranslationConfig(channels=4, residual_blocks=1, light=light))
    image = Image.fromarray(noise(width, height))
    assert translate_image(generator, image, ModelConfig(max_side=64)).size == (width, height)


def test_the_light_generator_starts_as_the_identity():
    result = translate_image(
        Generator(TranslationConfig()), Image.fromarray(noise(37, 22)), ModelConfig()
    )
    np.testing.assert_allclose(np.asarray(result, float), noise(37, 22), atol=3)


def test_the_full_networks_have_the_published_sizes():
    def millions(network):
        return sum(weight.numel() for weight in network.parameters()) / 1e6

    generator = Generator(TranslationConfig(channels=64, residual_blocks=9, light=False))
    assert millions(generator) == pytest.approx(11.378, abs=1e-3)
    assert millions(patch_critic(64)) == pytest.approx(2.765, abs=1e-3)
    assert patch_critic(4)(torch.zeros(1, 3, 256, 256)).shape == (1, 1, 30, 30)


def test_instance_norm_matches_torch():
    features = torch.randn(3, 4, 5, 6).contiguous(memory_format=torch.channels_last)
    torch.testing.assert_close(InstanceNorm()(features), torch.nn.InstanceNorm2d(4)(features))


def test_a_full_history_returns_an_older_image_half_of_the_time():
    torch.manual_seed(0)
    history = History([])
    same = [history.exchange(step) == step for step in range(1050)]
    assert all(same[:50])
    assert np.mean(same[50:]) == pytest.approx(0.5, abs=0.05)


def test_matched_colours_have_the_targets_mean_and_covariance(day, night):
    source, target = (
        np.vstack([read_image(s.path).reshape(-1, 3) for s in scenes.samples]) / 127.5 - 1
        for scenes in (day, night)
    )
    matched = ColourMatch(day, night)(torch.tensor(source.T).float()[None, ..., None])[0, ..., 0]
    np.testing.assert_allclose(matched.mean(dim=1), target.mean(axis=0), atol=0.01)
    np.testing.assert_allclose(np.cov(matched), np.cov(target.T), atol=0.002)


@pytest.mark.parametrize("light", [True, False])
def test_translation_takes_on_the_targets_look_and_keeps_the_labels(day, night, tmp_path, light):
    config = tiny(translation={"steps": 150, "learning_rate": 2e-3, "light": light})
    deep.translate(day, night, tmp_path, preset="cpu", config=config)
    translated = read_dataset(tmp_path)
    for ours, original in zip(translated.samples, day.samples, strict=True):
        np.testing.assert_allclose(ours.boxes, original.boxes, atol=1e-3)
        np.testing.assert_array_equal(ours.labels, original.labels)

    before, after, wanted = (
        np.mean([read_image(s.path).mean(axis=(0, 1)) for s in scenes.samples], axis=0)
        for scenes in (day, translated, night)
    )
    assert abs(after - wanted).sum() < abs(before - wanted).sum() / 2


def test_4k_frame_is_translated_in_bounded_tiles_that_equal_one_pass():
    pointwise, input_sizes = torch.nn.Conv2d(3, 3, 1), []
    pointwise.register_forward_hook(lambda _, inputs, __: input_sizes.append(inputs[0].shape[2:]))
    pixels = noise(3840, 2160)
    result = translate_image(pointwise, Image.fromarray(pixels), ModelConfig(max_side=3840))
    assert np.max(input_sizes) <= 1024
    with torch.no_grad():
        rows = torch.from_numpy(pixels[::7] / 127.5 - 1).float().permute(2, 0, 1)
        expected = ((pointwise(rows) + 1) * 127.5).clamp(0, 255).permute(1, 2, 0)
    assert np.abs(np.asarray(result)[::7] - expected.numpy()).max() < 0.51


@given(st.integers(1, 9000))
def test_tile_weights_sum_to_one(length):
    total = torch.zeros(length)
    for start, weights in translation._split_into_tiles(length):
        total[start : start + len(weights)] += weights
    torch.testing.assert_close(total, torch.ones(length))
