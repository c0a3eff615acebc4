VENV := .venv
BIN := $(VENV)/bin
RECENT := -c 'import sys; sys.exit(sys.version_info < (3, 11))'
PYTHON ?= $(shell for p in python3 python3.15 python3.14 python3.13 python3.12 python3.11 python; do $$p $(RECENT) 2>/dev/null && echo $$p && break; done)
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps
COMPILE := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --generate-hashes \
	--no-annotate --custom-compile-command 'make lock'

.PHONY: run test check lock test-versions test-windows

run: $(VENV)/installed
	$(BIN)/leanfit run examples/sheet_forming.csv --target depth --drop quality

test: check
	@sh .ci/install-programs $(VENV)
	$(BIN)/pytest -n 2

check: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-versions test-windows: test-%: $(VENV)/installed-dev
	@sh .ci/install-programs $(VENV)
	$(BIN)/python -m tests.installs.$*

lock:
	$(COMPILE) --extra dev --output-file requirements-dev.lock
	$(COMPILE) --constraint requirements-dev.lock --output-file requirements.lock

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "leanfit needs Python 3.11 or newer. Install it, or run: make PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: requirements.lock pyproject.toml | $(BIN)/pip
	@echo "Installing leanfit and its dependencies in $(VENV). This takes a minute or two, once."
	$(INSTALL) --require-hashes -r requirements.lock
	$(INSTALL) --editable .
	@touch $@

$(VENV)/installed-dev: requirements-dev.lock $(VENV)/installed
	$(INSTALL) --require-hashes -r requirements-dev.lock
	@touch $@
