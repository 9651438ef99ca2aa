"""The package on an emulated x86-64 without AVX. tests/core/checks.mk covers ARM."""

import platform
import shutil
import subprocess
import sys

import pytest

from acclimate.data import read_image

DETECT = """
import sys, acclimate, acclimate.data
found = acclimate.load(sys.argv[1]).detect(acclimate.data.read_image(sys.argv[2]))
print(acclimate._core.simd_level(), found.scores.tolist())
"""


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"),
    reason="needs qemu-user on x86-64",
)
def test_a_cpu_without_avx_imports_and_runs(forest_detector, day, tmp_path):
    forest_detector.save(tmp_path / "a")
    image = day.samples[0].path
    command = "qemu-x86_64", "-cpu", "Nehalem", sys.executable, "-c", DETECT, tmp_path / "a", image
    said = subprocess.check_output(command, text=True)
    assert said == f"baseline {forest_detector.detect(read_image(image)).scores.tolist()}\n"
