# Each target makes its own environment, and needs only Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-external test-installs lint

demo: $(VENV)/installed
	$(BIN)/python examples/dedupe_people.py

test: $(VENV)/installed-dev
	$(BIN)/pytest -m "not external"

# These also need Java, Trino, Chromium and the model hub. `.ci/run` shows how to get them.
test-external: $(VENV)/installed-external
	$(BIN)/pytest -m external

# Fresh installs of the built wheel, and wheels for other platforms. This also needs micromamba.
test-installs: export PATH := $(PATH):$(abspath $(BIN))
test-installs: $(VENV)/installed-dev
	.ci/wheels
	.ci/install newest
	.ci/install lowest

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $(VENV)/installed $@

$(VENV)/installed-external: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev,external]'
	touch $(VENV)/installed $(VENV)/installed-dev $@
