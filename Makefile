PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
CORE_FILES := $(shell find csrc -type f)
C_FILES := $(shell find csrc tests examples -name '*.cpp' -o -name '*.[ch]' -o -name '*.cu')

.PHONY: demo test dist test-dist lint format install clean

demo: install
	$(BIN)/acclimate demo

test: install test-core
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

# The wheel is built from the sdist, which shows that the sdist is whole.
dist: install
	rm -rf dist build/dist
	$(BIN)/python -m build --outdir build/dist
	$(BIN)/auditwheel repair --wheel-dir dist build/dist/*.whl
	cp build/dist/*.tar.gz dist/

test-dist: dist
	tests/installing.sh $(PYTHON)

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(C_FILES)

format: install
	$(BIN)/ruff format
	$(BIN)/ruff check --fix
	$(BIN)/clang-format -i $(C_FILES)

install: .venv/installed

# Python files are used in place. The kept build folder makes a change to the core quick to rebuild.
.venv/installed: pyproject.toml CMakeLists.txt $(wildcard cmake/*) $(CORE_FILES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[deep,peers,dev]' \
		--config-settings build-dir='build/{wheel_tag}' $(PIP_FLAGS)
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

clean:
	rm -rf .venv build demo-output

include tests/core/checks.mk
