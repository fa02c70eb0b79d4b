PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-interop test-browser test-deploy test-docs lint

demo: .venv/.product
	$(BIN)/gateway demo
	@printf '\nTo have the gateway command in this shell, run: . $(BIN)/activate\n'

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

test-docs: .venv/.dev
	$(BIN)/pytest -q -n 2 -m docs tests/docs

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# pip and not python, which a venv that failed half-way also leaves behind.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "$(PYTHON) is older than 3.11. Name a newer one, as in: make demo PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/pip
	@echo 'Installing into .venv. The first time takes a minute or two.'
	$(BIN)/pip install -q -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	@echo 'Installing into .venv, with the test tools. The first time takes a minute or two.'
	$(BIN)/pip install -q -e '.[dev]'
	touch $@ .venv/.product
