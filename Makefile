PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint gpu

demo: .venv/installed
	$(BIN)/gcnlab compare

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# In the active environment, which needs a CUDA build of torch and gcnlab's `dev` extra.
gpu:
	$(PYTHON) -c "import torch; assert torch.cuda.is_available(), 'there is no CUDA device'"
	$(PYTHON) -m pytest tests/gpu --numprocesses auto --maxprocesses 8
	$(PYTHON) benchmarks/gpu.py
	$(PYTHON) benchmarks/gpu_study.py

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[dev]"
	touch $@ .venv/installed
