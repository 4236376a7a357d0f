PYTHON ?= python3
BIN := .venv/bin
OLDEST := build/oldest
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt --editable

.PHONY: demo test check docs install lint bench gpu-check oldest

demo: install
	$(BIN)/ridegraph demo --workspace ridegraph-demo

test: .venv/dev-installed
	$(PYTEST)

check: lint
	$(PYTEST) -m "not slow"

docs: .venv/dev-installed
	$(BIN)/mkdocs build --strict

bench: .venv/dev-installed
	$(BIN)/python -m benchmarks.speed $(ARGS)

# With the caller's own Python, so that a GPU machine needs only the few packages that the script lists.
gpu-check:
	$(PYTHON) -m benchmarks.gpu_check $(ARGS)

# The demo, in an environment of its own in which every dependency is at the lower bound that pyproject.toml states.
oldest:
	$(PYTHON) -m venv --clear $(OLDEST)
	sed -n 's/^ *"\([a-z0-9-]*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml >$(OLDEST)/bounds.txt
	$(OLDEST)/bin/python -m pip install --constraint $(OLDEST)/bounds.txt --editable .
	$(OLDEST)/bin/ridegraph demo --no-app --workspace $(OLDEST)/demo

install: .venv/installed

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "RideGraph needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@ .venv/installed
