#!/bin/sh
# Installs the wheel, the sdist and the committed checkout, each into a new environment outside the
# checkout, and runs the forest's half of the demo there: installing.sh PYTHON [SOURCE...]
set -eu
root=$(cd "$(dirname "$0")/.." && pwd) python=$1
shift
[ $# -gt 0 ] || set -- "$root"/dist/*.whl "$root"/dist/*.tar.gz "git+file://$root"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

for source in "$@"; do
  echo "== $source"
  "$python" -m venv --clear env
  env/bin/pip install --quiet "$source"
  env/bin/acclimate demo
  env/bin/acclimate detect demo-output/models/night.forest demo-output/scenes/night-test --out found.json
  env/bin/acclimate evaluate found.json demo-output/scenes/night-test --json |
    env/bin/python -c 'import json, sys; assert json.load(sys.stdin)["ap50"] > 0.9'
  env/bin/acclimate deep train demo-output/scenes/day --out run 2>&1 | grep "its 'deep' extra"
  ls env/lib/*/site-packages/acclimate/py.typed env/lib/*/site-packages/acclimate/_core.pyi \
    env/lib/*/site-packages/acclimate-*/licenses/LICENSE env/lib/*/site-packages/acclimate-*/licenses/osqp
done
