from dataclasses import replace

import numpy as np
import pytest

from acclimate import AcclimateError
from acclimate.deep import resolve_config
from acclimate.deep.difficulty_scores import read_difficulty_scores
from acclimate.deep.measures import choose_measure
from tiny import tiny


def scores(source, target, function=None, **curriculum):
    config = resolve_config("cpu", tiny(curriculum=curriculum))
    return choose_measure(config, source, target, function)(target.samples)


@pytest.fixture(scope="module")
def mixed(day_test, night_test):
    """Five days, then five nights."""
    samples = [*day_test.samples[:5], *night_test.samples[:5]]
    return replace(day_test, samples=[replace(s, scores=np.ones(len(s.boxes))) for s in samples])


def test_random_order_is_seeded(day, mixed):
    first = scores(day, mixed, difficulty="random")
    assert len(set(first)) == 10
    np.testing.assert_array_equal(scores(day, mixed, difficulty="random"), first)


def test_the_discriminator_finds_images_like_the_source_easy(day, mixed):
    found = scores(day, mixed, difficulty="discriminator")
    assert found[:5].max() < found[5:].min()


def test_the_regressor_follows_the_users_scores(day, night, mixed, tmp_path):
    rows = [f"{s.path},{score}" for score, d in ((9, day), (2, night)) for s in d.samples[:8]]
    (tmp_path / "s.csv").write_text("\r\n".join(["image,score", *rows]), "utf-8-sig")
    found = scores(day, mixed, difficulty="regressor", difficulty_scores=str(tmp_path / "s.csv"))
    assert found[:5].min() > found[5:].max()


def test_a_users_function_gets_each_image_and_its_detections(day, mixed, tmp_path):
    (tmp_path / "mine.py").write_text("def count(image, found): return len(found)")
    counted = scores(day, mixed, difficulty=f"{tmp_path}/mine.py:count")
    assert counted.tolist() == [len(sample.boxes) for sample in mixed.samples]
    brightness = scores(day, mixed, lambda image, _found: image.mean())
    assert brightness[:5].min() > brightness[5:].max()


@pytest.mark.parametrize(
    ("name", "cause"),
    [("size", "not one of boxes"), ("regressor", "needs curriculum"), ("os:no", "cannot find")],
)
def test_a_mistake_names_the_cause(day, mixed, name, cause):
    with pytest.raises(AcclimateError, match=cause):
        scores(day, mixed, difficulty=name)


def read_csv_scores(directory, text):
    for name in ("a.png", "b.png"):
        (directory / name).touch()
    (directory / "s.csv").write_bytes(text.encode())
    config = resolve_config("cpu", {"curriculum": {"difficulty_scores": str(directory / "s.csv")}})
    samples, values = read_difficulty_scores(config)
    return {sample.path.name: value for sample, value in zip(samples, values, strict=True)}


@pytest.mark.parametrize(
    "text",
    [
        "Image, SCORE \na.png, 2.125\nb.png, 3\n",
        "\ufeffimage;score\r\na.png;2,125\r\nb.png;3\r\n;\r\n",
        "score\tnote\timage\n2,1250\tdark, wet\ta.png\n\n3\t\t.\\b.png",
        'sep=,\rRatings\r"image","score"\r"a.png","2,125"\r"b.png","3,000"\r',
    ],
)
def test_difficulty_csv_is_read_as_spreadsheets_save_it(tmp_path, text):
    assert read_csv_scores(tmp_path, text) == {"a.png": 2.125, "b.png": 3}


@pytest.mark.parametrize("text", ["1,234,567.5", "1.234.567,5", "1\xa0234\xa0567,5"])
def test_difficulty_csv_accepts_unambiguous_thousands_separators(tmp_path, text):
    assert read_csv_scores(tmp_path, f"image;score\na.png;{text}\nb.png;3")["a.png"] == 1234567.5


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,score\na.png,1", "column named image"),
        ("image,score\na.png,1\nb.png,2,5", "line 3: 3 fields"),
        ('image,score\na.png,"1,250"\nb.png,900', "line 2: the score '1,250'"),
        ("image;score\na.png;1.5\nb.png;2,5", "line 3: the score '2,5'"),
        ("image,score\na.png,1\nb.png", "line 3: the score ''"),
        ("image,score\nc.png,1", "line 2: no image 'c.png'"),
        ("image,score\na.png,1\nb.png,1", "two different scores"),
    ],
)
def test_invalid_difficulty_csv_names_the_cause(tmp_path, text, cause):
    with pytest.raises(AcclimateError, match=cause):
        read_csv_scores(tmp_path, text)
