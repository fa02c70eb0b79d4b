PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-interop test-browser test-deploy lint

demo: .venv/.product
	$(BIN)/gateway demo

test: .venv/.dev
	$(BIN)/pytest -q -n 2

test-interop: .venv/.dev
	cd tests/interop && npm install --no-package-lock --no-audit --no-fund
	$(BIN)/pytest -q -m interop tests/interop

test-browser: .venv/.dev
	$(BIN)/pytest -q -m browser tests/console

test-deploy: .venv/.dev
	$(BIN)/pip install -q -e '.[deploy]'
	$(BIN)/pytest -q -m deploy tests/deploy

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[dev]'
	touch $@ .venv/.product
