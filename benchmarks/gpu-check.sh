#!/bin/sh
# Everything that needs a GPU, on a machine with no network. From the repository's root:
#
#   benchmarks/gpu-check.sh fetch 3.12   with a network: puts wheels for that Python in wheels/
#   benchmarks/gpu-check.sh [DATA]       on the GPU machine, with wheels/ copied along
#
# That machine needs nvcc, CMake, ninja and compute-sanitizer, and a python3 of 3.12 or later with
# torch, torchvision, timm, accelerate, onnx, onnxruntime, scikit-learn, matplotlib, Pillow, typer,
# Jinja2, PyYAML, filelock, pytest and hypothesis.
set -eu

if [ "${1-}" = fetch ]; then
  set -- python3 -m pip download --quiet --dest wheels --only-binary :all: --python-version "$2" \
    --platform manylinux_2_28_x86_64 --platform manylinux_2_27_x86_64 --platform manylinux2014_x86_64
  "$@" --no-deps 'osqp>=1.1,<1.2' faster-coco-eval defusedxml
  "$@" pydantic pybind11 scikit-build-core
  exit
fi

site=$PWD/build/gpu/site
export PYTHONPATH=$site PYTHONUNBUFFERED=1
rm -rf "$site"
install() { python3 -m pip install --quiet --no-index --no-deps --target "$site" "$@"; }
install wheels/*.whl
install --no-build-isolation --ignore-requires-python --config-settings cmake.define.ACCLIMATE_CUDA=ON .
python3 -c 'import torch; print(torch.__version__, torch.cuda.get_device_name())'

failed=
step() {
  echo "== $1"
  name=$1 seconds=$2
  shift 2
  timeout "$seconds" "$@" || failed="$failed, $name"
}
step "the kernel" 40 python3 -m pytest -q tests/test_difficulty.py -k 'cuda or gpu'
for tool in memcheck racecheck; do
  # Without torch's cache, each tensor is an allocation whose bounds the sanitizer knows.
  step "$tool" 50 env PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --tool "$tool" \
    --error-exitcode 1 --kernel-name kns=acclimate \
    python3 -m pytest -q tests/test_difficulty.py -k 'cuda and (huge or bad)'
done
step "adaptation" 150 python3 -m pytest -q tests/deep/test_gpu.py
step "speed" 200 python3 -m benchmarks "$@" --only difficulty --only deep-speed

[ -z "$failed" ] || { echo "Failed: ${failed#, }" >&2; exit 1; }
