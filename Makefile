PYTHON ?= python3
BIN := .venv/bin
INSTALL := -m pip install --quiet --constraint constraints.txt --editable

.PHONY: run test test-thorough bench lint openapi constraints

run: .venv/.serving
	$(BIN)/variate serve $(ARGS)

test: .venv/.developing
	$(BIN)/pytest -q -n auto $(ARGS)

test-thorough: .venv/.developing
	$(BIN)/pytest -q -n auto --hypothesis-profile=thorough $(ARGS)

bench: .venv-bench/.ready
	.venv-bench/bin/python -m benchmarks $(ARGS)

lint: .venv/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

openapi: .venv/.serving
	$(BIN)/variate openapi > openapi/openapi.json

# Pins the newest versions that pyproject.toml allows. Run it on the oldest supported Python.
constraints:
	$(PYTHON) -m venv --clear .venv-pins
	.venv-pins/bin/python -m pip install --quiet '.[dev]'
	.venv-pins/bin/python -m pip freeze --exclude variate > constraints.txt
	rm -r .venv-pins

$(BIN)/python:
	$(PYTHON) -m venv .venv

# The peers have a home of their own: they are large, and torch needs an older mpmath.
.venv-bench/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python $(INSTALL) .
	.venv-bench/bin/python -m pip install --quiet --editable '.[bench]'
	touch $@

.venv/.serving: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python $(INSTALL) .
	touch $@

.venv/.developing: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python $(INSTALL) '.[dev]'
	touch $@ .venv/.serving
