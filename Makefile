# Needs only make and Python 3.11 or later. To choose the interpreter: make test PYTHON=python3.12
PYTHON ?= python3
VENV ?= .venv
JOBS ?= 3
BIN := $(VENV)/bin
PIP_INSTALL := $(BIN)/pip install --disable-pip-version-check --no-compile
PYTEST := $(BIN)/pytest --numprocesses $(JOBS)
CONSOLE := services/gateway/headrace_gateway/built_console/index.html
CONSOLE_TOOLS := console/node_modules/.package-lock.json
# With the folders, so that removing a file counts as a change. Lint writes openapi.d.ts.
CONSOLE_SOURCES := $(shell find console/src ! -name openapi.d.ts)
NPM := $(shell command -v npm)
PEERS_VENV ?= .venv-bench
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 \
	--no-header --no-annotate pyproject.toml

.PHONY: help console demo test test-all test-slow bench chaos lint lock reference
.PRECIOUS: $(VENV)/.installed-%

help:
	@echo "make demo   run Headrace on sample data (ARGS=--exit ends it afterwards)"
	@echo "make test   run the quick tests, which need only Python (ARGS goes to pytest)"
	@echo "make test-all    run every test, also on real servers and in a browser"
	@echo "make test-slow   run only the tests that make test leaves out"
	@echo "make bench  measure each job beside its peers (ARGS=--help lists jobs and options)"
	@echo "make console   build the web console anew (needs Node.js 18 or later)"
	@echo "make chaos  keep all jobs under load through crashes, freezes and restarts (SEED, ROUNDS)"
	@echo "make lint   check style, types and imports"
	@echo "make reference   write the generated parts of docs/ anew from the code"
	@echo "make lock   bring the lock files in line with pyproject.toml"

demo: $(VENV)/.installed-demo
	$(BIN)/headrace demo $(ARGS)

test: $(VENV)/.installed-test
	$(PYTEST) --tier quick $(ARGS)

test-all: $(VENV)/.installed-dev $(if $(NPM),$(CONSOLE))
	$(PYTEST) $(ARGS)

test-slow: $(VENV)/.installed-dev $(if $(NPM),$(CONSOLE))
	$(PYTEST) --tier slow $(ARGS)

bench: $(VENV)/.installed-dev $(PEERS_VENV)/.installed
	$(BIN)/python -m benchmarks --peers-python $(PEERS_VENV)/bin/python $(ARGS)

chaos: SEED ?= $(shell date +%s)
chaos: ROUNDS ?= 4
chaos: $(VENV)/.installed-dev
	CHAOS_SEED=$(SEED) CHAOS_ROUNDS=$(ROUNDS) $(BIN)/pytest --capture=no tests/chaos/test_chaos.py $(ARGS)

lint: $(VENV)/.installed-dev $(if $(NPM),$(CONSOLE_TOOLS))
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(if $(NPM),npm --prefix console run lint,@echo "There is no npm, so the console was not checked.")

console: $(CONSOLE)

$(CONSOLE): $(CONSOLE_TOOLS) $(wildcard console/*.*) $(CONSOLE_SOURCES)
	npm --prefix console run build

$(CONSOLE_TOOLS): console/package-lock.json
	npm --prefix console ci

reference: $(VENV)/.installed-dev
	$(BIN)/python docs/generate.py

# It installs nothing by the old lock, which a changed dependency may contradict.
# Quix Streams needs an older pydantic. No service runs in the environment of the peers.
lock: | $(BIN)/pip
	test -x $(BIN)/uv || $(BIN)/pip install --quiet uv
	$(COMPILE) --extra dev --output-file requirements.lock
	echo "pydantic<2.14" | $(COMPILE) --extra bench --override - --output-file benchmarks/requirements.lock

$(PEERS_VENV)/.installed: benchmarks/requirements.lock | $(BIN)/pip
	$(BIN)/python -m venv $(PEERS_VENV)
	$(PEERS_VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

# The quick tests need no console, and the other tests build it with the rule above.
$(VENV)/.installed-test $(VENV)/.installed-dev: export WITHOUT_CONSOLE := true
$(VENV)/.installed-%: pyproject.toml requirements.lock | $(BIN)/pip
	$(PIP_INSTALL) --quiet --constraint requirements.lock --editable ".[$*]"
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Headrace needs Python 3.11 or later. Name one, as in PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
