PYTHON ?= python3
# Some tests mostly wait for a server, so one more process than cores keeps the cores busy.
PARALLEL := -n $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1) --dist worksteal
BIN := .venv/bin
INSTALL := -m pip install --quiet --constraint constraints.txt --editable
# What the examples need. Without npm, their tests are skipped.
NODE_EXAMPLES := $(if $(shell command -v npm),examples/node examples/clients/typescript)
EXAMPLES := .venv-clients/.ready $(NODE_EXAMPLES:=/node_modules)

.PHONY: run test test-thorough test-clients test-torch test-gpu fuzz soak bench bench-gpu lint openapi families constraints

run: .venv/.serving
	$(BIN)/variate serve $(ARGS)

test: .venv/.developing $(EXAMPLES)
	$(BIN)/pytest -q $(PARALLEL) $(ARGS)

test-thorough: .venv/.developing $(EXAMPLES)
	$(BIN)/pytest -q $(PARALLEL) --hypothesis-profile=thorough $(ARGS)

test-clients: .venv/.developing .venv-generator/.ready
	$(BIN)/pytest -q -m openapi_generator tests/test_examples.py $(ARGS)

test-torch: .venv-torch/.ready
	.venv-torch/bin/pytest -q --noconftest tests/test_torch.py docs/torch.md $(ARGS)

test-gpu: .venv/.developing .venv/.gpu
	$(BIN)/pytest -q -n 4 --backend cupy tests/runtime/backends/gpu tests/families/generic $(ARGS)

fuzz: .venv/.developing
	$(BIN)/pytest -q $(PARALLEL) --hypothesis-profile=thorough tests/service/fuzz $(ARGS)

soak: .venv/.serving
	$(BIN)/python -m benchmarks.soak $(ARGS)

bench: .venv-bench/.ready
	.venv-bench/bin/python -m benchmarks $(ARGS)

bench-gpu: .venv-bench/.ready .venv-bench/.gpu
	.venv-bench/bin/python -m benchmarks gpu gpu-torch gpu-auto gpu-threshold $(ARGS)

lint: .venv/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/hadolint Dockerfile

openapi: .venv/.serving
	$(BIN)/variate openapi > openapi/openapi.json

families: .venv/.serving
	$(BIN)/python scripts/families_page.py > docs/families.md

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

# So has the adapter's test, for the same reasons.
.venv-torch/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-torch
	.venv-torch/bin/python $(INSTALL) . pytest
	.venv-torch/bin/python -m pip install --quiet torch==2.13.0
	touch $@

# The Python client generator needs an older httpx.
.venv-clients/.ready: examples/clients/python/requirements.txt
	$(PYTHON) -m venv .venv-clients
	.venv-clients/bin/python -m pip install --quiet --requirement $<
	touch $@

# openapi-generator is large, and only `test-clients` needs it.
.venv-generator/.ready: examples/clients/requirements.txt
	$(PYTHON) -m venv .venv-generator
	.venv-generator/bin/python -m pip install --quiet --requirement $<
	touch $@

%/.gpu: pyproject.toml constraints.txt
	$*/bin/python $(INSTALL) '.[gpu]'
	touch $@

%/node_modules: %/package-lock.json
	cd $* && npm ci --silent

.venv/.serving: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python $(INSTALL) .
	touch $@

.venv/.developing: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python $(INSTALL) '.[dev]'
	touch $@ .venv/.serving
