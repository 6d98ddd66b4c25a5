PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PIP = $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: run test lint

# make run [DIR=path] [PORT=8000] [ARGS="--mode observe"]
run: $(VENV)/installed
	@exec $(BIN)/pastview serve $(if $(DIR),"$$DIR") $(if $(PORT),--port "$$PORT") $(ARGS)

test: $(VENV)/installed-dev
	$(BIN)/pytest --numprocesses 3 --dist worksteal $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Pastview needs Python 3.11 or newer: make PYTHON=python3.11")'
	@echo "Setting up $(VENV); this takes a minute the first time."
	@$(PYTHON) -m venv $(VENV)
	@$(PIP) --editable .
	@touch $@

$(VENV)/installed-dev: $(VENV)/installed
	@echo "Installing the test tools."
	@$(PIP) --editable '.[dev]'
	@touch $@
