PYTHON ?= python$(shell cat .python-version)
# Pin a build of torch here if you need one, as in `make test TORCH=torch==2.16.0`.
TORCH ?= torch
BIN := .venv/bin

.PHONY: run test lint

run: .venv/installed
	$(BIN)/python -m steglight experiment=alis_beta3 $(ARGS)

test: .venv/installed
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "$(TORCH)" --editable ".[dev]"
	touch $@
