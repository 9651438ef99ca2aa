import contextlib
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import acclimate
from acclimate import AcclimateError, _core
from acclimate.data import read_image
from acclimate.forest import ForestDetector, LocalExpertForest
from helpers import noise, shifted_blobs

X, Y = shifted_blobs(60, 0, columns=6)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "small.forest"
    LocalExpertForest(2, max_depth=3, random_state=0).fit(X, Y).save(path)
    return path.read_bytes()


@pytest.fixture(scope="module")
def small_detector(night):
    return ForestDetector.train(night, classes=["car"], trees=1, rounds=0)._model.encode()


def resealed(data):
    return data[:-4] + struct.pack("<I", zlib.crc32(data[:-4]))


def test_the_envelope_is_as_documented(small):
    assert struct.unpack("<8sIIQ", small[:24]) == (b"ACCLIMAT", 1, 1, len(small) - 28)
    assert resealed(small) == small


def test_a_saved_detector_detects_and_saves_alike(forest_detector, day, tmp_path):
    forest_detector.save(tmp_path / "a")
    loaded = acclimate.load(tmp_path / "a")
    loaded.save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    image = read_image(day.samples[0].path)
    assert loaded.classes == forest_detector.classes
    np.testing.assert_array_equal(loaded.detect(image).boxes, forest_detector.detect(image).boxes)


def test_every_truncation_is_reported(small):
    for size in range(1, len(small)):
        with pytest.raises(AcclimateError, match="truncated"):
            _core.decode(small[:size])


def test_every_changed_byte_is_reported(small):
    for at in range(len(small)):
        with pytest.raises(AcclimateError, match=r"damaged|truncated|not an acclimate"):
            _core.decode(small[:at] + bytes([small[at] ^ 0x10]) + small[at + 1 :])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: b"", "empty"),
        (lambda data: b"\x80\x04 a pickle", "not an acclimate forest model"),
        (lambda data: data + b"\n", "bytes follow its end"),
        (lambda data: resealed(data[:8] + b"\x09" + data[9:]), "newer acclimate"),
        (lambda data: resealed(data.replace(b'"classes"', b'"glasses"')), "description"),
    ],
)
def test_the_error_names_the_file(small, tmp_path, change, cause):
    (tmp_path / "bad.forest").write_bytes(change(small))
    with pytest.raises(AcclimateError, match=rf"bad\.forest: .*{cause}"):
        acclimate.load(tmp_path / "bad.forest")


@settings(max_examples=400)
@given(at=st.integers(24, 900), byte=st.sampled_from([0, 1, 2, 7, 64, 127, 255]))
def test_damage_behind_a_good_checksum_is_refused_or_harmless(small, small_detector, at, byte):
    def damaged(data, at):
        return _core.decode(resealed(data[:at] + bytes([byte]) + data[at + 1 :]))

    with contextlib.suppress(AcclimateError):
        assert np.isfinite(damaged(small, at).probabilities(X, 1)).all()
    with contextlib.suppress(AcclimateError):
        boxes, scores, _ = damaged(small_detector, 24 + at % 140).detect(noise(90, 60), 1)
        assert np.isfinite(boxes).all()
        assert np.isfinite(scores).all()
