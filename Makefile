# Needs Python 3.11 or later. Everything is installed into .venv, or into VENV if that is given.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
LOWEST := $(VENV)/lowest

.PHONY: demo test lint lowest

demo: $(VENV)/.installed
	$(BIN)/herdcast demo

test: lint
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

lint: $(VENV)/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The main job, with each declared dependency at the lowest version that pyproject.toml allows.
lowest: $(VENV)/.installed-test
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --only-binary :all: --editable .
	OPENBLAS_NUM_THREADS=1 NUMBA_CACHE_DIR=$(abspath $(LOWEST))/kernels $(LOWEST)/$(notdir $(BIN))/python -m tests.main_job

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	touch $@

$(VENV)/.installed: pyproject.toml $(VENV)/.created
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.installed-test: pyproject.toml $(VENV)/.created
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[test]"
	touch $@ $(VENV)/.installed
