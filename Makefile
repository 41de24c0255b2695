PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: check test test-real lint

check: $(VENV)/.base
	$(BIN)/snakemake check

test: $(VENV)/.dev
	$(BIN)/pytest --numprocesses auto --dist loadgroup

test-real: $(VENV)/.real
	$(BIN)/pytest -m real

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/snakefmt --check Snakefile workflow src/kernelgate/starter/Snakefile
	$(BIN)/snakemake --lint

$(VENV)/.base: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable '.[onnx]'
	$(BIN)/python -m compileall -q src
	touch $@

$(VENV)/.dev: $(VENV)/.base
	$(INSTALL) --editable '.[onnx,dev]'
	touch $@

$(VENV)/.real: $(VENV)/.dev
	$(INSTALL) --editable '.[onnx,dev,real]'
	touch $@
