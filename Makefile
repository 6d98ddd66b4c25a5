PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PIP = $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: run test test-fast soak bench bench-load bench-million bench-idle bench-search bench-questions bench-model bench-console bench-branches bench-growth bench-sync bench-bisect bench-findings translations openapi fixture screenshots lint

# make run [DIR=path] [PORT=8000] [ARGS="--mode observe"]
run: $(VENV)/installed
	@exec $(BIN)/pastview serve $(if $(DIR),"$$DIR") $(if $(PORT),--port "$$PORT") $(ARGS)

test: $(VENV)/installed-dev
	$(BIN)/pytest --numprocesses 3 --maxschedchunk 1 --durations 30 $(ARGS)

test-fast: $(VENV)/installed-dev
	$(BIN)/pytest --numprocesses 3 -m 'not slow' $(ARGS)

# The whole suite on PostgreSQL 15 and pgvector 0.8.0. As root, the user nobody must be able to reach this folder.
OLDEST_POSTGRES ?= $(abspath $(VENV))/postgres-15
.PHONY: test-oldest-postgres power-cut
test-oldest-postgres: $(VENV)/installed-dev $(OLDEST_POSTGRES)/installed
	PYTHONPATH="$(OLDEST_POSTGRES)/embedded$${PYTHONPATH:+:$$PYTHONPATH}" PASTVIEW_TEST_PROGRAMS="$(OLDEST_POSTGRES)/bin" \
		$(BIN)/pytest --numprocesses 3 --maxschedchunk 1 $(ARGS)

# make power-cut [CUTS=20]; it needs qemu-system-x86_64.
CUTS ?= 20
GUEST ?= $(abspath $(VENV))/guest
power-cut: $(VENV)/installed-dev $(GUEST)/installed
	PASTVIEW_TEST_GUEST="$(GUEST)" PASTVIEW_TEST_CUTS=$(CUTS) $(BIN)/pytest --capture no tests/system/test_power_cut.py $(ARGS)

# Kills the server's processes and PostgreSQL 1,000 times under load. It also replays the real history,
# simulates syncing machines with 20 seeds, and runs the real OpenClaw.
KILLS ?= 1000
OPENCLAW_VERSION = 2026.9.6
OPENCLAW = $(abspath $(VENV))/openclaw-$(OPENCLAW_VERSION)
soak: $(VENV)/installed-dev $(VENV)/installed-openclaw-$(OPENCLAW_VERSION)
	PASTVIEW_TEST_KILLS=$(KILLS) PASTVIEW_TEST_ROUNDS=200 PASTVIEW_TEST_OPENCLAW="$(OPENCLAW)/bin/openclaw" \
		$(BIN)/pytest --numprocesses 2 --maxschedchunk 1 -rP $(ARGS) \
		tests/system/test_crashes.py tests/system/test_real_history.py tests/system/test_folder_sync.py tests/system/test_openclaw.py

# make bench DATA=folder [ARGS="--files 1000 10000"]; benchmarks/README.md says what the folder holds.
DATA ?= $(PASTVIEW_TEST_DATA)
bench: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.speed "$(DATA)" $(ARGS)

bench-load: $(VENV)/installed-dev
	@$(PIP) granian==2.8.10
	$(BIN)/python -m benchmarks.load "$(DATA)" $(ARGS)

bench-million: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.million "$(DATA)" $(ARGS)

bench-idle: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.idle "$(DATA)" $(ARGS)

bench-search: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.quality "$(DATA)" $(ARGS)

# memsearch gets a virtual environment of its own, because it brings 40 packages.
MEMSEARCH_VERSION = 0.4.23
MEMSEARCH ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/pastview/memsearch-$(MEMSEARCH_VERSION)
bench-questions: $(VENV)/installed-dev $(MEMSEARCH)/installed
	$(BIN)/python -m benchmarks.questions "$(DATA)" --memsearch "$(MEMSEARCH)/bin/python" $(ARGS)

bench-model: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.model "$(DATA)" $(ARGS)

bench-console: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.pages "$(DATA)" $(ARGS)

bench-branches: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.branches $(ARGS)

bench-growth: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.growth $(ARGS)

bench-sync: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.sync "$(DATA)" $(ARGS)

bench-bisect: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.bisection $(ARGS)

bench-findings: $(VENV)/installed-dev
	@$(PIP) agent-memory-guard==0.3.3
	$(BIN)/python -m benchmarks.findings "$(DATA)" $(ARGS)

translations: $(VENV)/installed-dev
	$(BIN)/python -m tools.translations

openapi: $(VENV)/installed-dev
	$(BIN)/python -m tools.openapi

fixture: $(VENV)/installed-dev
	$(BIN)/python -m tools.fixture
	$(BIN)/python -m tools.interface
	git ls-files --cached --others --exclude-standard tests/data/releases tests/data/interfaces '*/migrations/0*.py' | LC_ALL=C sort | xargs sha256sum >tests/data/released.sha256

screenshots: $(VENV)/installed-dev
	$(BIN)/python -m tools.screenshots

lint: $(VENV)/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(None if (3, 11) <= sys.version_info < (3, 15) else "Pastview needs Python 3.11 to 3.14. Name one: make PYTHON=python3.14")'
	@echo "Setting up $(VENV); this takes a minute the first time."
	@$(PYTHON) -m venv $(VENV)
	@$(PIP) --editable .
	@touch $@

$(VENV)/installed-dev: $(VENV)/installed client/pyproject.toml
	@echo "Installing the test tools."
	@$(PIP) --editable '.[dev]' --editable './client[mcp,anthropic,deepagents,langgraph]'
	@touch $@

$(VENV)/installed-openclaw-$(OPENCLAW_VERSION): | $(VENV)/installed
	@command -v micromamba >/dev/null || { echo "Install micromamba: OpenClaw needs Node.js from conda-forge." >&2; exit 1; }
	micromamba create --yes --quiet --prefix "$(OPENCLAW)" --channel conda-forge 'nodejs>=24.16,<25'
	PATH="$(OPENCLAW)/bin:$$PATH" npm install --global --prefix "$(OPENCLAW)" openclaw@$(OPENCLAW_VERSION)
	@touch $@

$(MEMSEARCH)/installed:
	$(PYTHON) -m venv "$(MEMSEARCH)"
	"$(MEMSEARCH)/bin/python" -m pip install --quiet --disable-pip-version-check memsearch==$(MEMSEARCH_VERSION) milvus-lite==3.2.2
	@touch $@

$(OLDEST_POSTGRES)/installed:
	tools/install-oldest-postgres "$(OLDEST_POSTGRES)"
	@touch $@

# Debian's kernel and busybox are only unpacked, and not installed on this machine.
$(GUEST)/installed:
	mkdir -p "$(GUEST)"
	cd "$(GUEST)" && apt-get download busybox-static $$(apt-cache depends linux-image-amd64 | awk '/Depends/ {print $$2}')
	cd "$(GUEST)" && for package in *.deb; do dpkg --extract "$$package" . && rm "$$package" || exit; done
	@touch $@
